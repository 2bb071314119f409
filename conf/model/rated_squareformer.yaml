# @package _global_
# A squareformer that is told the mover's rating and the result; see docs/tutorials/imitation.md.
defaults:
  - squareformer
model:
  _target_: chessmill.models.rated_squareformer.RatedSquareformer
  hide_rating: 0.1  # the share of training rows that are not told the rating
  hide_result: 0.5
  value_weight: 0.2  # a game has one result for all its positions, which a network soon learns by heart
encoding:
  _target_: chessmill.dataset.encodings.rated_board.RatedBoardEncoding
