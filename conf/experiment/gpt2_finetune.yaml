# @package _global_
# "Training GPT-2 on Stockfish Games": one epoch of 262,000 self-play games, twelve hours on an A100.
# The article gives no batch size and no engine strength. Steps times batch size is the limit on the rows.
defaults:
  - override /source: selfplay_large
  - override /annotate: none
  - override /model: gpt2_finetune
filter:
  decisive_only: false
sample:
  max_rows: 25_600_000
model:
  size: published
train:
  steps: 200_000
  batch_size: 128
  optimizer: adamw
  lr: 0.00001
  log_every: 100
  validate_every: 2000
  checkpoint_seconds: 300.0
evaluate:
  ladder_games: 200
