# params.yaml is composed from this folder by `chessmill run` and `dvc exp run`.
# Later groups win: an experiment beats the defaults, and an override beats the experiment.
defaults:
  - schema
  - _self_
  - source: selfplay
  - ingest: default
  - filter: default
  - sample: default
  - annotate: stockfish
  - shard: default
  - train: default
  - evaluate: default
  - openings: default
  - model: squareformer
  - experiment: quickstart
  - ablation: null  # for docs/results/ablations.md
  - family: null  # for docs/results/architectures.md

conf_hash: ${conf_hash:}  # lets `dvc repro` notice an edit here that was never composed
