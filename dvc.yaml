stages:
  run:
    cmd:
      - dataworth run --no-gate
      # DVC wants every output, so those of a stage that is off or withheld are left empty.
      - >-
        cd reports && mkdir -p statements ledger && touch audit.json reasons.csv
        payout.json payouts.csv manifest.json screening.csv
        cleaning.json suspects.csv suspects.parquet cleaned.csv cleaned.parquet
        curves.csv segments.csv
    deps:
      - data
      - ${data.train}
      - src/dataworth
      - flows
      - tasks
    params:
      - params.yaml:
    # Persisted, so that the last good outputs outlive a failed run.
    outs:
      - reports/dataset: &in_dvc {persist: true}
      - reports/left_out.csv: *in_dvc
      - reports/values.parquet: *in_dvc
      - reports/values.csv: *in_dvc
      - reports/providers.parquet: *in_dvc
      - reports/providers.csv: *in_dvc
      - reports/audit.json: *in_dvc
      - reports/reasons.csv: *in_dvc
      - reports/payout.json: *in_dvc
      - reports/payouts.csv: *in_dvc
      - reports/manifest.json: *in_dvc
      - reports/screening.csv: *in_dvc
      - reports/statements: *in_dvc
      - reports/ledger: *in_dvc
      - reports/cleaning.json: *in_dvc
      - reports/suspects.csv: *in_dvc
      - reports/suspects.parquet: *in_dvc
      - reports/cleaned.csv: *in_dvc
      - reports/cleaned.parquet: *in_dvc
      - reports/curves.csv: *in_dvc
      - reports/segments.csv: *in_dvc
      - reports/index.html: *in_dvc
      # In git with the metrics, since it is what marks them as ours to replace in a fresh clone.
      - reports/run.json: &in_git {persist: true, cache: false}
    metrics:
      - reports/metrics.json: *in_git
    plots:
      - reports/plots: *in_dvc
      - reports/convergence.csv: {<<: *in_git, x: n_fits, y: precision, template: scatter}

  # DVC does not record a stage that fails, so a failed gate has a stage of its own.
  gate:
    cmd: dataworth gate
    deps:
      - reports/run.json
