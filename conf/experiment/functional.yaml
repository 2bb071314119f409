# @package _global_
# "Complex Problem Solving With Neural Networks: Learning Chess", with one network per piece. The proposal learns the moves
# of a database of games, and ranks moves by the networks' outputs alone.
# Lichess stands in for its ChessBase, and the amounts are our choice.
defaults:
  - override /source: lichess_year
  - override /annotate: none
  - override /model: functional
filter:
  decisive_only: false
sample:
  max_rows: 20_000_000
model:
  size: published
  base_rates: false
train:
  steps: 60_000
  batch_size: 1024
  lr: 0.005
  log_every: 100
  validate_every: 2000
  checkpoint_seconds: 300.0
evaluate:
  ladder_games: 200
