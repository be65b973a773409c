"""The region study. Each design gives its table of tests, in which lme4's Wald p stands beside the study's own."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.special
from torch import Tensor

from saliency_torch import GBVS
from saliency_torch.data import Dataset, load_clarke, load_files, load_osie
from saliency_torch.stats.paired import TestResult
from saliency_torch.studies.regions.by import By
from saliency_torch.studies.regions.effects import Effect, run_tests
from saliency_torch.studies.regions.fit import DWELL, FIXATED, LATENCY, fit_outcome
from saliency_torch.studies.regions.layout import Layout, lay_out, measure_regions
from saliency_torch.studies.regions.looking import assign_fixations, tabulate_looking
from saliency_torch.studies.regions.terms import SALIENCY, make_terms
from saliency_torch.studies.scoring.held_out import HeldOutMaps

from .design import Design, real_data, workspace

Tests = dict[Effect, TestResult]

OBSERVERS = 14
IMAGES = 16
REGIONS = 6

SLOPE_DEVIATION = 0.5
"""Of saliency's effect on the log odds, between observers and between images. On log dwell time it is half that."""


def analyse(rows: pd.DataFrame, by: By | None, outcomes: Sequence[str]) -> Tests:
    """The tests of the changes with `by`, or without it those of saliency."""
    terms = make_terms(rows, by)
    tests = run_tests({outcome: fit_outcome(rows, terms, outcome) for outcome in outcomes}, terms, by)
    if by is None:
        return {effect: test for effect, test in tests.items() if effect.slope == SALIENCY}
    return {effect: test for effect, test in tests.items() if effect.changes}


def _two_levels(is_second: np.ndarray) -> By:
    return By("group", pd.Series(np.where(is_second, "b", "a")), ["a", "b"])


def simulate_rows(rng: np.random.Generator, slopes: np.ndarray | float, kept: np.ndarray | float = 1) -> pd.DataFrame:
    """Rows as `tabulate_looking` gives them, in which saliency's effect varies between observers and images.

    Args:
        slopes: the mean effect of saliency, for each trial: the observers' trials on one image after another.
        kept: each trial's chance not to be lost.
    """
    image, observer, region = np.indices((IMAGES, OBSERVERS, REGIONS)).reshape(3, -1)
    trial = image * OBSERVERS + observer
    log_area, eccentricity, own_saliency, typical, appeal = rng.normal(size=(5, IMAGES, REGIONS))[:, image, region]
    saliency = 0.8 * own_saliency - 0.6 * eccentricity
    observer_intercept, observer_slope = rng.normal(size=(2, OBSERVERS))[:, observer]
    image_intercept, image_slope = rng.normal(size=(2, IMAGES))[:, image]

    trial_count = IMAGES * OBSERVERS
    slope = np.broadcast_to(slopes, trial_count)[trial] + SLOPE_DEVIATION * (observer_slope + image_slope)
    intercept = 0.5 * observer_intercept + 0.3 * image_intercept + 0.6 * appeal
    log_odds = intercept + slope * saliency + 0.7 * log_area - 0.4 * eccentricity
    rows = pd.DataFrame({"observer": observer, "image": image, "picture": image, "region": region}).assign(
        trial_index=trial,
        area=np.exp(8 + log_area),
        free_area=np.exp(8 + log_area),
        eccentricity=eccentricity + 5,
        saliency=saliency,
        typical_saliency=0.2 * typical - eccentricity,
        fixated=(rng.random(len(trial)) < scipy.special.expit(log_odds)).astype(int),
        dwell=np.exp(5.5 + 0.5 * log_odds + rng.normal(0, 0.6, len(trial))),
    )
    is_kept = rng.random(trial_count) < kept
    return rows[is_kept[trial]].reset_index(drop=True)


def varying_slopes(seed: int, effect: float = 0, outcomes: Sequence[str] = (FIXATED, DWELL)) -> Tests:
    rng = np.random.default_rng(seed)
    return analyse(simulate_rows(rng, effect, kept=0.8), None, outcomes)


def unequal_groups(seed: int, effect: float = 0, outcomes: Sequence[str] = (FIXATED, DWELL)) -> Tests:
    """Five observers, who lose 60% of their trials, against nine."""
    rng = np.random.default_rng(seed)
    is_second = np.tile(np.arange(OBSERVERS) < 5, IMAGES)
    rows = simulate_rows(rng, 0.5 + effect * is_second, kept=np.where(is_second, 0.4, 1))
    return analyse(rows, _two_levels(is_second), outcomes)


def groups_with_own_images(seed: int) -> Tests:
    rng = np.random.default_rng(seed)
    image, observer = np.indices((IMAGES, OBSERVERS)).reshape(2, -1)
    rows = simulate_rows(rng, 0.5, kept=image % 2 == observer % 2)
    return analyse(rows, _two_levels(observer % 2 == 1), [DWELL])


def continuous_score(seed: int) -> Tests:
    rng = np.random.default_rng(seed)
    scores = np.tile(rng.normal(size=OBSERVERS), IMAGES)
    return analyse(simulate_rows(rng, 0.5), By("score", pd.Series(scores), []), [DWELL])


def counterbalanced_task(seed: int, effect: float = 0) -> Tests:
    """What the task does to saliency's effect varies between observers and between images."""
    rng = np.random.default_rng(seed)
    image, observer = np.indices((IMAGES, OBSERVERS)).reshape(2, -1)
    is_second = image % 2 != observer % 2
    change = effect + rng.normal(0, 0.4, OBSERVERS)[observer] + rng.normal(0, 0.4, IMAGES)[image]
    return analyse(simulate_rows(rng, 0.5 + change * (is_second - 0.5)), _two_levels(is_second), [FIXATED])


