# @package _global_
model:
  _target_: chessmill.models.chessformer.Chessformer
  size: small  # tiny, small, medium, large or published; it fills the next four settings if they are null
  layers: null
  width: null
  heads: null
  feed_forward: null
  dropout: 0.05
encoding:
  _target_: chessmill.dataset.encodings.board.BoardEncoding
  extra_columns: []
  max_scored_moves: 48
train:
  optimizer: adamw
  schedule: cosine
  lr: 0.002  # for the small sizes; the published one was trained at 0.00015, with batches of 1536
