# @package _global_
# An NNUE engine from 100,000 games or more, within an hour on two cores, labelling included.
defaults:
  - override /source: lichess
  - override /model: nnue
sample:
  max_rows: 10_000_000
  dedupe: position
  validation_rows: 10_000
annotate:
  depth: 1  # Stockfish 15.1's scores are no better at depths 2 to 6, and more positions are
  multipv: 1
  fast: true
  held_out_depth: 1  # the validation loss then compares with the training loss, and shows overfitting
  held_out_multipv: 1
model:
  size: small  # 150,000 games do not teach a wider network more, and this one searches faster
  output_buckets: 8
  result_weight: 0.03  # the results of casual games say little about their positions
train:
  steps: 20_000
  batch_size: 8192
  warmup: 0.01
  log_every: 500
  validate_every: 2000
