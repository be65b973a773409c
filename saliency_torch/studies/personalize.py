"""How few images does it take to learn where one person looks next?"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from saliency_torch.data.dataset import Dataset
from saliency_torch.data.workspace import Workspace
from saliency_torch.layers.base import require_count
from saliency_torch.metrics.inputs import standardise
from saliency_torch.models.center import fit_center
from saliency_torch.models.gaze import GazeModel, make_scene
from saliency_torch.models.gaze_fit import Belief, Choices, population_spread
from saliency_torch.models.gaze_terms import Scene, term_names
from saliency_torch.models.grid import GRID_CELLS, cell_of
from saliency_torch.models.rings import ring_edges
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import size_of
from saliency_torch.report.page import Report
from saliency_torch.report.personalize import describe_personal
from saliency_torch.stats.paired import tabulate, wilcoxon
from saliency_torch.studies.gaze_features import choose_layers, fit_projection, raw_features
from saliency_torch.studies.results import Headline, Results, column_of, file_name, means_by, points_of, trial_scores

CALIBRATIONS = (1, 5, 10, 50)
MIN_SACCADES = 10
_LENGTH_BINS = 8
_ROUGH_IMAGES = 24


class _Observer:
    """One observer's training saccades."""

    def __init__(self, choices: Choices, images: np.ndarray) -> None:
        self.choices, self._images, self.seen = choices, images, np.unique(images)

    def on(self, images: np.ndarray) -> list[Choices]:
        return [self.choices.take(torch.from_numpy(np.isin(self._images, images)))]

    def draw(self, count: int, rng: np.random.Generator) -> list[Choices]:
        return self.on(rng.permutation(self.seen)[:count])


def _length_knots(lengths: Tensor) -> Tensor:
    """Equally many saccades between knots, with one more at each end for the extremes."""
    inner = ring_edges(lengths, _LENGTH_BINS).clamp(min=1)
    knots = torch.cat([inner[:1] / 3, inner, inner[-1:] * 1.5, inner[-1:] * 3]).log()
    least_steps = 0.05 * torch.arange(len(knots))
    return ((knots - least_steps).cummax(0).values + least_steps).exp().float()


def _collect(
    dataset: Dataset, rows: pd.DataFrame, scenes: list[Scene], knots: Tensor, rough: Tensor, seed: int
) -> Choices:
    starts, ends = points_of(rows, knots.device, ("from_x", "from_y")), points_of(rows, knots.device)
    generator = torch.Generator().manual_seed(seed)
    some = ((scene, own) for scene, own in zip(scenes, dataset.slices(rows), strict=True) if own.stop > own.start)
    return Choices.concatenate([scene.choices(starts[own], ends[own], knots, rough, generator) for scene, own in some])


def _geometry_only(parts: list[Choices], terms: int, start: Tensor) -> Tensor:
    """The fit of the leading `terms`, which do not look at the image."""
    reduced = [Choices(part.features[..., :terms], part.offsets) for part in parts]
    return nn.functional.pad(
        Belief.vague(torch.zeros_like(start[:terms])).update(reduced, start[:terms]).mean, (0, len(start) - terms)
    )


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


