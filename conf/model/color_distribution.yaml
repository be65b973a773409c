_target_: saliency_torch.ColorSpatialDistribution
components: 6
center_weighted: false
