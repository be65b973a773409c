_target_: saliency_torch.IttiKoch
channels: CIO
blur: 0.03  # As a share of the longer side.
