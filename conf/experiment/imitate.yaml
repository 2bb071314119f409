# @package _global_
# Fine-tune a base model on one player's moves; see docs/tutorials/imitation.md.
defaults:
  - override /source: lichess_user
  - override /annotate: none
  - override /model: rated_squareformer
filter:
  decisive_only: false
sample:
  side: "@${oc.select:source.user,''}"  # for a file, give sample.side=NAME
  split: date
  drop_seen: false  # a player's openings are part of how they play
  validation_share: 0.1
  test_share: 0.1
  validation_rows: 3000
  test_rows: 20_000
train:
  init_from: exp:base
  steps: 1000
  lr: 0.001
  warmup: 0.02
  validate_every: 50
  patience: 5
evaluate:
  games: 20
