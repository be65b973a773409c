"""Which objects will be looked at, and do objects predict fixations better than pixels? (Dziemianko et al., 2013)"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from saliency_torch import metrics
from saliency_torch.data.dataset import Dataset
from saliency_torch.layers import DeepSaliency, Torralba
from saliency_torch.layers.base import require, require_count
from saliency_torch.layers.readout import Readout
from saliency_torch.models.training import train_readout
from saliency_torch.objects import object_overlay
from saliency_torch.objects.selection import area_under_curve, selected_fixations, selection_intervals
from saliency_torch.ops.resample import resize, size_of
from saliency_torch.report.objects import PIXEL_MODELS, describe_objects, draw_scene
from saliency_torch.report.page import Report
from saliency_torch.runtime.workspace import Model, Workspace, model_name
from saliency_torch.stats.anova import pairwise_anovas
from saliency_torch.stats.paired import tabulate
from saliency_torch.studies.baselines import Baselines, Viewing
from saliency_torch.studies.held_out import HeldOutDeep, HeldOutMaps
from saliency_torch.studies.object_evidence import Evidence, gather_evidence, log_ratio
from saliency_torch.studies.results import Headline, Results, means_by, trial_scores

OVERLAY_FACTORS = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 1.0)
_SHOWN = 3


def _list_objects(name: str, viewing: Viewing, evidence: Evidence) -> pd.DataFrame:
    regions = evidence.regions
    columns = {
        "area": regions.areas,
        **dict(zip(("x", "y"), regions.centroids.unbind(-1), strict=True)),
        "fixations": regions.count_points(viewing.points[None]),
        **evidence.scores,
        **dict(zip(("contrast", "center_surround", "color_distribution"), evidence.features.unbind(-1), strict=True)),
    }
    labels, count = [outline.label for outline in evidence.outlines], len(evidence.outlines)
    head = {
        "image": name,
        "object": np.arange(1, count + 1),
        "label": labels,
        "observers": len(viewing.observers.unique()),
    }
    return pd.DataFrame(head | {key: values[0, :count].cpu().numpy() for key, values in columns.items()})


def _overlay_factors(baselines: Baselines, boxes: list[Tensor]) -> list[float]:
    """For each fold, the width that gives the other folds' fixations the highest AUC."""
    totals = np.zeros((len(boxes), len(OVERLAY_FACTORS)))
    for viewing, own in zip(baselines.viewings(), boxes, strict=True):
        for i, factor in enumerate(OVERLAY_FACTORS):
            totals[viewing.image, i] = metrics.auc(
                object_overlay(own, viewing.size, factor), viewing.points[None]
            ).item() * len(viewing.points)
    return [OVERLAY_FACTORS[totals[baselines.folds != fold].sum(0).argmax()] for fold in range(len(baselines.centers))]


def _combined(
    baselines: Baselines, planes: list[Tensor], deep: HeldOutDeep | None, seed: int
) -> Iterator[tuple[int, Tensor]]:
    """Each image's log-density from a small network that was trained on the other folds."""
    points = [baselines.unit_points[viewing.rows] for viewing in baselines.viewings()]
    # Pairs of folds go together, which halves the training.
    folds = baselines.folds % 5
    for fold in baselines.workspace.track(range(folds.max() + 1), folds.max() + 1, "combined", "fold"):
        inputs = planes
        if deep:
            model = deep.without(folds == fold)
            densities = (model.readout(deep.tokens(image)[None])[0].exp() for image in range(len(planes)))
            inputs = [
                torch.cat([x, log_ratio(resize(d, size_of(x), "linear"), 0.01)])
                for x, d in zip(planes, densities, strict=True)
            ]
        readout = Readout(len(inputs[0]), hidden=16, blocks=1, upsample=1, seed=seed).to(planes[0].device)
        training = np.flatnonzero(folds != fold).tolist()
        train_readout(
            readout,
            inputs.__getitem__,
            points,
            training,
            seed,
            epochs=8,
            learning_rate=0.01,
            weight_decay=0.01,
            dropout=0,
        )
        for image in np.flatnonzero(folds == fold).tolist():
            yield image, readout(inputs[image][None])


def _human(baselines: Baselines, viewing: Viewing, stop: float) -> Tensor:
    intervals = torch.full((len(viewing.points), 2, 2), torch.nan, dtype=torch.float64, device=viewing.points.device)
    for maps, rows, mask in baselines.human_maps(viewing):
        intervals[rows[mask]] = selection_intervals(maps, viewing.points[rows], stop)[mask]
    return intervals