def _reliability(observers: dict[int, _Observer], pooled: Tensor, rng: np.random.Generator) -> np.ndarray:
    """For each weight, the Spearman–Brown correlation over observers between fits to two halves of the images."""
    images = rng.permutation(np.unique(np.concatenate([observer.seen for observer in observers.values()])))
    fits = [[Belief.vague(pooled).update(o.on(images[half::2])).mean for o in observers.values()] for half in (0, 1)]
    (a, scale_a), (b, scale_b) = (standardise(torch.stack(half).T) for half in fits)
    r = ((a * b).mean(1) * (scale_a * scale_b)[:, 0]).cpu().numpy()
    return 2 * r / (1 + np.abs(r))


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
    workspace, rng = workspace or Workspace(), np.random.default_rng(seed)
    saccades, is_test, device = dataset.saccades, dataset.folds(4, seed) == 0, workspace.device
    people = np.flatnonzero(np.bincount(saccades.who[~is_test[saccades.image]]) >= MIN_SACCADES).tolist()
    training, test = (saccades[saccades.who.isin(people) & (is_test[saccades.image] == side)] for side in (False, True))
    if len(people) < 2 or test.empty:
        raise ValueError(
            f"Personal models need two observers with {MIN_SACCADES} training saccades each, and some test saccades."
        )
    require_count("repeats", repeats)

    raw = raw_features(choose_layers(features), dataset, is_test, require_count("cells", cells, 4), workspace, seed)
    fixated, ends = [], points_of(training, device)
    for image, own in enumerate(dataset.slices(training)):
        if own.stop > own.start:
            planes = raw.of(image)
            fixated.append(planes.flatten(1).T[cell_of(ends[own], size_of(planes), dataset.stimuli[image].size)])
    projection, feature_names = fit_projection(raw, torch.cat(fixated))
    seen = dataset.scored[~is_test[dataset.scored.image]]
    center = fit_center(points_of(seen, device, ("u", "v")), column_of(seen, "image", device))
    knots = _length_knots(torch.tensor(training.length.to_numpy())).to(device)
    scenes = [make_scene(raw.of(i), s.size, s.zoom, center, projection) for i, s in enumerate(dataset.stimuli)]
    names = term_names(feature_names, knots)

    # Alternatives are most telling when they are drawn from a good model, so a rough one comes first.
    vague = Belief.vague(torch.zeros(len(names), device=device))
    few = training[training.image.isin(rng.permutation(training.image.unique())[:_ROUGH_IMAGES])]
    rough = vague.update([_collect(dataset, few, scenes, knots, vague.mean, seed)]).mean
    observers = {
        who: _Observer(_collect(dataset, rows, scenes, knots, rough, seed + who + 1), rows.image.to_numpy())
        for who, rows in workspace.track(training.groupby("who"), len(people), "saccades", "observer")
    }
    everyone, terms = ([observer.choices for observer in observers.values()], len(names) - len(feature_names) - 1)
    pooled = vague.update(everyone, rough).mean
    geometry = _geometry_only(everyone, terms, pooled)
    alone = {who: vague.update([observer.choices], pooled) for who, observer in observers.items()}

    fits: dict[int, dict[str, list[Tensor]]] = {}
    profiles, posteriors = [], {}
    for who, own in workspace.track(observers.items(), len(people), "adapting", "observer"):
        others = [other for other in people if other != who]
        parts = [observers[other].choices for other in others]
        prior = Belief(vague.update(parts, pooled).mean, population_spread([alone[other] for other in others]))
        posteriors[who] = posterior = prior.update([own.choices])
        fits[who] = {
            "geometry_only": [_geometry_only(parts, terms, geometry)],
            "generic": [prior.mean],
            **{f"personal_{n}": [prior.update(own.draw(n, rng)).mean for _ in range(repeats)] for n in CALIBRATIONS},
            "personal_all": [posterior.mean],
            "swapped_10": [
                prior.update(observers[other].draw(10, rng)).mean for other in rng.permutation(others)[:repeats]
            ],
        }
        columns = {"weight": posterior.mean, "sd": posterior.covariance.diagonal().sqrt(), "generic": prior.mean}
        profiles.append(
            pd.DataFrame(
                {"observer": dataset.observers[who], "term": names} | {k: v.cpu().numpy() for k, v in columns.items()}
            )
        )

    personal = [posterior.mean for posterior in posteriors.values()]
    stacked = {
        who: torch.stack([*(w for group in models.values() for w in group), *personal]) for who, models in fits.items()
    }
    sizes = {name: len(group) for name, group in fits[people[0]].items()}
    *by_model, by_person = _score(dataset, test, scenes, knots, stacked).split([*sizes.values(), len(people)], 1)
    values = {
        (name, metric): x[..., i].mean(1).numpy()
        for name, x in zip(sizes, by_model, strict=True)
        for i, metric in enumerate(("ig", "nss"))
    }
    scores = trial_scores(dataset, test, values)
    means = {metric: means_by(scores, "observer", metric) for metric in ("ig", "nss")}
    pairs = [
        ("generic", "geometry_only"),
        *((name, "generic") for name in sizes if name.startswith("personal")),
        ("personal_10", "swapped_10"),
    ]
    tests = tabulate(
        [
            wilcoxon(table[a], table[b], "greater") | {"family": metric, "metric": metric}
            for metric, table in means.items()
            for a, b in pairs
        ]
    )
    reliability = pd.DataFrame(
        {"term": names, "reliability": _reliability(observers, pooled, rng) if len(people) > 2 else np.nan}
    )
    recognition = _recognition(test, by_person[..., 0].numpy(), people, rng)

    report, profile = (
        Report.about("Personal models from a few images", dataset),
        pd.concat(profiles, ignore_index=True),
    )
    report.notices += raw.notices
    counts = [len(observer.seen) for observer in observers.values()]
    if min(counts) < max(CALIBRATIONS):
        report.notices.append(
            f"Some observers have only {min(counts)} training images. Larger calibrations use all that there are."
        )
    if left_out := [name for who, name in enumerate(dataset.observers) if who not in people]:
        report.notices.append(f"Left out, with fewer than {MIN_SACCADES} training saccades: {', '.join(left_out)}.")
    describe_personal(report, means, tests, profile, reliability, recognition, int(np.median(counts)))
    beliefs = {"population": Belief(pooled, population_spread(list(alone.values())))}
    beliefs |= {f"personal_{file_name(dataset, who)}": posterior for who, posterior in posteriors.items()}
    models = {
        name: GazeModel(raw.layers, projection, center, knots, *belief, cells) for name, belief in beliefs.items()
    }
    tables = {"scores": scores, "tests": tests, "profiles": profile, "reliability": reliability}
    return Results(report, tables, models, Headline("personal_10", "ig", means["ig"].personal_10.mean()))
