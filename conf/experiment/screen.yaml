# @package _global_
# The base of the first table in docs/results/ablations.md, which screens settings for strength in games.
# Its openings are not those of experiment=cpu_hour, which also skips these puzzles.
filter:
  decisive_only: false
sample:
  max_rows: 60_000
  sharp_weight: 10.0
  dedupe: position
  validation_rows: 2500
  test_rows: 100
annotate:
  depth: 1
  fast: true
  held_out_depth: 8
train:
  steps: 1000
  batch_size: 64
  compile: true
  validate_every: 100_000
evaluate:
  max_puzzles: 2000
  games: 2
  seed: 5
