stages:
  measure:
    foreach:
      estimators: shapley
      rankings: shapley
      quality: shapley
      income: qii
    do: &measure
      wdir: ..
      cmd: python -m papers.measure ${key}
      deps:
        - data/adult
        - papers/${item}
        - papers/data.py
        - papers/images.py
        - papers/measure.py
        - papers/points.py
        - papers/settings.py
        - src/dataworth
      params:
        - papers/params.yaml: [seeds, "stages.${key}"]
      outs:
        - reports/papers/points/${key}: {cache: false}

  # Apart, so that naming the folder of public data reruns only these.
  measure_public:
    foreach:
      spam: shapley
      mnist: shapley
      arrests: qii
    do:
      <<: *measure
      params:
        - papers/params.yaml: [seeds, "stages.${key}", public_data]

  judge:
    wdir: ..
    cmd: python -m papers.judge
    deps:
      - papers/claims.py
      - papers/figures.py
      - papers/judge.py
      - papers/points.py
      - papers/qii
      - papers/settings.py
      - papers/shapley
      - reports/papers/points
    params:
      - papers/params.yaml: [stages]
    outs:
      - reports/papers/claims.json: {cache: false}
      - reports/papers/claims.md: {cache: false}
      - reports/papers/figures: {cache: false}
