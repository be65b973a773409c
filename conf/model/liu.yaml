_target_: saliency_torch.Liu
weights: [0.24, 0.54, 0.22]  # Of contrast, centre-surround histogram and colour distribution.
