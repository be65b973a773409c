_target_: saliency_torch.DeepSaliency
weights: shipped  # Or a file from experiment=train, or null for a new backbone.
backbone: null  # A hub name or a folder; by default, the one that the weights were trained with.
patches: null
