_target_: saliency_torch.studies.compare.compare
runs: ???  # A folder, a glob or a list of them.
metric: null  # By default, each run's headline metric.
