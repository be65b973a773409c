_target_: saliency_torch.studies.evaluate.evaluate
folds: 5
metric: nss  # The headline score.
