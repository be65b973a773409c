_target_: saliency_torch.studies.observers.study_observers
features:
  - _target_: saliency_torch.GBVSFeatures
  - _target_: saliency_torch.FaceMap
rings: 6
subsets: 10  # Of the images, for the MANOVA.
generic_share: 0.2  # Of the other observers' trials.
alpha: 0.05
cells: 64  # Of the grid, along the longer side.
