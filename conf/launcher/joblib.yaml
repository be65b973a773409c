# @package _global_
defaults:
  - override /hydra/launcher: joblib

progress: false
hydra:
  launcher:
    n_jobs: 2
