# @package _global_
defaults:
  - override /model: torralba

experiment:
  _target_: saliency_torch.studies.objects.study_objects
  stop: 0.5  # The share of the image at which selection ends.
  folds: 10
  deep: false  # Give the combined model the deep model's map too.
