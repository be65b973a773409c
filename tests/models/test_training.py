import numpy as np
import torch

from saliency_torch.layers.readout import Readout
from saliency_torch.models.fold_readouts import HIDDEN, FoldReadouts
from saliency_torch.models.training import OneCycleAdamW, fixation_density, train_readout


def test_the_optimiser_equals_torchs_adamw_under_one_cycle(device):
    ours = torch.randn(5, device=device, requires_grad=True)
    theirs = ours.detach().clone().requires_grad_()
    optimiser = OneCycleAdamW([ours], 100, learning_rate=0.05, weight_decay=0.3)
    reference = torch.optim.AdamW([theirs], 0.05, weight_decay=0.3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(reference, 0.05, total_steps=100, pct_start=0.1)
    for target in torch.randn(100, 5, device=device):
        (ours - target).square().sum().backward()
        optimiser.step()
        (theirs - target).square().sum().backward()
        reference.step()
        reference.zero_grad()
        schedule.step()
    torch.testing.assert_close(ours, theirs)


def test_readouts_trained_together_equal_those_trained_alone(device):
    grids = [(6, 8), (6, 8), (8, 5), (6, 8), (8, 5), (6, 8)]
    folds = np.array([0, 1, 0, 1, 1, 0])
    features = [torch.randn(3, *grid) for grid in grids]
    points = list(torch.rand(6, 9, 2))
    targets = [fixation_density(own, grid)[None].to(device) for own, grid in zip(points, grids, strict=True)]

    together = FoldReadouts(3, folds=2, seed=1, device=device)
    together.fit(lambda _, image: features[image].to(device), targets.__getitem__, folds, lambda steps, *_: steps)
    for fold in (0, 1):
        alone = Readout(3, HIDDEN, blocks=1, upsample=1, seed=1)
        training = np.flatnonzero(folds != fold).tolist()
        train_readout(alone, features.__getitem__, points, training, 1, 8, 0.01, weight_decay=0.01, dropout=0)
        expected = alone(features[fold][None])
        assert expected.std() > 0.3
        torch.testing.assert_close(together(features[fold][None].to(device), [fold]).cpu(), expected, atol=0.01, rtol=0)
