"""The one pass over the images, which gives all that any ring model needs to know of each saccade."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from saliency_torch.data.dataset import Dataset
from saliency_torch.models.ring_sums import RingRows, RingSums, draw_negatives, scratch_bytes, sum_rings
from saliency_torch.runtime.workspace import Request, Workspace, model_name
from saliency_torch.studies.results import column_of
from saliency_torch.studies.scoring.saccade_batches import SaccadeBatch, SaccadeTable

FACE = "face"

KINDS = {"C": "colour", "D": "DKL colour", "I": "intensity", "O": "orientation", "F": FACE}
"""The kind of feature that a channel's letter stands for. Any other channel's kind is its layer's name."""

_SEED_STRIDE = 1_000_003
"""More than any data set has images, so that each pair of seed and image has its own generator."""


@dataclass(frozen=True)
class Features:
    """What the features are.

    Attributes:
        names: of each feature, all different.
        kinds: of each feature. The three scales of colour, for example, are one kind.
        has_face: a mask of the images in which a face feature is anywhere above zero.
    """

    names: list[str]
    kinds: np.ndarray
    has_face: np.ndarray


def _channel_names(layer: nn.Module, channels: int) -> list[str]:
    own_names = getattr(layer, "channel_names", None)
    if own_names:
        return list(own_names)
    if channels == 1:
        return [model_name(layer)]
    return [f"{model_name(layer)}{number}" for number in range(1, channels + 1)]


def _names_and_kinds(layers: Sequence[nn.Module], outputs: Sequence[Tensor]) -> tuple[list[str], np.ndarray]:
    names = []
    kinds = []
    for layer, maps in zip(layers, outputs, strict=True):
        for name in _channel_names(layer, maps.shape[1]):
            letter = name.rstrip("0123456789")
            names.append(name)
            kinds.append(KINDS.get(letter, model_name(layer)))

    distinct_names = []
    for number, name in enumerate(names, 1):
        is_shared = names.count(name) > 1
        distinct_names.append(f"{name} ({number})" if is_shared else name)
    return distinct_names, np.array(kinds)


def _uniform_draws(dataset: Dataset, negatives: int, seed: int) -> Tensor:
    """The numbers `(S, negatives)` that draw the negatives. No image's saccades change another's draws."""
    parts = []
    for image, rows in enumerate(dataset.slices(dataset.saccades)):
        generator = torch.Generator().manual_seed(seed * _SEED_STRIDE + image)
        parts.append(torch.rand(rows.stop - rows.start, negatives, generator=generator))
    return torch.cat(parts)


def sum_saccades(
    dataset: Dataset,
    layers: Sequence[nn.Module],
    edges_px: Tensor,
    negatives: int,
    cells: int,
    workspace: Workspace,
    seed: int,
) -> tuple[RingSums, Features]:
    """The sums for each row of `dataset.saccades`, and a description of the layers' features.

    A saccade's `negatives` keep away from the landings of its own showing only. Otherwise an observer
    with more showings would get negatives from further out.
    """
    device = workspace.device
    table = SaccadeTable(dataset, dataset.saccades, device)
    trials = column_of(dataset.saccades, "trial_index", device)
    uniform = _uniform_draws(dataset, negatives, seed).to(device)
    edges_px = edges_px.to(device)

    stimuli = [dataset.stimuli[image] for image in table.image_order]
    stream = workspace.stream([Request(layer, cells) for layer in layers], stimuli)
    stream = workspace.track_batches(stream, len(stimuli), "features")
    first = next(stream)
    names, kinds = _names_and_kinds(layers, first.outputs)
    peaks = edges_px.new_empty(len(stimuli), len(names))

    def batches_with_features() -> Iterator[tuple[SaccadeBatch, Tensor]]:
        for decoded in itertools.chain([first], stream):
            run = slice(decoded.positions.start, decoded.positions.stop)
            images = table.image_order[run]
            features = torch.cat(decoded.outputs, 1)
            peaks[run] = features.amax((2, 3))
            by_image = dict(zip(images, features, strict=True))
            for batch in table.batches(images, *scratch_bytes(features, edges_px)):
                yield batch, torch.stack([by_image[image] for image in batch.images])

    def sum_batch(item: tuple[SaccadeBatch, Tensor]) -> RingRows:
        batch, features = item
        stimulus = dataset.stimuli[batch.images[0]]
        negative_cells = None
        if negatives:
            ends = batch.saccades.ends
            negative_cells = draw_negatives(features, stimulus.size, ends, trials[batch.rows], uniform[batch.rows])
        edges_on_image = edges_px / stimulus.zoom
        return sum_rings(features, stimulus.size, batch.saccades, batch.max_per_image, edges_on_image, negative_cells)

    sums = RingSums(workspace.map(sum_batch, batches_with_features()), table.row_order)
    face_peaks = peaks.cpu().numpy()[:, kinds == FACE]
    has_face = np.empty(len(stimuli), bool)
    has_face[table.image_order] = face_peaks.sum(1) > 0
    return sums, Features(names, kinds, has_face)
