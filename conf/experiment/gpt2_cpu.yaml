# @package _global_
# The text of "How to Play Chess Using a GPT-2 Model", learned in half an hour on one core. It needs 100,000 games or more.
defaults:
  - override /source: lichess
  - override /annotate: none
  - override /model: gpt2
filter:
  decisive_only: true
  min_plies: 6
sample:
  side: winner
  dedupe: position_move
  max_rows: 400_000
  min_ply: 20  # against a random mover, the hard part is to finish a won game
  sharp_weight: 30.0  # favours captures and mates
encoding:
  squares_per_token: 2
  max_length: 40
model:
  layers: 4
  width: 96
  heads: 4
  feed_forward: 192
  initializer_range: 0.08
train:
  steps: 9500
  batch_size: 128
  lr: 0.015
  muon_lr_scale: 0.8
  warmup: 0.02
  log_every: 100
  validate_every: 1000
