"""Do these people look at pictures differently, and in what? (Ye, Sugano and Sato, 2013)"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from saliency_torch.checks import require, require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.models.grid import GRID_CELLS
from saliency_torch.models.ring_fits import ExactFit, Fit
from saliency_torch.models.ring_sums import RingSums
from saliency_torch.models.rings import RingModel, default_features, ring_edges
from saliency_torch.report.page import Report
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.stats.multivariate import Manova, TooFewRows, group_difference, manova
from saliency_torch.stats.paired import Row, tabulate, wilcoxon
from saliency_torch.studies.observers.fit import Features, Key, Plan, generic_rows, solve_all, sum_saccades, trials_of
from saliency_torch.studies.observers.report import describe_observers
from saliency_torch.studies.results import Headline, Results, file_name, means_by, trial_scores
from saliency_torch.studies.scoring.held_out import unseen_layer

MIN_SACCADES = 20
"""Training saccades that an observer needs for a personal model."""

MIN_SUBSET_SACCADES = 5

_SCORED = ("personal", "generic", "undivided", "rings_only", "swapped")
_FACE_CONDITIONS = ("personal", "no_face", "no_face_images")


def _plan_models(
    training: pd.DataFrame, people: list[int], features: Features, share: float, seed: int
) -> Iterator[Plan]:
    """Figures 4 and 6, the face conditions of section 3.1, and section 3.2 with its controls."""
    rows, observers = training.index.to_numpy(), training.observer_index.to_numpy()
    trials = trials_of(training)
    on_face_image = features.has_face[training.image]
    can_leave_out_faces = features.has_face.any() and (features.kinds != "face").any()
    yield Plan(rows, {("pooled",): "divided", ("pooled_undivided",): "undivided"})
    for who in people:
        is_own = observers == who
        own = np.flatnonzero(is_own)
        if len(rows) - len(own) >= MIN_SACCADES:
            own, generic = generic_rows(is_own, trials, share, np.random.default_rng([seed, who]))
            yield Plan(rows[generic], {("generic", who): "divided"})
        variants = {"personal": "divided", "undivided": "undivided", "rings_only": "rings_only"}
        if can_leave_out_faces:
            variants["no_face"] = "no_face"
        yield Plan(rows[own], {(name, who): variant for name, variant in variants.items()})
        faceless = own[~on_face_image[own]]
        if can_leave_out_faces and len(faceless) >= MIN_SACCADES:
            yield Plan(rows[faceless], {("no_face_images", who): "no_face"})


def _plan_subsets(dataset: Dataset, subsets: int, seed: int) -> tuple[list[Plan], list[int]]:
    """Section 3.3: a personal model on each subset of all the images, for those who have enough in each."""
    rows = dataset.saccades
    cells = rows.groupby([rows.observer_index, dataset.folds(subsets, seed)[rows.image]]).indices
    people = [
        who
        for who in range(len(dataset.observers))
        if all(len(cells.get((who, subset), ())) >= MIN_SUBSET_SACCADES for subset in range(subsets))
    ]
    plans = [
        Plan(cells[who, subset], {("subset", who, subset): "divided"}) for who in people for subset in range(subsets)
    ]
    return plans, people


def _score(
    dataset: Dataset, test: pd.DataFrame, sums: RingSums, weights: dict[Key, Tensor], people: list[int]
) -> pd.DataFrame:
    """NSS on the test images. `swapped` is the mean over the other observers' personal models."""
    values = {name: np.full(len(test), np.nan) for name in (*_SCORED, *_FACE_CONDITIONS)}
    for who, own in test.groupby("observer_index").indices.items():
        if ("personal", who) not in weights:
            continue
        names = [name for name in values if (name, who) in weights]
        others = [weights["personal", other] for other in people if other != who]
        models = torch.stack([*(weights[name, who] for name in names), *others]).to(sums.device)
        nss = sums.nss(torch.tensor(test.index[own].to_numpy(), device=sums.device), models).cpu().numpy()
        for name, column in zip(names, nss.T, strict=False):
            values[name][own] = column
        if others:
            values["swapped"][own] = nss[:, len(names) :].mean(1)
    return trial_scores(dataset, test, {(name, "nss"): value for name, value in values.items()})


