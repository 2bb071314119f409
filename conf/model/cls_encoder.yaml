# @package _global_
model:
  _target_: chessmill.models.cls_encoder.ClsEncoder
  size: small  # tiny, small, medium, large or published; it fills the next four settings if they are null
  layers: null
  width: null
  heads: null
  feed_forward: null
  dropout: 0.0
encoding:
  _target_: chessmill.dataset.encodings.board.BoardEncoding
  extra_columns: []
  max_scored_moves: 48
