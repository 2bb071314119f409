# @package _global_
# A small student that learns only from its teacher's labels, for comparing teachers; see docs/results/leela.md.
sample:
  max_rows: 25_000
  validation_rows: 500
  test_rows: 3000
model:
  size: small
  played_weight: 0.0
train:
  steps: 600
  validate_every: 200
evaluate:
  games: 0
openings:
  figures: false
