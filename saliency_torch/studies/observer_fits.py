"""Which saccades and which weights make up each model of the observer study."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from saliency_torch.data.dataset import Dataset
from saliency_torch.models.ring_fits import Fit, Problem
from saliency_torch.models.ring_sums import RingSums
from saliency_torch.runtime.workspace import Workspace, model_name
from saliency_torch.studies.results import points_of

KINDS = {"C": "colour", "D": "DKL colour", "I": "intensity", "O": "orientation", "F": "face"}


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


def sum_saccades(
    dataset: Dataset, layers: Sequence[nn.Module], edges: Tensor, fit: Fit, cells: int, workspace: Workspace, seed: int
) -> tuple[RingSums, Features]:
    """One pass over the images, which gives everything that any model of the study needs."""
    rows, device = dataset.saccades, workspace.device
    starts, ends = points_of(rows, device, ("from_x", "from_y")), points_of(rows, device)
    streams = zip(*(workspace.features(layer, dataset.stimuli, cells) for layer in layers), strict=True)
    first = next(streams)
    names, kinds = _name_features(layers, [len(planes) for planes in first])
    peaks = starts.new_empty(len(dataset.stimuli), len(names))

    def parts() -> Iterator[RingSums]:
        for image, (some, planes) in enumerate(
            zip(dataset.slices(rows), itertools.chain([first], streams), strict=True)
        ):
            stimulus, features = dataset.stimuli[image], torch.cat(planes)
            peaks[image] = features.amax((1, 2))
            if some.stop > some.start:
                trials = torch.tensor(pd.factorize(rows.who.to_numpy()[some])[0], device=device)
                # Each image has its own draws, so that nothing about one image changes another's samples.
                generator = torch.Generator().manual_seed(seed * 1_000_003 + image)
                saccades = starts[some], ends[some], trials, edges.to(device) / stimulus.zoom
                yield RingSums.of_image(features, stimulus.size, *saccades, fit.negatives, generator)

    sums = RingSums.concatenate(parts(), len(rows))
    has_face = peaks.cpu().numpy()[:, kinds == "face"].sum(1) > 0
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


def generic_rows(rows: pd.DataFrame, who: int, share: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The training saccades of an observer's personal and generic models.

    The generic model gets `share` of the others' trials, and more if it would have fewer saccades
    than the personal one. If even all are fewer, the personal model is cut down to match.
    """
    own, others = rows.index[rows.who == who].to_numpy(), rows[rows.who != who]
    trial = others.groupby(["image", "who"]).ngroup().to_numpy()
    order = rng.permutation(trial.max() + 1)
    enough = np.bincount(trial)[order].cumsum().searchsorted(len(own)) + 1
    generic = others.index[np.isin(trial, order[: max(enough, round(share * len(order)))])].to_numpy()
    return (own if len(own) <= len(generic) else np.sort(rng.choice(own, len(generic), replace=False))), generic


def solve_all(
    sums: RingSums, features: Features, fit: Fit, wanted: dict[tuple[object, ...], tuple[np.ndarray, str]]
) -> dict[tuple[object, ...], Tensor]:
    """The flat weights for each key's saccades and variant, all solved as one batch."""
    device = sums.moments.device
    bases = {name: basis.to(device) for name, basis in _bases(sums.shape[0], features.kinds).items()}
    problems = [Problem(torch.tensor(rows, device=device), bases[variant]) for rows, variant in wanted.values()]
    return dict(zip(wanted, fit.solve(sums, problems), strict=True))