def _weight_table(dataset: Dataset, arrays: dict[Key, np.ndarray], edges: Tensor, names: list[str]) -> pd.DataFrame:
    """`weights.csv`, from each model's `(rings, features)`."""
    bounds = np.r_[0, edges.numpy(), np.inf]
    rows = []
    for (model, *who), array in arrays.items():
        if model in ("subset", "rings_only"):
            continue
        observer = dataset.observers[who[0]] if who else "all"
        for (ring, feature), weight in np.ndenumerate(array):
            rows.append((model, observer, ring + 1, bounds[ring], bounds[ring + 1], names[feature], weight))
    return pd.DataFrame(rows, columns=["model", "observer", "ring", "from_px", "to_px", "feature", "weight"])


def _compare(nss: pd.DataFrame) -> list[Row]:
    comparisons = [
        ("personal against generic", "generic", "greater"),
        ("face feature", "no_face", "two-sided"),
        *(("controls", control, "greater") for control in ("undivided", "rings_only", "swapped")),
    ]
    return [
        wilcoxon(nss.personal, nss[other], side) | {"family": family, "metric": "nss"}
        for family, other, side in comparisons
        if other in nss
    ]


def _by_kind(weights: np.ndarray, features: Features) -> dict[str, np.ndarray]:
    """`(..., rings, features)` as flat vectors: all weights, then each kind's."""
    kinds = list(dict.fromkeys(features.kinds))
    chosen = {"all": features.kinds != ""} | {kind: features.kinds == kind for kind in kinds if len(kinds) > 1}
    return {kind: weights[..., mask].reshape(*weights.shape[:-2], -1) for kind, mask in chosen.items()}


def _test_weights(
    vectors: dict[str, np.ndarray], alpha: float, seed: int, skipped: list[str]
) -> tuple[dict[str, Manova], list[Row]]:
    results, rows = {}, []
    for kind, values in vectors.items():
        if not np.ptp(values, axis=(0, 1)).any():
            skipped.append(f"The MANOVA of {kind} weights needs weights that vary, and these are always zero.")
            continue
        try:
            results[kind] = result = manova(values, alpha, seed)
        except TooFewRows as error:
            skipped.append(f"The MANOVA of {kind} weights needs more observers or subsets: {error}.")
            continue
        rows.append({
            "family": "MANOVA" if kind == "all" else "MANOVA by kind", "test": "MANOVA (Wilks' lambda, permutation p)",
            "comparison": f"observers' weights: {kind}", "n": len(values), "statistic": result.lambdas[0],
            "p": result.p_permutation, "effect_size": 1 - result.lambdas[0] ** (1 / len(result.lambdas)),
            "effect_type": "partial eta²", "d": result.dimension, "d_chi2": result.dimension_chi2,
            "p_chi2": result.p[0],
            "note": f"{result.variables} of {values.shape[2]} weights; the rest were always zero or redundant."
            if result.variables < values.shape[2] else f"{result.variables} weights.",
        })  # fmt: skip
    return results, rows


def _test_groups(vectors: dict[str, np.ndarray], labels: np.ndarray, seed: int, skipped: list[str]) -> list[Row]:
    names, counts = np.unique(labels, return_counts=True)
    if (counts >= 2).sum() < 2:
        skipped.append("The comparison of groups needs two groups of two or more observers.")
        return []
    return [
        dict(zip(("statistic", "p", "effect_size"), group_difference(values, labels, seed), strict=True))
        | {"family": "groups" if kind == "all" else "groups by kind", "test": "pseudo-F, permuting observers"}
        | {"comparison": f"groups' weights: {kind}", "n": len(labels), "effect_type": "R²", "note": " vs ".join(names)}
        for kind, values in vectors.items()
    ]


