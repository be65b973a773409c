_target_: saliency_torch.models.SVMFit
negatives: 1  # For each saccade.
cost: 1.0
