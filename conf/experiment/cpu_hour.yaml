# @package _global_
# The strongest policy for an hour on two cores, labelling included. It needs 100,000 games or more.
defaults:
  - override /source: lichess
  - override /annotate: stockfish_fast
  - override /model: squareformer_games
filter:
  decisive_only: false
sample:
  max_rows: 900_000
  sharp_weight: 6.0
  dedupe: position
model:
  size: medium
train:
  steps: 28_000
  batch_size: 128
  lr: 0.004
  warmup: 0.02
  log_every: 100
  validate_every: 2000
evaluate:
  puzzles: lichess
  skip_puzzles: 2000  # the recipe was chosen on these
  max_puzzles: 8000
  ladder_games: 100
