# @package _global_
# A squareformer with the targets that did best in games; see docs/results/ablations.md.
defaults:
  - squareformer
  - _self_
model:
  played_weight: 0.3
  result_weight: 0.1
