_target_: saliency_torch.data.MapFolder
path: ???  # Grey pictures or .npy arrays, named after the images.
