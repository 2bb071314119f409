# @package _global_
model:
  _target_: chessmill.models.parallel.Geographical
  size: small  # tiny, small, medium, large or published; it fills the next setting if that is null
  hidden: null  # units in each network
  activation: tanh  # or rbf: a Gaussian of the distance between the board and the unit's weights
  base_rates: true  # when ranking moves, correct for training on equally many positive and negative examples
encoding:
  _target_: chessmill.dataset.encodings.piece_values.PerMove
  extra_columns: []
train:
  optimizer: adamw
  lr: 0.02
