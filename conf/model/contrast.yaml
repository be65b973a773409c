_target_: saliency_torch.MultiscaleContrast
levels: 6
window: 3