class RealData(NamedTuple):
    """What does not change with the seed."""

    dataset: Dataset
    layouts: dict[int, Layout]
    fixations: pd.DataFrame
    maps: list[Tensor]
    rows: pd.DataFrame


@functools.cache
def _real(name: str) -> RealData:
    folder = real_data() / name
    grid = None
    if name == "clarke":
        dataset = load_clarke(folder)
    elif name == "osie":
        names = [f"{number}.jpg" for number in range(1301, 1401)]
        dataset = load_osie(folder, select=f"image in {names}")
        grid = (8, 6)
    else:
        tables = {"trials": folder / "trials.csv", "outlines": folder / "regions.csv"}
        dataset = load_files(folder / "images", folder / "fixations.csv", **tables)

    layouts = lay_out(dataset, grid, workspace())
    fixations = assign_fixations(dataset, layouts)
    held = HeldOutMaps(GBVS(), dataset, workspace(), dataset.folds(2, 0), 0)
    maps = [held.batch([image]) for image in range(len(dataset.stimuli))]
    rows = tabulate_looking(dataset, measure_regions(layouts, maps.__getitem__, workspace()), fixations)
    return RealData(dataset, layouts, fixations, maps, rows)


def _some(rng: np.random.Generator, rows: pd.DataFrame, images: int, observers: int) -> pd.DataFrame:
    """The rows of a random part of the images and of the observers."""
    has_image = rows.image.isin(rng.choice(rows.image.unique(), images, replace=False))
    has_observer = rows.observer.isin(rng.choice(rows.observer.unique(), observers, replace=False))
    return rows[has_image & has_observer].reset_index(drop=True)


def maps_of_other_images(seed: int, source: str, image_count: int) -> Tests:
    """The maps keep their bias to the centre, and say nothing else about the images."""
    rng = np.random.default_rng(seed)
    real = _real(source)
    fixations = _some(rng, real.fixations, image_count, observers=6)
    images = fixations.image.unique()
    others = rng.permutation(np.setdiff1d(list(real.layouts), images))
    maps = {image: real.maps[other] for image, other in zip(images, others, strict=False)}
    regions = measure_regions({image: real.layouts[image] for image in images}, maps.__getitem__, workspace())
    return analyse(tabulate_looking(real.dataset, regions, fixations), None, [FIXATED])


def own_maps(seed: int) -> Tests:
    rows = _some(np.random.default_rng(seed), _real("clarke").rows, images=10, observers=6)
    return analyse(rows, None, [FIXATED])


def random_groups(seed: int, unit: str, outcome: str) -> Tests:
    """A third of Clarke's observers, or images, against the rest."""
    rng = np.random.default_rng(seed)
    real = _real("clarke")
    rows = _some(rng, real.rows, images=9, observers=9)
    chosen = rng.permutation(rows[unit].unique())[::3]
    by = _two_levels(real.dataset.table("trials")[unit].isin(chosen).to_numpy())
    return analyse(rows, by, [outcome])


def shuffled_tasks(seed: int) -> Tests:
    """Two of the tasks on the charts, shuffled among the trials of each chart."""
    rng = np.random.default_rng(seed)
    real = _real("taskvis")
    trials = real.dataset.table("trials")
    tasks = trials.groupby("image").task.transform(lambda own: rng.permutation(own.to_numpy()))
    rows = _some(rng, real.rows, images=8, observers=20)
    rows = rows[(tasks != "filter").to_numpy()[rows.trial_index]]
    return analyse(rows, _two_levels((tasks == "find_extremum").to_numpy()), [FIXATED])


def p_values(tests: Tests, column: str = "p") -> dict[str, float]:
    """Saliency's p for each outcome, and the least corrected p of all the tests.

    Args:
        column: `p`, or `paper_p` for the Wald test.
    """
    rows = pd.DataFrame([test.row() for test in tests.values()]).reindex(columns=[column, f"{column}_corrected"])
    values = {}
    for effect, p in zip(tests, rows[column], strict=True):
        if effect.slope == SALIENCY:
            values[f"{effect.outcome}: saliency{' × by' if effect.changes else ''}"] = p
    if len(tests) > 1:
        values["any, corrected"] = rows[f"{column}_corrected"].min()
    return values


def _design(
    name: str, tests: Callable[..., Tests], planted: bool = False, real: bool = False, **options: object
) -> Design:
    return Design(name, lambda seed: p_values(tests(seed, **options)), planted, real)


DESIGNS = [
    _design("saliency's effect varies about 0", varying_slopes),
    _design("unequal groups, one with lost trials", unequal_groups),
    _design("each group saw its own half of the images", groups_with_own_images),
    _design("a continuous score of the observers", continuous_score),
    _design("a counterbalanced task whose effect varies about 0", counterbalanced_task),
    _design("Clarke with the maps of other images", maps_of_other_images, real=True, source="clarke", image_count=20),
    _design("OSIE's grid with the maps of other images", maps_of_other_images, real=True, source="osie", image_count=8),
    _design("Clarke with random groups of observers", random_groups, real=True, unit="observer", outcome=LATENCY),
    _design("Clarke with random groups of images", random_groups, real=True, unit="image", outcome=FIXATED),
    _design("charts with shuffled tasks", shuffled_tasks, real=True),
    _design("saliency doubles the odds", varying_slopes, planted=True, effect=np.log(2), outcomes=[FIXATED]),
    _design("a task doubles saliency's odds ratio", counterbalanced_task, planted=True, effect=np.log(2)),
    _design("Clarke with its own maps", own_maps, planted=True, real=True),
]
