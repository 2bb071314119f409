# @package _global_
# The encoder that "Training GPT-2 on Stockfish Games" proposes, on that article's data: one epoch of 262,000
# self-play games. The article never trained it, so the size and the learning rate are our choice.
defaults:
  - override /source: selfplay_large
  - override /annotate: none
  - override /model: cls_encoder
filter:
  decisive_only: false
sample:
  max_rows: 25_600_000
model:
  size: published
train:
  steps: 50_000
  batch_size: 512
  optimizer: adamw
  lr: 0.0003
  log_every: 100
  validate_every: 2000
  checkpoint_seconds: 300.0
evaluate:
  ladder_games: 200
