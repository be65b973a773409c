_target_: saliency_torch.models.SampledFit
negatives: 1  # For each saccade.
