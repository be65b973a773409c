# @package _global_
defaults:
  - override /hydra/launcher: submitit_local

progress: false
hydra:
  launcher:
    timeout_min: 120
