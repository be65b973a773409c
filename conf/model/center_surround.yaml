_target_: saliency_torch.CenterSurroundHistogram
bins: 4
cells: 50
