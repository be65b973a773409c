"""Drawing the places that each training saccade's landing is compared with."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from saliency_torch.models.gaze_choices import ALTERNATIVES, Choices
from saliency_torch.models.gaze_fit import Gaussian
from saliency_torch.models.row_store import RowStore
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.personalize.predictors import Predictors
from saliency_torch.studies.scoring.saccade_batches import SaccadeBatch

_PROPOSAL_IMAGES = 24
"""The proposal is fitted to a subsample of this many images."""


def _uniform_draws(saccades: int, seed: int) -> Tensor:
    """The numbers that draw the saccades' alternatives. They do not depend on the device."""
    return torch.rand(saccades, ALTERNATIVES, generator=torch.Generator().manual_seed(seed))


def _as_choices(
    saccades: pd.DataFrame, predictors: Predictors, proposal: Tensor, uniform: Tensor, workspace: Workspace
) -> Choices:
    """The saccades as choices, with alternatives drawn from the model whose weights are `proposal`."""
    weights = proposal.float().to(workspace.device)
    uniform = uniform.to(workspace.device)

    def terms(batch: SaccadeBatch) -> Tensor:
        scene = predictors.scene(batch.images)
        return scene.choices(batch.saccades, predictors.knots_px, weights, uniform[batch.rows])

    batches = predictors.features.batches(saccades)
    pieces = workspace.track(workspace.map(terms, batches), len(batches), "drawing alternatives", "batch")
    row_order = torch.cat([batch.rows for batch in batches])
    return Choices(RowStore.of(pieces, row_order), proposal)


def draw_alternatives(
    training: pd.DataFrame, predictors: Predictors, workspace: Workspace, seed: int, rng: np.random.Generator
) -> Choices:
    """The training saccades as choices, in their order.

    Alternatives tell most when they are drawn from a good model. So a first model is fitted to a subsample,
    which `rng` draws, with alternatives from anywhere. It then serves as the proposal for all saccades.
    """
    vague = Gaussian.vague(torch.zeros(len(predictors.names)))
    images = rng.permutation(training.image.unique())[:_PROPOSAL_IMAGES]
    subsample = training[training.image.isin(images)]
    uniform = _uniform_draws(len(subsample), seed)
    proposal = vague.update(_as_choices(subsample, predictors, vague.mean, uniform, workspace)).mean

    # No observer's saccades change another's numbers.
    uniform = torch.empty(len(training), ALTERNATIVES)
    for observer, rows in training.groupby("observer_index").indices.items():
        uniform[rows] = _uniform_draws(len(rows), seed + int(observer) + 1)
    return _as_choices(training, predictors, proposal, uniform, workspace)
