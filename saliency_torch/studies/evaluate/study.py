"""How well does a model predict fixations, beside a centre bias and the other observers?"""

import numpy as np
import pandas as pd
import torch
from PIL import Image

from saliency_torch.checks import require, require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.metrics import HIGHER_IS_BETTER
from saliency_torch.report import charts, pictures
from saliency_torch.report.intervals import interval_chart
from saliency_torch.report.page import Figure, Report, Table, gallery, say_p
from saliency_torch.runtime.threads import in_threads
from saliency_torch.runtime.workspace import Model, Workspace, model_name
from saliency_torch.stats.paired import t_test, tabulate
from saliency_torch.studies.results import Headline, Results, trial_scores
from saliency_torch.studies.scoring.baseline_scores import BASELINES, score_baselines
from saliency_torch.studies.scoring.baselines import Baselines
from saliency_torch.studies.scoring.held_out import HeldOutMaps
from saliency_torch.studies.scoring.model_scores import FIXATION_METRICS, MAP_METRICS, Negatives, Scores, score_model

_SHOWN = 4


def _score_table(dataset: Dataset, models: dict[str, Scores]) -> pd.DataFrame:
    """The content of `scores.csv`: the trials' rows, and then the images'."""
    values = {
        (model, metric): column
        for model, scores in models.items()
        for metric, column in zip(FIXATION_METRICS, scores.by_fixation.T, strict=True)
    }
    tables = [trial_scores(dataset, dataset.scored, values)]

    names = [stimulus.name for stimulus in dataset.stimuli]
    images = pd.DataFrame({"observer": "all", "image": names, "fixations": np.bincount(dataset.scored.image)})
    for model, scores in models.items():
        for metric, column in zip(MAP_METRICS, scores.by_image.T, strict=True):
            table = images.assign(model=model, metric=metric, value=column)
            tables.append(table[~np.isnan(column)])
    return pd.concat(tables, ignore_index=True)


def _image_means(dataset: Dataset, models: dict[str, Scores]) -> dict[str, pd.DataFrame]:
    """For each metric, the score of each image (rows) under each model that has any (columns)."""
    columns: dict[str, dict[str, pd.Series]] = {metric: {} for metric in HIGHER_IS_BETTER}
    for model, scores in models.items():
        by_fixation = pd.DataFrame(scores.by_fixation, columns=FIXATION_METRICS, dtype=float)
        by_image = by_fixation.groupby(dataset.scored.image.to_numpy()).mean()
        by_image[list(MAP_METRICS)] = scores.by_image.astype(float)
        for metric, values in by_image.dropna(axis=1, how="all").items():
            columns[metric][model] = values
    return {metric: pd.DataFrame(table) for metric, table in columns.items()}


def _best_and_worst(dataset: Dataset, maps: HeldOutMaps, metric: str, values: np.ndarray) -> list[Figure]:
    order = np.argsort(-values if HIGHER_IS_BETTER[metric] else values).tolist()
    count = min(_SHOWN, len(order) // 2)
    rows = dataset.slices(dataset.scored)

    def draw(shown: tuple[int, torch.Tensor]) -> tuple[str, Image.Image]:
        image, map_ = shown
        stimulus = dataset.stimuli[image]
        picture = pictures.thumbnail(stimulus, map_)
        pictures.draw_fixations(picture, stimulus, dataset.scored[rows[image]])
        return f"{stimulus.name}: {metric.upper()} {values[image]:.2f}", picture

    best, worst = order[:count], order[::-1][:count]
    drawn = list(in_threads(draw, ((image, maps.batch([image])) for image in best + worst)))
    caption = "The map, from dark to yellow, and fixations as dots."
    return [gallery("Best images", caption, drawn[:count]), gallery("Worst images", caption, drawn[count:])]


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
def evaluate_maps(baselines: Baselines, maps: HeldOutMaps, name: str, metric: str) -> Results:
    """The scores, tests and report of `evaluate`, for maps that are held out by the baselines' folds."""
    dataset = baselines.dataset
    negatives = Negatives(baselines)
    models = {name: score_model(baselines, maps, negatives), **score_baselines(baselines, negatives)}

    by_image = _image_means(dataset, models)
    means = pd.DataFrame({each: table.mean() for each, table in by_image.items()}).rename_axis("model")
    tests = tabulate([
        t_test(table[name], table[baseline]) | {"family": "model against baselines", "metric": each}
        for each, table in by_image.items()
        for baseline in table.columns[1:]
    ])  # fmt: skip

    report = Report.about(f"How well {name} predicts fixations", dataset)
    report.notices += maps.notices
    report.findings = _findings(name, means, tests, len(dataset.stimuli))
    panels = {charts.METRIC_LABELS[each]: table for each, table in by_image.items()}
    report.figures.append(interval_chart("Scores", "Means over images, with 95% intervals.", panels))
    report.figures += _best_and_worst(dataset, maps, metric, by_image[metric][name].to_numpy())
    caption = (
        "The mean over images of each image's mean over fixations. Lower is better only for kl. For cc, sim and kl, "
        "human predicts one half of the observers from the other, and so has a noisier target than the rest."
    )
    report.tables.append(Table("Scores", caption, means.reset_index()))
    report.add_tests(tests, "Paired over images.")
    tables = {"scores": _score_table(dataset, models), "tests": tests}
    return Results(lambda: report, tables, headline=Headline(name, metric, means[metric][name]))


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
    workspace = workspace or Workspace()
    name = str(name or model_name(model))
    if name in BASELINES:
        name = f"{name}_model"

    baselines = Baselines(dataset, workspace, require_count("folds", folds, 2), seed)
    maps = HeldOutMaps(model, dataset, workspace, baselines.folds, seed, refit)
    return evaluate_maps(baselines, maps, name, metric)
