_target_: saliency_torch.data.simulate
images: 60
people: 12
fixations: 12  # A trial.
difference: 1.0  # At 0, all observers are the same.
seed: 0
observers: null  # A table of observer and group.
