# @package _global_
# ChessFormer-SL: four epochs of 56 million positions, two weeks on one GPU. The labels need a cluster.
defaults:
  - override /source: lichess_2023_01
  - override /annotate: stockfish
  - override /model: chessformer
filter:
  decisive_only: false
sample:
  max_rows: 56_000_000
  min_ply: 22  # from move 12
annotate:
  depth: 18
  multipv: 1
  held_out_depth: 27
  held_out_multipv: 1
  hash_mb: 64
model:
  size: published
train:
  steps: 145_833
  batch_size: 1536
  optimizer: adamw
  lr: 0.00015
  schedule: cosine
  warmup: 0.05
  log_every: 100
  validate_every: 2000
  checkpoint_seconds: 300.0
evaluate:
  ladder_games: 200
