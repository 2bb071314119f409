# A stage is given only the params that it lists here. DVC learns of changes to its code, its engine and the
# user's own files through the fingerprint that `prepare` writes for it on every run. `prepare` declares only the
# first stage's, which is enough to make it run first, and keeps `dvc dag` readable. `train` and `evaluate` are
# listed next, because `dvc exp show` orders its columns as this file does.
stages:
  prepare:
    cmd: python pipeline/run.py stage prepare
    always_changed: true
    outs:
      - data/fingerprints/download.json: {cache: false, persist: true}

  train:
    cmd: python pipeline/run.py stage train
    deps: [data/fingerprints/train.json, data/tokens]
    params: [model, train, encoding]
    outs:
      - data/model
      - data/live: {cache: false}
      - data/reports/train.json: {cache: false}
    metrics:
      - data/reports/headline/train.json: {cache: false}

  evaluate:
    cmd: python pipeline/run.py stage evaluate
    deps: [data/fingerprints/evaluate.json, data/model, data/dataset]
    params: [evaluate]
    outs:
      - data/reports/evaluate.json: {cache: false}
    metrics:
      - data/reports/headline/evaluate.json: {cache: false}

  download:
    cmd: python pipeline/run.py stage download
    deps: [data/fingerprints/download.json]
    params: [source]
    outs:
      - data/raw
    metrics:
      - data/reports/download.json: {cache: false}

  ingest:
    cmd: python pipeline/run.py stage ingest
    deps: [data/fingerprints/ingest.json, data/raw]
    params: [ingest, source.max_games]
    outs:
      - data/games
    metrics:
      - data/reports/ingest.json: {cache: false}

  filter:
    cmd: python pipeline/run.py stage filter
    deps: [data/fingerprints/filter.json, data/games]
    params: [filter]
    outs:
      - data/filtered
    metrics:
      - data/reports/filter.json: {cache: false}

  sample:
    cmd: python pipeline/run.py stage sample
    deps: [data/fingerprints/sample.json, data/filtered]
    params: [sample, encoding.extra_columns, evaluate.dataset]
    outs:
      - data/positions
    metrics:
      - data/reports/sample.json: {cache: false}

  annotate:
    cmd: python pipeline/run.py stage annotate
    deps: [data/fingerprints/annotate.json, data/positions]
    params: [annotate]
    outs:
      - data/annotated
    metrics:
      - data/reports/annotate.json: {cache: false}

  shard:
    cmd: python pipeline/run.py stage shard
    deps: [data/fingerprints/shard.json, data/annotated]
    params: [shard, source.name]
    outs:
      - data/dataset
    metrics:
      - data/reports/shard.json: {cache: false}

  tokenize:
    cmd: python pipeline/run.py stage tokenize
    deps: [data/fingerprints/tokenize.json, data/dataset]
    params: [encoding]
    outs:
      - data/tokens
    metrics:
      - data/reports/tokenize.json: {cache: false}

  openings:
    cmd: python pipeline/run.py stage openings
    deps: [data/fingerprints/openings.json, data/games]
    params: [openings]
    outs:
      - data/openings
    metrics:
      - data/reports/openings.json: {cache: false}

plots:
  - data/live/plots/metrics: {x: step}
