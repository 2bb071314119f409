# @package _global_
defaults:
  - override /model: squareformer
model:
  size: small
encoding:
  lookahead: none
train:
  steps: 10900
  batch_size: 64
