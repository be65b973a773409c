"""Which saccades and which weights make up each model of the observer study."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from saliency_torch.data.dataset import Dataset
from saliency_torch.models.ring_fits import Fit, Problem
from saliency_torch.models.ring_sums import RingSums, draw_negatives, scratch_bytes, sum_rings
from saliency_torch.runtime.workspace import Request, Workspace, model_name
from saliency_torch.studies.scoring.saccade_batches import SaccadeBatch, SaccadeTable

KINDS = {"C": "colour", "D": "DKL colour", "I": "intensity", "O": "orientation", "F": "face"}

Key = tuple[str, *tuple[int, ...]]
"""A model's name, then its observer and its subset of the images if it has them."""

_PLANS_AT_ONCE = 64


@dataclass(frozen=True)
class Features:
    """The features' names and kinds, and which images have a face."""

    names: list[str]
    kinds: np.ndarray
    has_face: np.ndarray


def _name_features(layers: Sequence[nn.Module], counts: Sequence[int]) -> tuple[list[str], np.ndarray]:
    names: list[str] = []
    kinds = []
    for layer, count in zip(layers, counts, strict=True):
        own, plain = getattr(layer, "channel_names", None), model_name(layer)
        names += own or [plain + (str(i + 1) if count > 1 else "") for i in range(count)]
        kinds += [KINDS.get(name.rstrip("0123456789"), plain) for name in own] if own else [plain] * count
    return [name if names.count(name) == 1 else f"{name} ({i + 1})" for i, name in enumerate(names)], np.array(kinds)


def _uniform(dataset: Dataset, negatives: int, seed: int) -> Tensor:
    """The numbers `(S, negatives)` that draw the negatives. No image's saccades change another's draws."""
    parts = []
    for image, rows in enumerate(dataset.slices(dataset.saccades)):
        generator = torch.Generator().manual_seed(seed * 1_000_003 + image)
        parts.append(torch.rand(rows.stop - rows.start, negatives, generator=generator))
    return torch.cat(parts)


def trials_of(rows: pd.DataFrame) -> np.ndarray:
    """Each saccade's trial, numbered by image and then by observer."""
    return rows.groupby(["image", "observer_index"]).ngroup().to_numpy(copy=True)


def sum_saccades(
    dataset: Dataset, layers: Sequence[nn.Module], edges: Tensor, fit: Fit, cells: int, workspace: Workspace, seed: int
) -> tuple[RingSums, Features]:
    """One pass over the images, which gives everything that any model of the study needs."""
    device = workspace.device
    table = SaccadeTable(dataset, dataset.saccades, device)
    trials = torch.from_numpy(trials_of(dataset.saccades)).to(device)
    uniform = _uniform(dataset, fit.negatives, seed).to(device)
    edges = edges.to(device)
    stimuli = [dataset.stimuli[image] for image in table.image_order]
    stream = workspace.stream([Request(layer, cells) for layer in layers], stimuli)
    stream = workspace.track_batches(stream, len(stimuli), "features")
    first = next(stream)
    names, kinds = _name_features(layers, [maps.shape[1] for maps in first.outputs])
    peaks = edges.new_empty(len(stimuli), len(names))

    def batches() -> Iterator[tuple[SaccadeBatch, Tensor]]:
        for positions, _, outputs, _ in itertools.chain([first], stream):
            run = slice(positions.start, positions.stop)
            images = table.image_order[run]
            features = torch.cat(outputs, 1)
            peaks[run] = features.amax((2, 3))
            by_image = dict(zip(images, features, strict=True))
            for batch in table.batches(images, *scratch_bytes(features, edges)):
                yield batch, torch.stack([by_image[image] for image in batch.images])

    def sum_batch(item: tuple[SaccadeBatch, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        (images, rows, saccades, most), features = item
        stimulus = dataset.stimuli[images[0]]
        negatives = None
        if fit.negatives:
            negatives = draw_negatives(features, stimulus.size, saccades.ends, trials[rows], uniform[rows])
        return sum_rings(features, stimulus.size, saccades, most, edges / stimulus.zoom, negatives)

    sums = RingSums(workspace.map(sum_batch, batches()), table.row_order)
    has_face = np.empty(len(stimuli), bool)
    has_face[table.image_order] = peaks.cpu().numpy()[:, kinds == "face"].sum(1) > 0
    return sums, Features(names, kinds, has_face)


def _bases(rings: int, kinds: np.ndarray) -> dict[str, Tensor]:
    """Each variant's free weights, among those for every ring and feature and the constant."""
    each, identity = torch.eye(len(kinds) + 1, dtype=torch.float64), torch.eye(rings, dtype=torch.float64)
    parts = {
        "divided": (identity, each[:, :-1]),
        "undivided": (identity.sum(1, keepdim=True), each[:, :-1]),
        "rings_only": (identity, each[:, -1:]),
        "no_face": (identity, each[:, :-1][:, kinds != "face"]),
    }
    return {name: torch.kron(by_ring, by_feature.contiguous()) for name, (by_ring, by_feature) in parts.items()}


def generic_rows(
    is_own: np.ndarray, trials: np.ndarray, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Among the training saccades, the positions of those for an observer's personal and generic models.

    The generic model gets `share` of the others' trials, and more if it would have fewer saccades
    than the personal one. If even all are fewer, the personal model is cut down to match.
    """
    own = np.flatnonzero(is_own)
    lengths = np.bincount(trials, ~is_own)
    order = rng.permutation(np.flatnonzero(lengths))
    enough = lengths[order].cumsum().searchsorted(len(own)) + 1
    chosen = order[: max(enough, round(share * len(order)))]
    generic = np.flatnonzero(np.isin(trials, chosen))
    if len(own) > len(generic):
        own = np.sort(rng.choice(own, len(generic), replace=False))
    return own, generic


class Plan(NamedTuple):
    """Rows of `dataset.saccades`, and the variant of `_bases` for each model that is fitted to them."""

    rows: np.ndarray
    variants: dict[Key, str]


def solve_all(sums: RingSums, features: Features, fit: Fit, plans: Iterator[Plan]) -> dict[Key, Tensor]:
    """Each model's flat weights, on the CPU. Only one batch of plans is held at a time."""
    bases = {name: basis.to(sums.device) for name, basis in _bases(sums.shape[0], features.kinds).items()}
    weights: dict[Key, Tensor] = {}
    while batch := list(itertools.islice(plans, _PLANS_AT_ONCE)):
        problems = [
            Problem(torch.tensor(rows, device=sums.device), [bases[variant] for variant in variants.values()])
            for rows, variants in batch
        ]
        keys = [key for plan in batch for key in plan.variants]
        weights.update(zip(keys, fit.solve(sums, problems).cpu(), strict=True))
    return weights
