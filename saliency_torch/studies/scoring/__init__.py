"""What the studies share to score a model: folds, baselines, batches and held-out maps."""
