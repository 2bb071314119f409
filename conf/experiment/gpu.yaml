# @package _global_
# A 9M-parameter squareformer for one GPU. It needs half a million games or more, and about 6 core-hours to label them.
defaults:
  - override /source: lichess_year
  - override /annotate: stockfish_fast
  - override /model: squareformer_games
filter:
  decisive_only: false
sample:
  max_rows: 20_000_000
  sharp_weight: 6.0
  dedupe: position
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
