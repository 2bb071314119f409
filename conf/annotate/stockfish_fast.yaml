# Stockfish's cheapest scores for every move. For the same time, they teach as much as those of depth 2.
defaults:
  - stockfish
  - _self_
depth: 1
fast: true
