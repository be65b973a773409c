_target_: saliency_torch.studies.personalize.personalize
features: auto  # deep, classical, auto (deep if installed), or a list of layers by _target_.
repeats: 5  # Draws of the calibration images.
cells: 64  # Of the grid, along the longer side.