def _rank_correlations(objects: pd.DataFrame, models: list[str]) -> pd.DataFrame:
    """Spearman's correlation between rankings within each image, averaged over images."""
    by_image = objects.groupby("image")[[*models, "fixations"]].corr("spearman", min_periods=3)
    return by_image.groupby(level=1, sort=False).mean()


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
    workspace, model = workspace or Workspace(), model or Torralba()
    baselines = Baselines(dataset, workspace, require_count("folds", folds, 2), seed)
    count, report = len(dataset.stimuli), Report.about("Objects against pixels", dataset)
    pooled = HeldOutMaps(model, dataset, workspace, baselines.folds, seed)
    is_torralba = repr(model) == repr(Torralba())
    intervals: dict[str, dict[int, Tensor]] = defaultdict(dict)

    def select(name: str, viewing: Viewing, map_: Tensor) -> None:
        intervals[name][viewing.image] = selection_intervals(map_, viewing.points[None], stop)[0]

    boxes, planes, tables, drawn = [], [], [], []
    stream = gather_evidence(dataset, None if is_torralba else pooled(), workspace, seed)
    for viewing, stimulus, evidence in zip(baselines.viewings(), dataset.stimuli, stream, strict=True):
        for name, map_ in evidence.maps.items():
            select(name, viewing, map_)
        for name, scores in evidence.scores.items():
            select(name, viewing, evidence.regions.paint(scores))
        intervals["human"][viewing.image] = _human(baselines, viewing, stop)
        boxes.append(evidence.regions.boxes)
        planes.append(evidence.planes)
        tables.append(_list_objects(stimulus.name, viewing, evidence))
        if viewing.image % -(-count // _SHOWN) == 0:
            parts = evidence.regions, evidence.scores, evidence.features, evidence.maps["saliency"]
            drawn.append(draw_scene(stimulus, dataset.scored[viewing.rows], *parts))
    factors = _overlay_factors(baselines, boxes)
    for viewing, own in zip(baselines.viewings(), boxes, strict=True):
        select("object_overlay", viewing, object_overlay(own, viewing.size, factors[viewing.fold]))
    held_out = HeldOutDeep(DeepSaliency() if deep is True else deep, dataset, workspace, seed) if deep else None
    for image, log_density in _combined(baselines, planes, held_out, seed):
        select("combined", baselines.viewing(image), resize(log_density, dataset.stimuli[image].size))

    joined = {name: torch.cat([by_image[i] for i in range(count)]).cpu() for name, by_image in intervals.items()}
    rules = {
        "paper": {name: both[:, int(name not in PIXEL_MODELS)] for name, both in joined.items()},
        "common_stop": {name: both[:, 1] for name, both in joined.items()},
        "no_stop": {name: both[:, 0] for name, both in joined.items()},
    }
    scores_by_rule = {
        rule: trial_scores(
            dataset, dataset.scored, {(name, "auc"): area_under_curve(x).numpy() for name, x in models.items()}
        )
        for rule, models in rules.items()
    }
    aucs = {rule: means_by(table, "observer", "auc") for rule, table in scores_by_rule.items()}
    tests = tabulate([
        row | {"family": rule, "metric": "auc"}
        for rule in ("paper", "common_stop")
        for row in pairwise_anovas(aucs[rule])
    ])  # fmt: skip
    shares = torch.linspace(0, 1, 101, dtype=torch.float64)
    curves = pd.DataFrame(
        {
            name: (selected_fixations(x, shares) / x[:, 0].isfinite().sum()).numpy()
            for name, x in rules["paper"].items()
            if name in aucs["paper"]
        },
        pd.Index(shares.numpy(), name="share_of_image"),
    )
    objects = pd.concat(tables, ignore_index=True)
    correlations = _rank_correlations(objects[objects.area > 0], list(evidence.scores))

    report.notices += pooled.notices + (held_out.notice() if held_out else [])
    if not dataset.outlines:
        report.notices.append("This data has no outlines, so proto-objects stand in for objects in every object model.")
    elif bare := count - len(dataset.outlines):
        report.notices.append(f"{bare} of the images have no outlines. Object models score chance on them.")
    report.notes.append(
        f"The converted models pool {model_name(model)}. The overlay's factors, by fold, were {factors}."
    )
    describe_objects(report, aucs, tests, curves, correlations, drawn, stop)
    by_rule = pd.concat(
        {rule: table.stack().rename("auc") for rule, table in aucs.items()}, names=["rule", "observer", "model"]
    )
    files = {
        "scores": scores_by_rule["paper"],
        "tests": tests,
        "objects": objects,
        "auc_by_rule": by_rule.reset_index(),
    }
    files |= {"roc": curves.reset_index(), "rank_correlations": correlations.reset_index(names="model")}
    return Results(report, files, headline=Headline("converted_mean", "auc", aucs["paper"].converted_mean.mean()))
