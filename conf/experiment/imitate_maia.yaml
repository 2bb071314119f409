# @package _global_
# Fine-tune a Maia network on one player's moves; see docs/how-to/leela.md.
defaults:
  - imitate
  - override /model: leela
  - _self_
model:
  value_weight: 0.2
train:
  init_from: maia-1900.pb.gz  # download the Maia nearest to the player's rating
  steps: 600
  optimizer: adamw
  lr: 0.0003
  warmup: 0.05
  validate_every: 150
