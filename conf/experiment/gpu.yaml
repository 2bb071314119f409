# @package _global_
# A 9M-parameter squareformer for one GPU. It needs half a million games or more, and about 12 core-hours to label them.
defaults:
  - override /source: lichess_year
sample:
  max_rows: 20_000_000
  sharp_weight: 10.0
model:
  size: large
train:
  steps: 60_000
  batch_size: 1024
  lr: 0.002
  log_every: 100
  validate_every: 2000
  checkpoint_seconds: 300.0
evaluate:
  puzzles: lichess
  ladder_games: 200
