# @package _global_
# "How to Play Chess Using a GPT-2 Model": about eight hours on a GPU. The article names no source for its 100,000 games.
# The limit here counts games before the filter, whereas the article counts only decisive games.
defaults:
  - override /source: lichess
  - override /annotate: none
  - override /model: gpt2
source:
  max_games: 100_000
filter:
  decisive_only: true
  min_plies: 6
sample:
  side: winner
  dedupe: position_move
model:
  size: published
train:
  steps: 150_000
  batch_size: 16
  optimizer: adamw
  lr: 0.0001
  log_every: 100
  validate_every: 1000
  checkpoint_seconds: 300.0
evaluate:
  games: 100
  ladder_games: 200
