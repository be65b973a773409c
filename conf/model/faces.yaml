_target_: saliency_torch.FaceMap
threshold: 0.8
spread: 0.5
