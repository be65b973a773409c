"""Which objects will be looked at, and do objects predict fixations better than pixels? (Dziemianko et al., 2013)"""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from saliency_torch.checks import require, require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.layers import DeepSaliency, Torralba
from saliency_torch.objects import Regions
from saliency_torch.objects.selection import object_intervals, sampled_intervals, selection_intervals
from saliency_torch.report.page import Figure, Report
from saliency_torch.runtime.workspace import Model, Workspace, model_name
from saliency_torch.stats.anova import pairwise_anovas
from saliency_torch.stats.paired import tabulate
from saliency_torch.studies.objects.evidence import Evidence, gather_evidence
from saliency_torch.studies.objects.fitted_maps import Combined, Overlay
from saliency_torch.studies.objects.report import describe_objects, draw_scene
from saliency_torch.studies.objects.tally import RULES, Tally
from saliency_torch.studies.results import Headline, Results
from saliency_torch.studies.scoring.baseline_maps import BaselineMaps
from saliency_torch.studies.scoring.baselines import Baselines
from saliency_torch.studies.scoring.fixation_batches import Fixations
from saliency_torch.studies.scoring.held_out import HeldOutDeep, HeldOutMaps
from saliency_torch.studies.scoring.image_batches import ImageBatch

_SCENES_SHOWN = 3
_LIU_FEATURES = ("contrast", "center_surround", "color_distribution")
_NOT_SCORES = ("image", "object", "label", "observers", "area", "x", "y", "fixations", *_LIU_FEATURES)


def _tally_unfitted(tally: Tally, evidence: Evidence, fixations: Fixations, stop: float) -> None:
    """Select a batch's fixations by pixel saliency, by proto-objects and by every ranking of objects."""
    points = fixations.points
    tally.add("saliency", fixations, selection_intervals(evidence.saliency, points, stop))
    (by_proto,) = object_intervals(evidence.proto_scores[None], evidence.proto_regions, points, stop)
    tally.add("proto_objects", fixations, by_proto)
    by_model = object_intervals(torch.stack(list(evidence.scores.values())), evidence.regions, points, stop)
    for model, intervals in zip(evidence.scores, by_model, strict=True):
        tally.add(model, fixations, intervals)


def _tally_human(tally: Tally, baselines: Baselines, stop: float) -> None:
    """Select each observer's fixations by those of the others."""
    maps = BaselineMaps(baselines)

    def select(batch: ImageBatch) -> list[tuple[Fixations, Tensor]]:
        predictions = maps.predict_viewings(batch, maps.human(batch))
        return [(own.fixations, sampled_intervals(samples, values, stop)) for own, samples, values in predictions]

    for selected in baselines.workspace.map(select, maps.batches(baselines.with_human, "human")):
        for fixations, intervals in selected:
            tally.add("human", fixations, intervals)


def _tally_fitted(
    tally: Tally, models: dict[str, Overlay | Combined], baselines: Baselines, batches: list[list[int]], stop: float
) -> None:
    """Select the fixations by the maps that were fitted without their images."""

    def select(positions: list[int]) -> tuple[Fixations, list[Tensor]]:
        fixations = baselines.fixations.of_images(positions)
        size = baselines.dataset.stimuli[positions[0]].size
        maps = (model.maps(positions, size) for model in models.values())
        return fixations, [selection_intervals(own, fixations.points, stop) for own in maps]

    for fixations, by_model in baselines.workspace.map(select, batches):
        for name, intervals in zip(models, by_model, strict=True):
            tally.add(name, fixations, intervals)


def _list_objects(
    dataset: Dataset, evidence: Evidence, fixations: Fixations, observer_counts: np.ndarray
) -> pd.DataFrame:
    """A batch's rows of `objects.csv`, indexed by their images' positions."""
    regions = evidence.regions
    image, position = np.nonzero(np.arange(regions.shape[1]) < np.array(regions.counts)[:, None])
    names = np.array([dataset.stimuli[i].name for i in evidence.positions], object)
    columns = {
        "image": names[image],
        "object": position + 1,
        "label": np.array([outline.label for outlines in evidence.outlines for outline in outlines], object),
        "observers": observer_counts[evidence.positions][image],
    }
    padded = {
        "area": regions.areas,
        "x": regions.centroids[..., 0],
        "y": regions.centroids[..., 1],
        "fixations": regions.count_points(fixations.points, fixations.mask),
        **evidence.scores,
        **dict(zip(_LIU_FEATURES, evidence.features.unbind(-1), strict=True)),
    }
    for name, values in padded.items():
        columns[name] = values.cpu().numpy()[image, position]
    return pd.DataFrame(columns, np.array(evidence.positions)[image])


