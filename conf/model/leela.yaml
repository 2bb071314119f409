# @package _global_
# Leela Chess Zero's residual network. To fine-tune a published one, add train.init_from=FILE.pb.gz.
model:
  _target_: chessmill.models.leela.network.Leela
  size: small  # tiny, small, medium (Maia's shape), large or huge; it fills each setting below that is null
  blocks: null
  filters: null
  se_channels: null  # hidden units of each block's squeeze-and-excitation layer; 0 for no such layer
  activation: null  # relu or mish
  value_head: null  # wdl (win, draw and loss probabilities) or scalar
  value_channels: null
  value_hidden: null
  policy_head: null  # convolution, classical or attention
  policy_channels: null  # per square, in the classical and attention heads
  policy_key_width: null  # this and the next four apply only to the attention head
  encoder_layers: null
  encoder_heads: null
  encoder_width: null
  encoder_feed_forward: null
  target_temperature: 0.04  # of the softmax over the scored moves' win probabilities
  played_weight: 0.1  # the played move's share of the policy target, where there is a label too
  value_weight: 1.0
encoding:
  _target_: chessmill.dataset.encodings.leela.LeelaEncoding
  extra_columns: [start_fen, moves]  # for the history planes; set it to [] for a source of positions without games
  max_scored_moves: 48
  input_format: 1  # lc0's number, from 1 to 5; it must match that of train.init_from