@torch.no_grad()
def study_observers(
    dataset: Dataset,
    fit: Fit | None = None,
    workspace: Workspace | None = None,
    seed: int = 0,
    features: Sequence[nn.Module] | None = None,
    rings: int = 6,
    subsets: int = 10,
    generic_share: float = 0.2,
    alpha: float = 0.05,
    cells: int = GRID_CELLS,
) -> Results:
    """Fit personal and generic ring models on three quarters of the images, and test how observers differ.

    Args:
        fit: `ExactFit()` (the default), `SampledFit()` or `SVMFit()`.
        features: any layers; by default the paper's ten features.
        rings: around the current fixation, each with equally many training saccades.
        subsets: of the images, for the MANOVA.
        generic_share: of the other observers' trials that train a generic model.
        alpha: the level for d and for the report's verdicts.
        cells: of the grid, along the longer side.
    """
    for name, count, least in (("rings", rings, 1), ("subsets", subsets, 2), ("cells", cells, 4)):
        require_count(name, count, least)
    require(0 < alpha < 1 and 0 < generic_share <= 1, "alpha and generic_share in 0–1", (alpha, generic_share))
    dataset.require_fixations(images=1)
    fit, workspace = fit or ExactFit(), workspace or Workspace()
    saccades, folds = dataset.saccades[["image", "observer_index", "trial_index", "length"]], dataset.folds(4, seed)
    test_images = (folds == 0) & (folds.max() > 0)
    is_test, given = test_images[saccades.image], features or default_features()
    layers, notices = zip(*(unseen_layer(layer, dataset, test_images, workspace, seed) for layer in given), strict=True)
    training, test, skipped = saccades[~is_test], saccades[is_test], []
    if len(training) < MIN_SACCADES:
        raise ValueError(
            f"The observer study needs {MIN_SACCADES} saccades on its training images, and has {len(training)}."
        )
    people = np.flatnonzero(np.bincount(training.observer_index) >= MIN_SACCADES).tolist()
    if left_out := [name for who, name in enumerate(dataset.observers) if who not in people]:
        skipped.append(
            f"A personal model needs {MIN_SACCADES} training saccades, which these lack: {', '.join(left_out)}."
        )

    edges = ring_edges(torch.tensor(training.length.to_numpy()), rings).float()
    sums, described = sum_saccades(dataset, layers, edges, fit, cells, workspace, seed)
    subset_plans, complete = _plan_subsets(dataset, subsets, seed)
    plans = itertools.chain(_plan_models(training, people, described, generic_share, seed), subset_plans)
    weights = solve_all(sums, described, fit, plans)
    arrays = {key: flat.view(rings, -1)[:, :-1].numpy() for key, flat in weights.items()}

    scores = _score(dataset, test, sums, weights, people)
    nss = means_by(scores, "observer", "nss")
    rows = _compare(nss) if "personal" in nss else []
    if "generic" not in nss or len(nss) < 3:
        skipped.append(
            "Testing personal against generic models needs three observers with saccades on training and test images."
        )
    if not any(key[0] == "no_face_images" for key in weights):
        skipped.append("The three face conditions need the face feature, and images both with and without faces.")
    manovas: dict[str, Manova] = {}
    if len(complete) < 2:
        skipped.append(
            f"The MANOVA and dendrograms need two observers with {MIN_SUBSET_SACCADES} saccades in each "
            f"of {subsets} subsets of the images."
        )
    else:
        by_subset = np.array([[arrays["subset", who, subset] for subset in range(subsets)] for who in complete])
        manovas, more = _test_weights(_by_kind(by_subset, described), alpha, seed, skipped)
        rows += more
    if dataset.groups and people:
        labels = np.array([dataset.groups[dataset.observers[who]] for who in people])
        rows += _test_groups(
            _by_kind(np.array([arrays["personal", who] for who in people]), described), labels, seed, skipped
        )

    table = _weight_table(dataset, arrays, edges, described.names)
    tests, report = tabulate(rows), Report.about("How observers differ", dataset)
    report.notices += [notice for said in notices for notice in said]
    describe_observers(report, nss, tests, table, manovas, [dataset.observers[who] for who in complete], alpha, skipped)
    report.notes.append(
        f"{training.image.nunique()} images trained the models, and {test.image.nunique()} others tested them."
    )
    models = {"pooled": RingModel(layers, edges, torch.from_numpy(arrays[("pooled",)]), cells)}
    for who in people:
        models[f"personal_{file_name(dataset, who)}"] = RingModel(
            layers, edges, torch.from_numpy(arrays["personal", who]), cells
        )
    tables = {"scores": scores[scores.model.isin(_SCORED)], "tests": tests, "weights": table}
    tables["face_scores"] = scores[scores.model.isin(_FACE_CONDITIONS)]
    return Results(
        lambda: report, tables, models, Headline("personal", "nss", nss.personal.mean()) if "personal" in nss else None
    )
