# @package _global_
# The base of docs/results/architectures.md, on 400,000 sharp rows. Each file in conf/family/ sets an
# architecture, and a number of steps that takes it about 600 CPU-seconds on one core.
defaults:
  - override /source: lichess
sample:
  max_rows: 400_000
  sharp_weight: 30.0
train:
  precision: fp32  # bf16 gains more for some architectures than for others, and only on some CPUs
  warmup: 0.02
  schedule: linear
  log_every: 200
  validate_every: 100_000  # only at the end
evaluate:
  puzzles: lichess
  skip_puzzles: 2000
  max_puzzles: 1000
  games: 20
