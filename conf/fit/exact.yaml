_target_: saliency_torch.models.ExactFit
