# @package _global_
# The base of docs/results/ablations.md. Each file in conf/ablation/ changes one thing, and sets the rows and steps so
# that the run takes the same CPU time on one core. Settings are chosen on these puzzles, so experiment=cpu_hour skips them.
sample:
  max_rows: 24_000
  sharp_weight: 30.0
train:
  steps: 600
  batch_size: 64
  validate_every: 2000
evaluate:
  max_puzzles: 2000
  games: 20
