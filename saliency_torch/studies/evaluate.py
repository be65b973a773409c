"""How well does a model predict fixations, beside a centre bias and the other observers?"""

import numpy as np
import pandas as pd
import torch

from saliency_torch.data.dataset import Dataset
from saliency_torch.layers.base import require, require_count
from saliency_torch.metrics import HIGHER_IS_BETTER
from saliency_torch.models.calibration import Calibration, Example
from saliency_torch.report import charts, pictures
from saliency_torch.report.page import Report, Table, gallery, say_p
from saliency_torch.runtime.workspace import Model, Workspace, model_name
from saliency_torch.stats.paired import t_test, tabulate
from saliency_torch.studies.baselines import FIXATION_METRICS, MAP_METRICS, Baselines
from saliency_torch.studies.held_out import HeldOutMaps
from saliency_torch.studies.results import Headline, Results, means_by, trial_scores

_MOST_CALIBRATION_IMAGES = 300
_SHOWN = 4


def _calibrate(baselines: Baselines, maps: HeldOutMaps) -> list[Calibration]:
    """For each fold, the way from a map to a density that suits the other folds."""
    examples = [Example.of(map_, viewing.points) for viewing, map_ in zip(baselines.viewings(), maps(), strict=True)]
    calibrations = []
    for fold, center in enumerate(baselines.centers):
        others = np.flatnonzero(baselines.folds != fold)
        some = others[:: -(-len(others) // _MOST_CALIBRATION_IMAGES)]
        calibrations.append(Calibration.fit([examples[image] for image in some], center))
    return calibrations


def _score(dataset: Dataset, baselines: Baselines, maps: HeldOutMaps, name: str) -> pd.DataFrame:
    calibrations, own = [] if maps.refitted else _calibrate(baselines, maps), []
    for viewing, map_ in zip(baselines.viewings(), maps(), strict=True):
        density = calibrations[viewing.fold].density(map_, viewing.center) if calibrations else map_
        own.append(baselines.score(viewing, map_, density))
    by_fixation, by_image = zip(*own, strict=True)
    models = {name: (torch.cat(by_fixation).cpu().numpy(), torch.stack(by_image).cpu().numpy()), **baselines.scores()}
    values = {(model, metric): x[0][:, i] for model, x in models.items() for i, metric in enumerate(FIXATION_METRICS)}
    images = {"image": [s.name for s in dataset.stimuli], "fixations": np.bincount(dataset.scored.image)}
    map_level = (
        pd.DataFrame({"model": model, "observer": "all", "metric": metric, "value": x[1][:, i], **images}).dropna()
        for model, x in models.items()
        for i, metric in enumerate(MAP_METRICS)
    )
    return pd.concat([trial_scores(dataset, dataset.scored, values), *map_level], ignore_index=True)


def _findings(name: str, means: pd.DataFrame, tests: pd.DataFrame, images: int) -> list[str]:
    own, center = means.loc[name], means.loc["center"]
    p = tests.set_index(["comparison", "metric"]).p_corrected[f"{name} vs center", "nss"]
    verdict = "about as well as" if not p < 0.05 else "better than" if own.nss > center.nss else "worse than"
    findings = [
        f"On {images} images, {name} predicts fixations {verdict} a centre bias alone: NSS {own.nss:.2f} against "
        f"{center.nss:.2f} ({say_p(p)}), and AUC {own.auc:.3f} against {center.auc:.3f}.",
        f"As a density, it gains {own.ig:.2f} bits a fixation over the centre bias.",
    ]
    if "human" not in means.index:
        return [*findings, "There is no human baseline, which needs two or more observers of an image."]
    human = means.loc["human"]
    share = f" The model's gain is {own.ig / human.ig:.0%} of theirs." if human.ig > 0.05 and own.ig > 0 else ""
    return [
        *findings,
        f"The other observers reach NSS {human.nss:.2f}, AUC {human.auc:.3f} and {human.ig:.2f} bits.{share}",
    ]


@torch.no_grad()
def evaluate(
    dataset: Dataset,
    model: Model,
    workspace: Workspace | None = None,
    seed: int = 0,
    folds: int = 5,
    metric: str = "nss",
    name: str | None = None,
    refit: bool = False,
) -> Results:
    """Score a model with all seven metrics, beside `center` and `human`.

    Args:
        folds: of images. Whatever is fitted for one fold sees only the others.
        metric: gives the headline score and picks the best and worst images.
        name: the model's name in the results.
        refit: train the deep model's readout anew for every fold.
    """
    require(metric in HIGHER_IS_BETTER, f"a metric among {list(HIGHER_IS_BETTER)}", metric)
    dataset.require_fixations(images=2)
    workspace, name = workspace or Workspace(), str(name or model_name(model))
    name += "_model" * (name in ("center", "human"))
    baselines = Baselines(dataset, workspace, require_count("folds", folds, 2), seed)
    maps = HeldOutMaps(model, dataset, workspace, baselines.folds, seed, refit)
    scores = _score(dataset, baselines, maps, name)

    by_image = {each: means_by(scores, "image", each) for each in HIGHER_IS_BETTER}
    means = pd.DataFrame({each: table.mean() for each, table in by_image.items()}).rename_axis("model")
    tests = tabulate([
        t_test(table[name], table[baseline]) | {"family": "model against baselines", "metric": each}
        for each, table in by_image.items()
        for baseline in table.columns[1:]
    ])  # fmt: skip

    report = Report.about(f"How well {name} predicts fixations", dataset)
    report.notices += maps.notices
    report.findings = _findings(name, means, tests, len(dataset.stimuli))
    panels = [charts.intervals(table, charts.METRIC_LABELS[each]) for each, table in by_image.items()]
    report.figures.append(charts.chart("Scores", "Means over images, with 95% intervals.", panels, (3.1, 1.4), 3))
    values = by_image[metric][name].to_numpy()
    order = np.argsort(-values if HIGHER_IS_BETTER[metric] else values).tolist()
    shown, rows = min(_SHOWN, len(order) // 2), dataset.slices(dataset.scored)
    for title, some in (("Best", order[:shown]), ("Worst", order[: -shown - 1 : -1])):
        drawn = []
        for image, map_ in zip(some, maps(some), strict=True):
            stimulus = dataset.stimuli[image]
            picture = pictures.draw_fixations(pictures.thumbnail(stimulus, map_), stimulus, dataset.scored[rows[image]])
            drawn.append((f"{stimulus.name}: {metric.upper()} {values[image]:.2f}", picture))
        report.figures.append(gallery(f"{title} images", "The map, from dark to yellow, and fixations as dots.", drawn))
    caption = (
        "The mean over images of each image's mean over fixations. Lower is better only for kl. For cc, sim and kl, "
        "human predicts one half of the observers from the other, and so has a noisier target than the rest."
    )
    report.tables.append(Table("Scores", caption, means.reset_index()))
    report.add_tests(tests, "Paired over images.")
    return Results(report, {"scores": scores, "tests": tests}, headline=Headline(name, metric, means[metric][name]))
