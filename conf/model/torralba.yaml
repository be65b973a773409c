_target_: saliency_torch.Torralba
scales: 4
orientations: 6
blur: 0.03  # As a share of the longer side.
wrap: false
