# @package _global_
model:
  _target_: chessmill.models.gpt2.Gpt2
  size: small  # tiny, small, medium, large or published; it fills the next five settings if they are null
  layers: null
  width: null
  heads: null
  feed_forward: null
  prompt_loss: null  # learn to write the whole line, as published, and not only its move
  dropout: 0.0
  initializer_range: 0.02  # the standard deviation of the first weights
encoding:
  _target_: chessmill.dataset.encodings.gpt2.LineEncoding
  extra_columns: []
  max_length: 100  # tokens
  vocabulary: 10000  # the most tokens; 1000 is quicker on a CPU, and lines are hardly longer
  squares_per_token: null  # 1 or 2 cuts the board into equal tokens, in place of fitting a BPE; it learns much faster
train:
  lr: 0.01  # for the small sizes; experiment=gpt2 has the published settings
  muon_lr_scale: 0.6
