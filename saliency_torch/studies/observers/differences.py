"""Whether observers, and groups of them, differ in the measures of single trials."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.stats.consistency import consistent_differences, deviations
from saliency_torch.stats.crossed import CannotTest
from saliency_torch.stats.crossed_model import CrossedModel
from saliency_torch.stats.paired import TestResult
from saliency_torch.studies.observers.measures import HABITS, SALIENCE, Measures

_GROUP_MEAN_COLUMNS = ["measure", "group", "observers", "mean", "ci_low", "ci_high"]


@dataclass(frozen=True)
class ObserverDifferences:
    """Whether observers differ.

    Attributes:
        tests: by measure. They are all untested if the design cannot answer the question.
        profiles: each observer's (rows) mean distance from the others on the same images, in each measure (columns).
        skipped: what was left out, and why.
    """

    tests: dict[str, TestResult]
    profiles: pd.DataFrame
    skipped: list[str]


class Contrast(NamedTuple):
    """One group's mean of a measure less another's."""

    measure: str
    first: str
    second: str


@dataclass(frozen=True)
class GroupDifferences:
    """Whether groups differ, and which way.

    Attributes:
        tests: of each measure in each pair of groups that can be compared.
        means: the content of `groups.csv`.
        observer_means: each measure (columns) by `group` and `observer`.
        skipped: what or who was left out, and why.
    """

    tests: dict[Contrast, TestResult] = field(default_factory=dict)
    means: pd.DataFrame = field(default_factory=pd.DataFrame)
    observer_means: pd.DataFrame = field(default_factory=pd.DataFrame)
    skipped: list[str] = field(default_factory=list)


def is_kind(measure: str) -> bool:
    """Whether a measure is the preference for one kind of feature."""
    return measure not in (*HABITS, SALIENCE)


def _observer_labels(measure: str) -> dict[str, str]:
    if is_kind(measure):
        return {"family": "MANOVA by kind", "comparison": f"observers' weights: {measure}", "metric": measure}
    return {"family": "observers' habits", "comparison": f"observers' habits: {measure}", "metric": measure}


def compare_observers(dataset: Dataset, measures: Measures, seed: int) -> ObserverDifferences:
    """Test each measure for differences between observers that are consistent across images."""
    # A trial without a partner says nothing of preferences, so it counts as no different from the others.
    trials = measures.trials.assign(image=measures.trials.picture).fillna(0)
    profiles = deviations(trials, measures.names).groupby(level="observer").mean()
    profiles.index = pd.Index(dataset.observers, name="observer").take(profiles.index)
    of_features = [measure for measure in measures.names if measure not in HABITS]
    try:
        results = consistent_differences(trials, measures.names, seed, fitted=of_features)
    except CannotTest as reason:
        return ObserverDifferences({}, profiles, [f"{reason}."])

    tests = {}
    for measure, result in results.items():
        tests[measure] = TestResult(
            test="consistency across images, by turning signs",
            n=result.observers,
            statistic=result.correlation,
            p=result.p,
            effect_size=result.correlation,
            effect_type="observers' share of the trials' variance",
            **_observer_labels(measure),  # type: ignore[arg-type]
        )

    left_out = [observer for observer in dataset.observers if observer not in profiles.index]
    skipped = []
    if left_out:
        skipped.append(
            f"Comparing observers needs saccades on images that others saw, which these lack: {', '.join(left_out)}."
        )
    return ObserverDifferences(tests, profiles, skipped)


def _on_shared_images(trials: pd.DataFrame, pair: Collection[str]) -> pd.DataFrame:
    """Two groups' trials on the images that both saw, or none if that leaves a group one observer or image."""
    rows = trials[trials.group.isin(pair)]
    rows = rows[rows.groupby("image").group.transform("nunique") == 2]
    counts = rows.groupby("group")[["observer", "picture"]].nunique()
    return rows if (counts >= 2).all(axis=None) else rows[:0]


def _comparable(trials: pd.DataFrame) -> tuple[list[tuple[str, str]], pd.DataFrame, list[str]]:
    """The pairs of groups that can be compared, the trials to do it with, and why any others cannot."""
    sizes = trials.groupby("group").observer.nunique()
    reasons = []
    if (sizes == 1).any():
        alone = ", ".join(repr(group) for group in sizes.index[sizes == 1])
        reasons.append(f"A group of one cannot be told from that one observer, so these are not compared: {alone}.")
    if (sizes >= 2).sum() < 2:
        reasons.append("The comparison of groups needs two groups of two or more observers.")

    pairs = []
    used = trials.index[:0]
    for first, second in itertools.combinations(sizes.index[sizes >= 2], 2):
        rows = _on_shared_images(trials, (first, second))
        if rows.empty:
            reasons.append(
                f"The groups {first!r} and {second!r} cannot be told from the images that they saw. Comparing them "
                "needs two or more images that both groups saw, and two or more observers of each on those."
            )
            continue
        pairs.append((first, second))
        used = used.union(rows.index)
    return pairs, trials.loc[used], reasons


def _compare_measure(
    trials: pd.DataFrame, measure: str, pairs: list[tuple[str, str]]
) -> tuple[dict[Contrast, TestResult], list[tuple]]:
    """The tests of one measure, and its rows of `groups.csv`."""
    trials = trials.dropna(subset=measure)
    rows = pd.DataFrame({"observer": trials.observer, "image": trials.picture, "value": trials[measure]})
    groups = sorted(set(itertools.chain(*pairs)))
    model = CrossedModel(rows, pd.get_dummies(trials.group).reindex(columns=groups, fill_value=False))

    tests = {}
    for first, second in pairs:
        estimate = model.contrast({first: 1, second: -1})
        test = estimate.test(f"{first} vs {second}", model.trials, model.spread, family="group pairs", metric=measure)
        tests[Contrast(measure, first, second)] = test

    means = []
    for group, observers in trials.groupby("group").observer.nunique().items():
        estimate = model.contrast({group: 1})
        means.append((measure, group, observers, estimate.value, *estimate.interval))
    return tests, means


def compare_groups(dataset: Dataset, measures: Measures) -> GroupDifferences:
    """Test each measure in each pair of groups. There is no test unless the observers have a column `group`."""
    if "group" not in dataset.table("observers"):
        return GroupDifferences()

    groups = pd.Series(dataset.observers).map(dataset.groups)
    skipped = []
    ungrouped = [name for name, has_none in zip(dataset.observers, groups.isna(), strict=True) if has_none]
    if ungrouped:
        skipped.append(f"The comparison of groups leaves out those who have no group: {', '.join(ungrouped)}.")

    pairs, trials, reasons = _comparable(measures.trials.assign(group=measures.trials.observer.map(groups)))
    skipped += reasons
    if not pairs:
        return GroupDifferences(skipped=skipped)

    tests: dict[Contrast, TestResult] = {}
    means = []
    for measure in measures.names:
        try:
            measure_tests, measure_means = _compare_measure(trials, measure, pairs)
        except CannotTest as reason:
            skipped.append(f"The groups are not compared in {measure}. {reason}.")
            continue
        tests |= measure_tests
        means += measure_means
    observer_means = trials.groupby(["group", "observer"])[measures.names].mean()
    return GroupDifferences(tests, pd.DataFrame(means, columns=_GROUP_MEAN_COLUMNS), observer_means, skipped)
