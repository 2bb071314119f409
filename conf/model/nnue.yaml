# @package _global_
# A value-only network for the alpha-beta search. experiment=nnue_hour is a whole recipe for it.
model:
  _target_: chessmill.models.nnue.network.Nnue
  size: small  # tiny, small, medium or large; it fills the next three settings if they are null
  hidden: null  # the width of each side's accumulator: a multiple of 16
  king_buckets: null  # 1, 2, 4 or 8 sets of input weights, chosen by where a side's own king stands
  output_buckets: null  # 1, 2, 4, 8 or 16 sets of output weights, chosen by the number of pieces
  mirrored: true  # a side whose king is on files e to h sees the board flipped left to right
  loss_scale: 400  # the loss compares sigmoid(centipawns / this); less puts more weight on level positions
  result_weight: 0.1  # the game result's share of the target; the score has the rest
  quiet_only: true  # learn only from positions without a check, a mate score or a best move that captures or promotes
encoding:
  _target_: chessmill.dataset.encodings.nnue.NnueEncoding
  extra_columns: []
filter:
  decisive_only: false
train:
  batch_size: 4096
  accumulation: 1  # sparse inputs need little memory
  optimizer: adamw
  lr: 0.004
  clip_norm: null
  precision: fp32
