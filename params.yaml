source:
  name: selfplay
  max_games: null
  games: 1500
  seed: 0
  opening_plies: 8
  min_nodes: 50
  max_nodes: 1500
  max_plies: 300
ingest:
  allow_truncated: false
  date_order: null
  columns: {}
  point_of_view: null
  score_unit: null
  result_point_of_view: null
  check_scores: true
filter:
  decisive_only: true
  min_plies: 1
  max_plies: null
  min_elo: null
  max_elo: null
  speeds: []
  since: null
  until: null
  drop_terminations: []
  drop_players: []
  drop_bots: true
  drop_duplicates: true
sample:
  max_rows: 40000
  seed: 0
  side: both
  dedupe: none
  sharp_weight: 30.0
  min_ply: 0
  require_eval: false
  split: hash
  drop_seen: true
  validation_share: 0.02
  test_share: 0.02
  validation_rows: 2000
  test_rows: 2000
  held_out_seed: 0
annotate:
  name: stockfish
  depth: 2
  nodes: null
  multipv: all
  held_out_depth: 4
  held_out_nodes: null
  held_out_multipv: all
  hash_mb: 1
  relabel: false
shard:
  rows: 500000
  seed: 0
encoding:
  _target_: chessmill.dataset.encodings.board.BoardEncoding
  extra_columns: []
  max_scored_moves: 48
model:
  _target_: chessmill.models.squareformer.Squareformer
  size: small
  layers: null
  width: null
  heads: null
  feed_forward: null
  relation_width: null
  attention_every: null
  dropout: 0.0
  sight: true
  mirror: true
  target_temperature: 0.04
  played_weight: 0.1
  value_weight: 1.0
train:
  init_from: null
  steps: 1500
  batch_size: 64
  accumulation: null
  optimizer: muon
  lr: 0.005
  muon_lr_scale: 2.0
  weight_decay: 0.01
  schedule: linear
  warmup: 0.05
  clip_norm: 1.0
  precision: auto
  seed: 0
  log_every: 50
  validate_every: 500
  patience: null
  checkpoint_seconds: 60.0
  tensorboard: false
  compile: null
evaluate:
  dataset: null
  puzzles: null
  skip_puzzles: 0
  max_puzzles: 10000
  games: 100
  ladder_games: 0
  avoid_repetition: true
  seed: 0
  opponents: []
openings:
  names: null
  arms: auto
  line: ''
  colour: auto
  min_elo: null
  max_elo: null
  max_elo_gap: null
  keep_duplicates: false
  min_games: 10
  pulls: 10000
  runs: 10
  test_periods:
  - 300
  - 2000
  epsilons:
  - 0.1
  - 0.02
  seed: 0
  figures: true
conf_hash: conf-db3c1668718a
