"""The observer study. Each p is the least corrected p of a part of its report."""

import functools
from collections.abc import Callable

import numpy as np
import pandas as pd
import torch

from saliency_torch.data import Dataset
from saliency_torch.models.grid import cell_of
from saliency_torch.runtime.images import Stimulus
from saliency_torch.studies.observers import study_observers
from saliency_torch.studies.observers.differences import compare_groups, compare_observers
from saliency_torch.studies.observers.measures import HABITS, Landings, measure_trials
from saliency_torch.studies.observers.verdicts import Verdicts
from saliency_torch.studies.results import points_of

from . import gaze
from .design import Design, workspace

_IMAGES = 40

_KINDS = {"colour": slice(0, 3), "intensity": slice(3, 6), "orientation": slice(6, 9), "face": slice(9, 10)}


@functools.cache
def _osie_features() -> torch.Tensor:
    return gaze.features_of(gaze.osie().stimuli)


def landings_in(dataset: Dataset, stimuli: tuple[Stimulus, ...], features: torch.Tensor) -> Landings:
    """As the study reads them, but from features that were computed once, and with equal weights for salience."""
    saccades = dataset.saccades
    images = pd.Index([stimulus.name for stimulus in stimuli]).get_indexer(dataset.table("stimuli").image)
    cells = cell_of(points_of(saccades, features.device), features.shape[-2:], stimuli[0].size)
    values = features.flatten(2)[torch.from_numpy(images[saccades.image]), :, cells].numpy()
    return Landings(values.sum(1), {kind: values[:, channels].mean(1) for kind, channels in _KINDS.items()})


def verdicts_on(dataset: Dataset, landings: Landings, seed: int) -> Verdicts:
    """The study's tests of observers and groups. No model is fitted, so they are corrected for fewer tests."""
    measures = measure_trials(dataset, landings, seed)
    return Verdicts.correcting(
        {}, compare_observers(dataset, measures, seed).tests, compare_groups(dataset, measures).tests
    )


