stages:
  # A stamp stands for the code: dataworth, the model's libraries and your own modules.
  # It also holds a hash of the file that cleaning.review names.
  version:
    cmd: dataworth --version > dataworth.version
    always_changed: true
    outs:
      - dataworth.version:
          cache: false

  run:
    cmd: dataworth run --no-gate
    # Add any other file outside data/ that params.yaml names.
    deps:
      - data
      - ${data.train}
      - dataworth.version
    params:
      - params.yaml:
    outs:
      # Persisted, so that the last good outputs outlive a failed run.
      - ${output.folder}:
          persist: true

  # DVC does not record a stage that fails, so a failed gate has a stage of its own.
  gate:
    cmd: dataworth gate "${output.folder}"
    deps:
      - ${output.folder}/run.json

metrics:
  - ${output.folder}/metrics.json

plots:
  - ${output.folder}/convergence.csv:
      x: n_fits
      y: precision
      template: scatter
  - ${output.folder}/plots
