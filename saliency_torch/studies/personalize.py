"""How few images does it take to learn where one person looks next?"""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from saliency_torch.data.dataset import Dataset
from saliency_torch.layers.base import require_count
from saliency_torch.metrics.inputs import standardise
from saliency_torch.models.gaze_terms import Scene
from saliency_torch.models.grid import GRID_CELLS, cell_of
from saliency_torch.ops.precision import matmul
from saliency_torch.report.page import Report
from saliency_torch.report.personalize import describe_personal
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.stats.paired import tabulate, wilcoxon
from saliency_torch.studies.gaze_features import Stage, choose_layers
from saliency_torch.studies.gaze_population import CALIBRATIONS, Adapted, Population
from saliency_torch.studies.results import Headline, Results, file_name, means_by, points_of, trial_scores

MIN_SACCADES = 10


def _score(
    dataset: Dataset, test: pd.DataFrame, scenes: list[Scene], knots: Tensor, weights: dict[int, Tensor]
) -> Tensor:
    """Gain and NSS `(saccades, models, 2)` over the whole grid, by each saccade's observer's `(models, weights)`."""
    starts, ends = points_of(test, knots.device, ("from_x", "from_y")), points_of(test, knots.device)
    scores = starts.new_empty(len(test), len(next(iter(weights.values()))), 2)
    for (image, who), positions in test.groupby(["image", "who"]).indices.items():
        scene = scenes[image]
        for rows in (positions[piece] for piece in scene.pieces(len(positions))):
            density = matmul(weights[who].float().expand(len(rows), -1, -1), scene.design(starts[rows], knots)).softmax(
                2
            )
            landing = cell_of(ends[rows], scene.grid, scene.size)
            hit = density[torch.arange(len(rows)), :, landing]
            scale = standardise(density.flatten(0, 1))[1].view_as(hit)
            center = scene.terms[landing, :1].exp() / len(scene.terms)
            scores[rows] = torch.stack(
                [(hit.clamp(min=1e-30) / center).log2(), (hit - 1 / len(scene.terms)) * scale], -1
            )
    return scores.cpu()


def _recognition(test: pd.DataFrame, gains: np.ndarray, people: list[int], rng: np.random.Generator) -> pd.Series:
    """How often a few test images' saccades are likeliest under their own observer's model."""
    by_trial, hits = (
        pd.DataFrame(gains).groupby([test.who.to_numpy(), test.image.to_numpy()]).sum(),
        defaultdict(list),
    )
    for who, trials in by_trial.groupby(level=0):
        for count in (count for count in (1, 2, 5, 10, 20, 50) if count <= len(trials)):
            shuffled = rng.permutation(trials.to_numpy())[: len(trials) // count * count]
            hits[count].append((shuffled.reshape(-1, count, len(people)).sum(1).argmax(1) == people.index(who)).mean())
    return pd.Series({count: np.mean(shares) for count, shares in hits.items()})


def _score_models(
    dataset: Dataset, test: pd.DataFrame, stage: Stage, fits: dict[int, Adapted]
) -> tuple[pd.DataFrame, np.ndarray]:
    """`scores.csv`, and each test saccade's gain under every observer's full model."""
    everyone = [fit.posterior.mean for fit in fits.values()]
    stacked = {who: torch.stack([*itertools.chain(*fit.weights.values()), *everyone]) for who, fit in fits.items()}
    draws = {name: len(group) for name, group in next(iter(fits.values())).weights.items()}
    *by_model, by_person = _score(dataset, test, stage.scenes, stage.knots, stacked).split(
        [*draws.values(), len(fits)], 1
    )
    values = {
        (name, metric): scores[..., i].mean(1).numpy()
        for name, scores in zip(draws, by_model, strict=True)
        for i, metric in enumerate(("ig", "nss"))
    }
    return trial_scores(dataset, test, values), by_person[..., 0].numpy()


def _profile(observer: str, terms: list[str], fit: Adapted) -> pd.DataFrame:
    columns = {
        "weight": fit.posterior.mean,
        "sd": fit.posterior.covariance.diagonal().sqrt(),
        "generic": fit.prior.mean,
    }
    return pd.DataFrame({"observer": observer, "term": terms} | {name: x.cpu().numpy() for name, x in columns.items()})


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

    Everything is fitted on three quarters of the images, and scored on the rest.

    Args:
        features: `deep`, `classical`, `auto` (deep if installed), or any layers.
        repeats: random draws of the calibration images, whose scores are averaged.
        cells: of the grid, along the longer side.
    """
    dataset.require_fixations(images=4)
    workspace, saccades, is_test = workspace or Workspace(), dataset.saccades, dataset.folds(4, seed) == 0
    people = np.flatnonzero(np.bincount(saccades.who[~is_test[saccades.image]]) >= MIN_SACCADES).tolist()
    training, test = (saccades[saccades.who.isin(people) & (is_test[saccades.image] == side)] for side in (False, True))
    if len(people) < 2 or test.empty:
        raise ValueError(
            f"Personal models need two observers with {MIN_SACCADES} training saccades each, and some test saccades."
        )
    require_count("repeats", repeats)

    stage = Stage(
        choose_layers(features), dataset, training, is_test, require_count("cells", cells, 4), workspace, seed
    )
    population = Population(dataset, training, stage, seed)
    fits = {who: population.adapt(who, repeats) for who in workspace.track(people, len(people), "adapting", "observer")}

    scores, gains = _score_models(dataset, test, stage, fits)
    means = {metric: means_by(scores, "observer", metric) for metric in ("ig", "nss")}
    pairs = [(f"personal_{n}", "generic") for n in (*CALIBRATIONS, "all")]
    pairs += [("personal_10", "swapped_10"), ("generic", "geometry_only")]
    rows = [
        wilcoxon(table[a], table[b], "greater") | {"family": metric, "metric": metric}
        for metric, table in means.items()
        for a, b in pairs
    ]
    tests, recognition = tabulate(rows), _recognition(test, gains, people, np.random.default_rng(seed))
    reliability = pd.DataFrame({"term": stage.names, "reliability": population.reliability()})
    profiles = pd.concat([_profile(dataset.observers[who], stage.names, fit) for who, fit in fits.items()])

    report, counts = Report.about("Personal models from a few images", dataset), training.groupby("who").image.nunique()
    report.notices += stage.notices
    if counts.min() < max(CALIBRATIONS):
        report.notices.append(
            f"Some observers have only {counts.min()} training images. Larger calibrations use all that there are."
        )
    if left_out := [name for who, name in enumerate(dataset.observers) if who not in people]:
        report.notices.append(f"Left out, with fewer than {MIN_SACCADES} training saccades: {', '.join(left_out)}.")
    describe_personal(report, means, tests, profiles, reliability, recognition, int(counts.median()))
    models = {f"personal_{file_name(dataset, who)}": stage.model(fit.posterior) for who, fit in fits.items()}
    models["population"] = stage.model(population.belief)
    tables = {"scores": scores, "tests": tests, "profiles": profiles, "reliability": reliability}
    return Results(report, tables, models, Headline("personal_10", "ig", means["ig"].personal_10.mean()))
