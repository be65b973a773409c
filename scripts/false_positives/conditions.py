"""The study of conditions.

Each design gives the p of a few single tests, before correction, and as `any finding` the least corrected p.
"""

import functools
from collections.abc import Callable

import numpy as np
import pandas as pd

from saliency_torch import GBVS
from saliency_torch.data import Dataset, load_files, load_osie, simulate
from saliency_torch.studies.conditions.analysis import choose_metrics, run_tests
from saliency_torch.studies.conditions.design import find_design
from saliency_torch.studies.conditions.fit import Content, find_regions, read_content

from .design import Design, real_data, workspace

_KINDS_OF_REGION = 2
_SHOWN = ("amplitude", "horizontal", "spread", "nss", "agreement", "separation", "heat_map")

Assign = Callable[[pd.DataFrame, np.random.Generator], pd.Series]
"""From the scored fixations to the value of the column for each. Those without one are lost."""


def _with_content(dataset: Dataset) -> tuple[Dataset, Content]:
    regions = find_regions(dataset, _KINDS_OF_REGION)
    return dataset, read_content(dataset, "gbvs", GBVS(), workspace(), 0, 5, faces=False, regions=regions)


@functools.cache
def simulated() -> tuple[Dataset, Content]:
    """A population to draw from, in which observers differ, images differ, and both shift where people look."""
    dataset = simulate(images=60, people=60, fixations=8, workspace=workspace())
    fixations = dataset.fixations
    rng = np.random.default_rng(0)
    by_observer = rng.normal(0, 12, (60, 2))[fixations.observer.astype(int) - 1]
    by_image = rng.normal(0, 12, (60, 2))[fixations.image]
    fixations[["x", "y"]] = (fixations[["x", "y"]] + by_observer + by_image).to_numpy().clip(0, (319, 239))
    return _with_content(dataset.replace(fixations=fixations))


@functools.cache
def osie() -> tuple[Dataset, Content]:
    dataset = load_osie(real_data() / "osie")
    return _with_content(dataset.select(f"image < {dataset.stimuli[60].name!r}"))


@functools.cache
def taskvis() -> tuple[Dataset, Content]:
    images, fixations, trials, regions = (
        real_data() / "taskvis" / name for name in ("images", "fixations.csv", "trials.csv", "regions.csv")
    )
    return _with_content(load_files(images, fixations, trials=trials, outlines=regions))


def _ranks(ids: pd.Series, rng: np.random.Generator) -> pd.Series:
    """A random number from 0 for each distinct id."""
    codes, distinct = pd.factorize(ids)
    return pd.Series(rng.permutation(len(distinct))[codes], ids.index)


def _draw(rows: pd.DataFrame, rng: np.random.Generator, people: int, images: int) -> tuple[pd.Series, pd.Series]:
    """The ranks of a sample of the observers and of the images, and NaN for the rest."""
    observer = _ranks(rows.observer, rng)
    image = _ranks(rows.image, rng)
    is_drawn = (observer < people) & (image < images)
    return observer[is_drawn], image[is_drawn]


def own_halves(rows: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    observer, image = _draw(rows, rng, 15, 30)
    return (observer % 2)[observer % 2 == image % 2]


def lost_trials(rows: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    observer, _ = _draw(rows, rng, 15, 30)
    is_lost = rng.random(rows.trial_index.max() + 1)[rows.trial_index[observer.index]] < 0.6
    return (observer < 5)[~((observer < 5) & is_lost)]


def few_images(rows: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    _, image = _draw(rows, rng, 12, 30)
    return image < 6


def skewed_score(rows: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    observer, _ = _draw(rows, rng, 15, 20)
    return pd.Series(rng.exponential(size=15)[observer.to_numpy()], observer.index)


def counterbalanced(rows: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    observer, image = _draw(rows, rng, 16, 20)
    return (observer + image) % 2


def shuffled_plan(rows: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """The table of who did which task on which image, with its observers and its images each in a random order."""
    trials = taskvis()[0].table("trials")
    plan = trials.assign(task=pd.factorize(trials.task)[0]).pivot(index="observer", columns="image", values="task")
    return pd.Series(plan.to_numpy()[_ranks(rows.observer, rng), _ranks(rows.image, rng)], rows.index).dropna()


def renamed_tasks(rows: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """The tasks' names are shuffled within each image. The real differences stay, and point a random way in each."""
    tasks, _ = pd.factorize(taskvis()[0].table("trials").task)
    names = rng.permuted(np.tile([0, 1, 2], (rows.image.max() + 1, 1)), axis=1)
    return pd.Series(names[rows.image, tasks[rows.trial_index]], rows.index)


def _shifted(dataset: Dataset, values: pd.Series, rng: np.random.Generator, mean_px: float, sd_px: float) -> Dataset:
    """Move the fixations whose value is 1 to the right, by an amount that differs between observers and images."""
    fixations = dataset.fixations
    by_observer = rng.normal(0, sd_px, len(dataset.observers))[pd.factorize(fixations.observer)[0]]
    by_image = rng.normal(0, sd_px, len(dataset.stimuli))[fixations.image]
    is_second = values.reindex(fixations.index) == 1
    if mean_px:
        shifts = is_second * (mean_px + by_observer + by_image)
    else:
        shifts = np.where(is_second, 0.5, -0.5) * (by_observer + by_image)  # Neither level is the more scattered.
    return dataset.replace(fixations=fixations.assign(x=(fixations.x + shifts).clip(0, 319)))


def p_values(
    source: Callable[[], tuple[Dataset, Content]], assign: Assign, seed: int, shift: tuple[float, float] | None = None
) -> dict[str, float]:
    """Run the study's tests on a column that is drawn anew. `shift` is the mean and SD of a planted one, in pixels."""
    dataset, content = source()
    rng = np.random.default_rng(seed)
    values = assign(dataset.scored, rng).astype(float)
    values.index = np.flatnonzero(dataset.fixations.scored)[values.index]
    dataset = dataset.replace(fixations=dataset.fixations.assign(drawn=values))
    if shift:
        dataset = _shifted(dataset, values, rng, *shift)

    design = find_design(dataset, "drawn")
    metrics = choose_metrics(dataset, design, content.on_region.columns, None)
    if assign is renamed_tasks or (shift and not shift[0]):
        metrics.remove("separation")  # The levels do look at different places, in a way that changes with the image.
    tests = run_tests(dataset, design, content, metrics, seed).tests
    shown = {metric: test.p for (metric, pair), test in tests.items() if pair == design.pairs[0] and metric in _SHOWN}
    return shown | {"any finding": np.nanmin([test.p_corrected for test in tests.values()])}


def _design(name: str, source: Callable, assign: Assign, shift: tuple[float, float] | None = None) -> Design:
    run = functools.partial(p_values, source, assign, shift=shift)
    return Design(name, run, planted=bool(shift and shift[0]), real=source is not simulated)


DESIGNS = [
    _design("each group saw its own half of the images", simulated, own_halves),
    _design("5 of 15 observers lost 60% of their trials", simulated, lost_trials),
    _design("a shift that varies about zero over observers and images", simulated, counterbalanced, (0, 25)),
    _design("OSIE, 6 images against 24", osie, few_images),
    _design("OSIE, a skewed score of the observers", osie, skewed_score),
    _design("taskvis, its plan of tasks shuffled", taskvis, shuffled_plan),
    _design("taskvis, its tasks renamed in each image", taskvis, renamed_tasks),
    _design("a shift of 25 px within observers", simulated, counterbalanced, (25, 5)),
    _design("a shift of 50 px in 5 of 15 observers", simulated, lost_trials, (50, 5)),
]
