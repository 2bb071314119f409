# @package _global_
model:
  _target_: chessmill.models.squareformer.Squareformer
  size: small  # tiny, small, medium, large (9M parameters) or huge (100M); it fills the next six settings if they are null
  layers: null
  width: null
  heads: null
  feed_forward: null
  relation_width: null  # the width of the messages between related squares; 0 turns them off
  attention_every: null  # 3 gives attention to every third block
  dropout: 0.0
  sight: true  # add input planes for lines of sight, pins and king zones to those for pieces and attacks
  mirror: true  # in training, swap left and right in half of the positions where nobody can castle
  target_temperature: 0.04  # of the softmax over the scored moves' win probabilities
  played_weight: 0.1  # the played move's share of the policy target, where there is a label too
  value_weight: 1.0
  result_weight: 0.0  # above 0, also learn the chances of a win, a draw and a loss from the games' results
encoding:
  _target_: chessmill.dataset.encodings.board.BoardEncoding
  extra_columns: []
  max_scored_moves: 48
  lookahead: full  # hand-written inputs that make each move: full, exchanges (without those for king safety), or none