def _draw_scenes(dataset: Dataset, evidence: Evidence) -> Iterator[Figure]:
    """The batch's share of a few scenes from all over the data set."""
    spacing = math.ceil(len(dataset.stimuli) / _SCENES_SHOWN)
    for i, image in enumerate(evidence.positions):
        if image % spacing != 0:
            continue
        regions = Regions([[outline.shape for outline in evidence.outlines[i]]], evidence.regions.size)
        unpadded = slice(regions.shape[1])
        yield draw_scene(
            name=dataset.stimuli[image].name,
            image=evidence.images[i],
            fixations=dataset.scored[dataset.scored.image == image],
            regions=regions,
            scores={model: scores[i, unpadded] for model, scores in evidence.scores.items()},
            features=evidence.features[i, unpadded],
            saliency=evidence.saliency[i],
        )


def _rank_correlations(objects: pd.DataFrame) -> pd.DataFrame:
    """Spearman's correlation between rankings within each image, averaged over images."""
    models = [name for name in objects if name not in _NOT_SCORES]
    by_image = objects[objects.area > 0].groupby("image")[[*models, "fixations"]].corr("spearman", min_periods=3)
    return by_image.groupby(level=1, sort=False).mean()


def _compare_models(aucs: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The content of `tests.csv`, from each rule's AUCs by observer and model."""
    rows = []
    for rule in ("paper", "common_stop"):
        rows += [row | {"family": rule, "metric": "auc"} for row in pairwise_anovas(aucs[rule])]
    return tabulate(rows)


def _outline_notices(dataset: Dataset) -> list[str]:
    if not dataset.outlines:
        return ["This data has no outlines, so proto-objects stand in for objects in every object model."]
    if bare := len(dataset.stimuli) - len(dataset.outlines):
        return [f"{bare} of the images have no outlines. Object models score chance on them."]
    return []


def _results(report: Report, tally: Tally, objects: pd.DataFrame, scenes: list[Figure], stop: float) -> Results:
    """The tables, and `report` filled from them."""
    aucs = {rule: tally.by_observer(rule) for rule in RULES}
    tests = _compare_models(aucs)
    curves = tally.curves()
    correlations = _rank_correlations(objects)
    describe_objects(report, aucs, tests, curves, correlations, scenes, stop)
    by_rule = pd.concat({rule: table.stack() for rule, table in aucs.items()}, names=["rule", "observer", "model"])
    tables = {
        "scores": tally.scores(),
        "tests": tests,
        "objects": objects,
        "auc_by_rule": by_rule.reset_index(name="auc"),
        "roc": curves.reset_index(),
        "rank_correlations": correlations.reset_index(names="model"),
    }
    return Results(
        lambda: report, tables, headline=Headline("converted_mean", "auc", aucs["paper"].converted_mean.mean())
    )


@torch.no_grad()
def study_objects(
    dataset: Dataset,
    model: Model | None = None,
    workspace: Workspace | None = None,
    seed: int = 0,
    stop: float = 0.5,
    folds: int = 10,
    deep: DeepSaliency | bool = False,
) -> Results:
    """Rank objects and pixels by every model, and compare the models' ROC curves.

    Args:
        model: whose map the converted models pool; `Torralba()` by default.
        stop: the share of the image at which selection ends.
        folds: of images, for what is fitted. `combined` uses at most five.
        deep: give `combined` the deep model's map too.
    """
    require(0 < stop <= 1, "stop in 0–1", stop)
    dataset.require_fixations(images=2)
    workspace = workspace or Workspace()
    model = model or Torralba()
    if deep is True:
        deep = DeepSaliency()
    baselines = Baselines(dataset, workspace, require_count("folds", folds, 2), seed)
    pooled = HeldOutMaps(model, dataset, workspace, baselines.folds, seed)
    held_out = HeldOutDeep(deep, dataset, workspace, seed, needs_tokens=True) if deep else None
    overlay = Overlay(baselines.folds)
    combined = Combined(baselines.folds, held_out, workspace, seed)
    tally = Tally(dataset, workspace.device)

    batches: list[list[int]] = []
    listed: list[pd.DataFrame] = []
    scenes: list[Figure] = []
    for evidence in gather_evidence(dataset, model, pooled, workspace, seed):
        fixations = baselines.fixations.of_images(evidence.positions)
        _tally_unfitted(tally, evidence, fixations, stop)
        overlay.add(evidence, fixations)
        combined.add(evidence, baselines.fixations.unit_points[fixations.rows], fixations.mask)
        batches.append(evidence.positions)
        listed.append(_list_objects(dataset, evidence, fixations, baselines.fixations.observer_counts))
        scenes += _draw_scenes(dataset, evidence)

    _tally_human(tally, baselines, stop)
    overlay.fit()
    combined.fit()
    _tally_fitted(tally, {"object_overlay": overlay, "combined": combined}, baselines, batches, stop)
    del combined, baselines  # On large data, the tables need their memory.

    report = Report.about("Objects against pixels", dataset)
    report.notices += pooled.notices
    if held_out:
        report.notices += held_out.notice()
    report.notices += _outline_notices(dataset)
    report.notes.append(
        f"The converted models pool {model_name(model)}. The overlay's factors, by fold, were {overlay.factors}."
    )
    objects = pd.concat(listed).sort_index(kind="stable", ignore_index=True)
    return _results(report, tally, objects, scenes, stop)
