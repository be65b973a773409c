# @package _global_
defaults:
  - override /model: deep

experiment:
  _target_: saliency_torch.studies.train.train
  folds: 5
