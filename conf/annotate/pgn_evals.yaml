# @package _global_
# No engine: the games' own [%eval] comments are the value labels.
annotate:
  name: pgn_evals
  played_is_best: false  # for engines' games: also take each played move as the best move
sample:
  require_eval: true  # few games have them, so spend the sample on those that do
