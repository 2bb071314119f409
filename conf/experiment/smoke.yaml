# @package _global_
# Runs every stage in seconds, to test a set-up. The model learns next to nothing.
source:
  max_games: 40
sample:
  max_rows: 600
  validation_share: 0.1
  test_share: 0.1
  validation_rows: 30
  test_rows: 30
model:
  size: tiny
train:
  steps: 20
  batch_size: 32
  compile: false
  log_every: 5
  validate_every: 10
evaluate:
  games: 4
  max_puzzles: 100
openings:
  pulls: 200
  figures: false
