"""How few images does it take to learn where one person looks next?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import nn

from saliency_torch.checks import require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.models.grid import GRID_CELLS
from saliency_torch.report.page import Report
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.stats.paired import tabulate, wilcoxon
from saliency_torch.studies.personalize.features import Stage, choose_layers
from saliency_torch.studies.personalize.population import CALIBRATIONS, FOLDS, Adapted, Population
from saliency_torch.studies.personalize.report import Recognition, describe_personal
from saliency_torch.studies.personalize.scores import recognition_rates, score_models
from saliency_torch.studies.results import Headline, Results, file_name, means_by
from saliency_torch.studies.scoring.saccade_batches import SACCADE_COLUMNS

MIN_SACCADES = 10


def _profile(observer: str, terms: list[str], fit: Adapted) -> pd.DataFrame:
    columns = {
        "weight": fit.posterior.mean,
        "sd": fit.posterior.covariance.diagonal().sqrt(),
        "generic": fit.prior.mean,
    }
    return pd.DataFrame({"observer": observer, "term": terms} | {name: x.numpy() for name, x in columns.items()})


def _compare(means: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """`tests.csv`, from each metric's means by observer and model."""
    pairs = [(f"personal_{n}", "generic") for n in (*CALIBRATIONS, "all")]
    pairs += [("personal_10", "swapped_10"), ("generic", "geometry_only")]
    rows = [
        wilcoxon(table[a], table[b], "greater") | {"family": metric, "metric": metric}
        for metric, table in means.items()
        for a, b in pairs
    ]
    return tabulate(rows)


@torch.no_grad()
def personalize(
    dataset: Dataset,
    workspace: Workspace | None = None,
    seed: int = 0,
    features: str | Sequence[nn.Module] = "auto",
    repeats: int = 5,
    cells: int = GRID_CELLS,
) -> Results:
    """Treat each observer in turn as new: learn the population from the others, and adapt to them.

    Everything is fitted on three quarters of the images, and scored on the rest. With more than 16
    observers, they are left out of the population in 16 folds.

    Args:
        features: `deep`, `classical`, `auto` (deep if installed), or any layers.
        repeats: random draws of the calibration images, whose scores are averaged.
        cells: of the grid, along the longer side.
    """
    require_count("repeats", repeats)
    require_count("cells", cells, 4)
    dataset.require_fixations(images=4)
    workspace = workspace or Workspace()
    is_test = dataset.folds(4, seed) == 0
    saccades = dataset.saccades[SACCADE_COLUMNS]
    on_test_image = is_test[saccades.image]
    people = np.flatnonzero(np.bincount(saccades.observer_index[~on_test_image]) >= MIN_SACCADES).tolist()
    included = saccades.observer_index.isin(people)
    training, test = saccades[included & ~on_test_image], saccades[included & on_test_image]
    if len(people) < 2 or test.empty:
        raise ValueError(
            f"Personal models need two observers with {MIN_SACCADES} training saccades each, and some test saccades."
        )

    stage = Stage(choose_layers(features), dataset, training, is_test, cells, workspace, seed)
    population = Population(training, stage, workspace, seed)
    fits = population.adapt(repeats)
    reliability = pd.DataFrame({"term": stage.names, "reliability": population.reliability()})
    profiles = pd.concat([_profile(dataset.observers[who], stage.names, fit) for who, fit in fits.items()])
    models = {f"personal_{file_name(dataset, who)}": stage.model(fit.posterior) for who, fit in fits.items()}
    models["population"] = stage.model(population.belief)
    del population  # It holds every training saccade's alternatives.

    scores, gains = score_models(dataset, test, stage, fits, workspace, seed)
    means = {metric: means_by(scores, "observer", metric) for metric in ("ig", "nss")}
    tests = _compare(means)
    recognition = Recognition(recognition_rates(test, gains, seed), line_up=gains.shape[1])

    report = Report.about("Personal models from a few images", dataset)
    report.notices += stage.notices
    counts = training.groupby("observer_index").image.nunique()
    if counts.min() < max(CALIBRATIONS):
        report.notices.append(
            f"Some observers have only {counts.min()} training images. Larger calibrations use all that there are."
        )
    if left_out := [name for who, name in enumerate(dataset.observers) if who not in fits]:
        report.notices.append(f"Left out, with fewer than {MIN_SACCADES} training saccades: {', '.join(left_out)}.")
    if len(people) > FOLDS:
        report.notes.append(
            f"The observers were dealt into {FOLDS} folds. A fold's generic model and prior come from the rest."
        )
    describe_personal(report, means, tests, profiles, reliability, recognition, int(counts.median()))
    tables = {"scores": scores, "tests": tests, "profiles": profiles, "reliability": reliability}
    return Results(lambda: report, tables, models, Headline("personal_10", "ig", means["ig"].personal_10.mean()))
