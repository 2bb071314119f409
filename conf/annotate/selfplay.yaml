# @package _global_
# No second search: Stockfish's self-play keeps the score and the best move of each search that it played by.
defaults:
  - pgn_evals
  - _self_
annotate:
  played_is_best: true
source:
  keep_scores: true
