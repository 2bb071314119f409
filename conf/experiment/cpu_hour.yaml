# @package _global_
# The strongest recipe for an hour on two cores, labelling included. It needs 100,000 games or more.
defaults:
  - override /source: lichess
sample:
  max_rows: 400_000
  sharp_weight: 30.0
model:
  size: medium
train:
  steps: 11_000
  batch_size: 128
  lr: 0.004
  warmup: 0.02
  log_every: 100
  validate_every: 1000
evaluate:
  puzzles: lichess
  skip_puzzles: 2000  # the recipe was chosen on these
  max_puzzles: 8000
  ladder_games: 100
