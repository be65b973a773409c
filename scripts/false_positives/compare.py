"""Comparing runs: is the leader declared better than the next, or any entry better than another?"""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import saliency_torch as st
from saliency_torch.data import load_osie
from saliency_torch.studies.compare.analysis import analyse
from saliency_torch.studies.compare.runs import Run
from saliency_torch.studies.evaluate import evaluate
from saliency_torch.studies.record import Record

from .design import Design, real_data, workspace

_REAL_IMAGES = 60

_Draw = Callable[[np.random.Generator], list[pd.DataFrame]]
"""Gives each entry's rows of `scores.csv`."""


def made_up(
    rng: np.random.Generator,
    entries: int = 2,
    by_observer: float = 0.3,
    by_image: float = 0.3,
    lost: float = 0.0,
    lead: float = 0.0,
) -> list[pd.DataFrame]:
    """Scores of 12 observers on 30 images, by entries that are equally good but for the first one's `lead`.

    Args:
        by_observer, by_image: the SD with which each entry suits some observers, or some images, better than others.
        lost: the share of their trials that half of the observers lack.
    """
    observer, image = np.indices((12, 30)).reshape(2, -1)
    trials = pd.DataFrame({"observer": observer, "image": image}).astype(str)
    trials["fixations"] = rng.integers(3, 15, len(trials))
    shared = rng.normal(size=12)[observer] + rng.normal(size=30)[image]
    is_kept = (observer < 6) | (rng.random(len(trials)) >= lost)

    tables = []
    for entry in range(entries):
        suits = rng.normal(0, by_observer, 12)[observer] + rng.normal(0, by_image, 30)[image]
        noise = rng.normal(size=len(trials)) / np.sqrt(trials.fixations)
        mean = lead if entry == 0 else 0
        tables.append(trials.assign(value=mean + shared + suits + noise)[is_kept])
    return tables


def by_image_only(rng: np.random.Generator, entries: int = 2, lead: float = 0.0) -> list[pd.DataFrame]:
    """The same for a metric that pools the observers."""
    tables = made_up(rng, entries, by_observer=0, lead=lead)
    return [
        table.groupby("image", as_index=False).value.mean().assign(observer="all", fixations=100) for table in tables
    ]


@functools.cache
def _real_scores() -> pd.DataFrame:
    dataset = load_osie(real_data() / "osie")
    names = [stimulus.name for stimulus in dataset.stimuli[:_REAL_IMAGES]]
    scores = evaluate(dataset.select(f"image in {names}"), [st.GBVS(), st.IttiKoch()], workspace()).scores
    return scores[scores.metric == "nss"].pivot(
        index=["observer", "image", "fixations"], columns="model", values="value"
    )


def shuffled(rng: np.random.Generator, units: tuple[str, ...]) -> list[pd.DataFrame]:
    """The real scores of GBVS and Itti–Koch, swapped for a random half of the observers or images, or of both."""
    scores = _real_scores().reset_index()
    is_swapped = np.zeros(len(scores), bool)
    for unit in units:
        codes, names = pd.factorize(scores[unit])
        is_swapped ^= (rng.random(len(names)) < 0.5)[codes]
    trials = scores[["observer", "image", "fixations"]]
    return [
        trials.assign(value=np.where(is_swapped, scores.gbvs, scores.itti_koch)),
        trials.assign(value=np.where(is_swapped, scores.itti_koch, scores.gbvs)),
    ]


def p_values(draw: _Draw, metric: str, seed: int) -> dict[str, float]:
    """The corrected p of the leader against the next, and the smallest in the table of tests."""
    runs = []
    for number, rows in enumerate(draw(np.random.default_rng(seed))):
        model = f"model{number}"
        settings = {"experiment": "evaluate", "data": "made_up", "model": model, "seed": 0}
        record = Record(settings, digest="the same data")
        runs.append(Run(Path(model), "done", settings, record, metric, model, {(model, metric): rows}))
    tests = analyse(runs).tables["tests"]
    return {"leader against the next": tests.p_corrected.iloc[0], "any pair": tests.p_corrected.min()}


def _design(name: str, draw: Callable[..., list[pd.DataFrame]], metric: str = "nss", **settings: object) -> Design:
    p_of_seed = functools.partial(p_values, functools.partial(draw, **settings), metric)
    return Design(name, p_of_seed, planted="lead" in settings, real=draw is shuffled)


DESIGNS = [
    _design("two equal entries", made_up),
    _design("each suits some observers", made_up, by_image=0),
    _design("each suits some images", made_up, by_observer=0),
    _design("half of the observers lost 60% of their trials", made_up, lost=0.6),
    _design("five equal entries", made_up, entries=5),
    _design("fifteen equal entries", made_up, entries=15),
    _design("five equal entries by CC", by_image_only, "cc", entries=5),
    _design("OSIE, two models swapped by image", shuffled, units=("image",)),
    _design("OSIE, two models swapped by observer", shuffled, units=("observer",)),
    _design("one of two leads by 0.5", made_up, lead=0.5),
    _design("one of five leads by 0.8", made_up, entries=5, lead=0.8),
    _design("one of five leads by 0.4 in CC", by_image_only, "cc", entries=5, lead=0.4),
]
