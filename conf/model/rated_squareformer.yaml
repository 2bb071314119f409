# @package _global_
# A squareformer that also reads the rating of the side to move and the result; see docs/tutorials/imitation.md.
defaults:
  - squareformer
model:
  _target_: chessmill.models.rated_squareformer.RatedSquareformer
  hide_rating: 0.1  # the share of training rows in which the rating is hidden
  hide_result: 0.5  # the same for the result
  value_weight: 0.2  # low, because all of a game's positions share one result, which a network soon memorises
encoding:
  _target_: chessmill.dataset.encodings.rated_board.RatedBoardEncoding
