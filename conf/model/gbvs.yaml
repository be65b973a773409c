_target_: saliency_torch.GBVS
channels: DIO
levels: [2, 3, 4]
weights: difference  # Or log_ratio, as in the paper.
normalization: power  # Or graph, as in the paper.
map_size: 32
