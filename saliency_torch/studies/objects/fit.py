"""Running the object study's models over the images, and fitting those that learn from fixations."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from saliency_torch.data.dataset import Dataset, Outline
from saliency_torch.layers import DeepSaliency
from saliency_torch.objects.selection import object_intervals, sampled_intervals, selection_intervals
from saliency_torch.report.methods import describe_model
from saliency_torch.runtime.workspace import Model, Workspace
from saliency_torch.studies.objects.evidence import Evidence, gather_evidence
from saliency_torch.studies.objects.fitted_maps import Combined, Overlay
from saliency_torch.studies.objects.models import PROTO_OBJECTS, PixelModel
from saliency_torch.studies.objects.tally import Tally
from saliency_torch.studies.scoring.baseline_maps import BaselineMaps
from saliency_torch.studies.scoring.baselines import Baselines
from saliency_torch.studies.scoring.fixation_batches import Fixations
from saliency_torch.studies.scoring.held_out import HeldOutDeep, HeldOutMaps
from saliency_torch.studies.scoring.image_batches import ImageBatch

_SCENES_SHOWN = 3


class Scene(NamedTuple):
    """What the report needs to draw an image, besides its rows of `Fit.objects`.

    Attributes:
        image: its position in `dataset.stimuli`.
        outlines: its objects, which may be proto-objects.
        saliency: Torralba's map `(1, H, W)`, on the CPU.
    """

    image: int
    outlines: list[Outline]
    saliency: Tensor


@dataclass(frozen=True)
class Fit:
    """What the models made of the data.

    Attributes:
        tally: when each model selects each fixation.
        objects: the content of `objects.csv`.
        scenes: a few, from all over the data set.
        overlay_factors: each fold's.
        pooled_method: the model whose maps the converted models pool, and its settings, in words.
        deep_method: the same of the deep model whose map `combined` reads, if there is one.
        notices: what the report must say about refitted deep models.
    """

    tally: Tally
    objects: pd.DataFrame
    scenes: list[Scene]
    overlay_factors: list[float]
    pooled_method: str
    deep_method: str | None
    notices: list[str]


def _tally_unfitted(tally: Tally, evidence: Evidence, fixations: Fixations, stop: float) -> None:
    """Select a batch's fixations by pixel saliency, by proto-objects and by every ranking of objects."""
    points = fixations.points
    tally.add(PixelModel.SALIENCY, fixations, selection_intervals(evidence.saliency, points, stop))

    [by_proto_objects] = object_intervals(evidence.proto_scores[None], evidence.proto_regions, points, stop)
    tally.add(PROTO_OBJECTS, fixations, by_proto_objects)

    scores = torch.stack(list(evidence.scores.values()))
    by_model = object_intervals(scores, evidence.regions, points, stop)
    for model, intervals in zip(evidence.scores, by_model, strict=True):
        tally.add(model, fixations, intervals)


def _tally_human(tally: Tally, baselines: Baselines, stop: float) -> None:
    """Select each observer's fixations by those of the others."""
    maps = BaselineMaps(baselines)

    def select(batch: ImageBatch) -> list[tuple[Fixations, Tensor]]:
        selected = []
        for viewings, samples, values in maps.predict_viewings(batch, maps.human(batch)):
            selected.append((viewings.fixations, sampled_intervals(samples, values, stop)))
        return selected

    for selected in baselines.workspace.map(select, maps.batches(baselines.with_human, "human")):
        for fixations, intervals in selected:
            tally.add(PixelModel.HUMAN, fixations, intervals)


def _tally_fitted(
    tally: Tally, models: Mapping[str, Overlay | Combined], baselines: Baselines, batches: list[list[int]], stop: float
) -> None:
    """Select the fixations by the maps that were fitted without their images."""

    def select(positions: list[int]) -> tuple[Fixations, list[Tensor]]:
        fixations = baselines.fixations.of_images(positions)
        size = baselines.dataset.stimuli[positions[0]].size
        by_model = []
        for model in models.values():
            by_model.append(selection_intervals(model.maps(positions, size), fixations.points, stop))
        return fixations, by_model

    for fixations, by_model in baselines.workspace.map(select, batches):
        for name, intervals in zip(models, by_model, strict=True):
            tally.add(name, fixations, intervals)


def _list_objects(baselines: Baselines, evidence: Evidence, fixations: Fixations) -> pd.DataFrame:
    """A batch's rows of `objects.csv`, indexed by their images' positions."""
    regions = evidence.regions
    is_object = np.arange(regions.shape[1]) < np.array(regions.counts)[:, None]
    images = np.repeat(evidence.positions, regions.counts)
    labels = [outline.label for outline in itertools.chain.from_iterable(evidence.outlines)]
    columns = {
        "image": np.array([baselines.dataset.stimuli[image].name for image in images], object),
        "object": is_object.cumsum(1)[is_object],
        "label": np.array(labels, object),
        "observers": baselines.fixations.observer_counts[images],
    }
    padded = {
        "area": regions.areas,
        "x": regions.centroids[..., 0],
        "y": regions.centroids[..., 1],
        "fixations": regions.count_points(fixations.points, fixations.mask),
        **evidence.scores,
        **evidence.features._asdict(),
    }
    for name, values in padded.items():
        columns[name] = values.cpu().numpy()[is_object]
    return pd.DataFrame(columns, images)


def _scenes_among(evidence: Evidence, image_count: int) -> Iterator[Scene]:
    """The batch's share of a few scenes that are evenly spaced over the data set."""
    spacing = math.ceil(image_count / _SCENES_SHOWN)
    for place, image in enumerate(evidence.positions):
        if image % spacing == 0:
            yield Scene(image, evidence.outlines[place], evidence.saliency[place].to("cpu", copy=True))


def fit_models(
    dataset: Dataset, model: Model, deep: DeepSaliency | None, workspace: Workspace, folds: int, stop: float, seed: int
) -> Fit:
    """Go over the images once, and then fit the overlay and `combined` on what was kept. See `study_objects`."""
    baselines = Baselines(dataset, workspace, folds, seed)
    pooled_maps = HeldOutMaps(model, dataset, workspace, baselines.folds, seed)
    notices = list(pooled_maps.notices)
    held_out_deep = None
    if deep is not None:
        held_out_deep = HeldOutDeep(deep, dataset, workspace, seed, needs_tokens=True)
        notices += held_out_deep.notice()
    overlay = Overlay(baselines.folds)
    combined = Combined(baselines.folds, held_out_deep, workspace, seed)

    tally = Tally(dataset, workspace.device)
    batches: list[list[int]] = []
    object_tables: list[pd.DataFrame] = []
    scenes: list[Scene] = []
    for evidence in gather_evidence(dataset, model, pooled_maps, workspace, seed):
        fixations = baselines.fixations.of_images(evidence.positions)
        _tally_unfitted(tally, evidence, fixations, stop)
        overlay.add(evidence, fixations)
        combined.add(evidence, baselines.fixations.unit_points[fixations.rows], fixations.mask)
        batches.append(evidence.positions)
        object_tables.append(_list_objects(baselines, evidence, fixations))
        scenes += _scenes_among(evidence, len(dataset.stimuli))

    _tally_human(tally, baselines, stop)
    overlay.fit()
    combined.fit()
    _tally_fitted(tally, {PixelModel.OBJECT_OVERLAY: overlay, PixelModel.COMBINED: combined}, baselines, batches, stop)

    objects = pd.concat(object_tables).sort_index(kind="stable", ignore_index=True)
    deep_method = None if deep is None else describe_model(deep)
    return Fit(tally, objects, scenes, overlay.factors, describe_model(model), deep_method, notices)