def _tests(make: Callable[[np.random.Generator], Dataset], change: gaze.Change, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    dataset = change(make(rng), rng)
    if dataset.simulated:
        landings = landings_in(dataset, gaze.simulation().stimuli, gaze.simulation().features)
    else:
        landings = landings_in(dataset, gaze.osie().stimuli, _osie_features())
    return verdicts_on(dataset, landings, seed).table({}, alpha=0.05)


def _least_p(tests: pd.DataFrame) -> dict[str, float]:
    """Of the observers' and of the groups' tests, each corrected alone, and of the two corrected together."""
    of_groups = tests.family == "group pairs"
    of_observers = tests.family.isin(["MANOVA by kind", "observers' habits"])
    return {
        "observers differ": tests.p[of_observers].min() * of_observers.sum(),
        "groups differ": tests.p[of_groups].min() * of_groups.sum(),
        "any finding": tests.p_corrected[of_observers | of_groups].min(),
    }


def _simulated(planted: str = "") -> Callable[[np.random.Generator], Dataset]:
    return lambda rng: gaze.simulation().draw(rng, _IMAGES, planted)


def _identical(name: str, change: gaze.Change, real: bool = False) -> Design:
    make = functools.partial(gaze.shuffled_osie, images=_IMAGES) if real else _simulated()
    source = "OSIE, ids permuted in each image" if real else "identical observers"
    return Design(f"{source}, {name}", lambda seed: _least_p(_tests(make, change, seed)), real=real)


def _random_groups(name: str, change: gaze.Change) -> Design:
    """OSIE's observers do differ, but groups of them that were drawn at random do not."""
    make = functools.partial(gaze.shuffled_osie, images=_IMAGES, within_images=False)

    def p_values(seed: int) -> dict[str, float]:
        return {"groups differ": _least_p(_tests(make, change, seed))["groups differ"]}

    return Design(f"OSIE, random groups, {name}", p_values, real=True)


def _habit(name: str, tests_of: Callable[[int], pd.DataFrame], measure: str, real: bool = False) -> list[Design]:
    """A planted habit must be found, and never be taken for a preference. The two designs share their runs."""
    tests_of = functools.cache(tests_of)

    def preferences(seed: int) -> dict[str, float]:
        tests = tests_of(seed)
        return _least_p(tests[~tests.metric.isin(HABITS)])

    def habit(seed: int) -> dict[str, float]:
        return _found(tests_of(seed), measure)

    return [Design(f"{name}: any preference", preferences, real=real), Design(name, habit, planted=True, real=real)]


def _found(tests: pd.DataFrame, measure: str) -> dict[str, float]:
    p = tests[tests.metric == measure].groupby("family").p_corrected.min()
    of_observers = p["observers' habits" if measure in HABITS else "MANOVA by kind"]
    return {f"observers differ in {measure}": of_observers, f"groups differ in {measure}": p["group pairs"]}


def _planted(planted: str, change: gaze.Change = gaze.unchanged) -> Callable[[int], pd.DataFrame]:
    return functools.partial(_tests, _simulated(planted), change)


def _favourite(planted: str, measure: str) -> Design:
    tests_of = _planted(planted, gaze.half_lose_trials)
    name = f"7 of 15 favour {planted} and lost 60% of their trials"
    return Design(name, lambda seed: _found(tests_of(seed), measure), planted=True)


def _whole_study(seed: int) -> dict[str, float]:
    """With the pixels as features, which cost nothing."""
    rng = np.random.default_rng(seed)
    dataset = gaze.half_lose_trials(gaze.simulation().draw(rng, images=24), rng)
    tests = study_observers(dataset, None, workspace(), seed, [torch.nn.Identity()], rings=3, subsets=4, cells=24).tests
    by_comparison = tests.set_index("comparison")
    p = by_comparison.p[["personal vs generic", "personal vs swapped"]].to_dict()
    has_real_effect = tests.comparison.isin(["personal vs undivided", "personal vs rings_only"])
    return p | {"any finding": tests.p_corrected[~has_real_effect].min()}


def _other_images_features(seed: int) -> dict[str, float]:
    """OSIE's observers keep their own habits, but nobody can prefer the features of an image that they did not see."""
    rng = np.random.default_rng(seed)
    dataset = gaze.shuffled_osie(rng, _IMAGES, within_images=False)
    stimuli = gaze.osie().stimuli
    shift = rng.integers(1, len(stimuli))
    landings = landings_in(dataset, stimuli[shift:] + stimuli[:shift], _osie_features())
    tests = verdicts_on(dataset, landings, seed).table({}, alpha=0.05)
    return _least_p(tests[~tests.metric.isin(HABITS)])


_OSIE_NEGLECT = functools.partial(_tests, functools.partial(gaze.shuffled_osie, images=_IMAGES), gaze.deleted_left)

DESIGNS = [
    Design("identical observers, 7 of 15 lost 60% of their trials, the whole study", _whole_study),
    _identical("each group saw its own random half of the images", gaze.own_halves),
    _identical("5 of 15 lost 60% of their trials", gaze.five_lose_trials),
    _identical("7 of 15 lost 60% of their trials", gaze.half_lose_trials, real=True),
    _identical("7 of 15 had shorter trials", gaze.shorter_trials, real=True),
    _random_groups("each saw its own random half of the images", gaze.own_halves),
    _random_groups("of 3, 5 and 7, the first with 60% of its trials lost", gaze.three_groups),
    *_habit("7 of 15 neglect the left", _planted("neglect"), "horizontal"),
    *_habit("7 of 15 keep to the centre", _planted("centre"), "eccentricity"),
    *_habit("7 of 15 make shorter saccades", _planted("short"), "amplitude"),
    *_habit("OSIE, 7 of 15 lost 80% of their fixations on the left", _OSIE_NEGLECT, "horizontal", real=True),
    Design("OSIE, with each image's features taken from another: any preference", _other_images_features, real=True),
    _favourite("orientation", "orientation"),
]
