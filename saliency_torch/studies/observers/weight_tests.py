"""Whether observers, and groups of them, differ in their fitted weights."""

from dataclasses import dataclass, field

import numpy as np

from saliency_torch.data.dataset import Dataset
from saliency_torch.stats.multivariate import Manova, TooFewRows, group_difference, manova
from saliency_torch.stats.paired import TestResult, holm
from saliency_torch.studies.observers.fit import RingFits, Settings
from saliency_torch.studies.observers.plans import MIN_SUBSET_SACCADES, ModelKey

ALL_KINDS = "all"
"""In place of a kind of feature: all the weights together."""


@dataclass(frozen=True)
class WeightTests:
    """A test of all the weights together, and one of each kind of feature's.

    Attributes:
        observers: the ids of those who were compared.
        by_kind: the tests that could be made, corrected over the single kinds.
        manovas: by kind too, where the tests are MANOVAs.
        skipped: what or who was left out, and why.
    """

    observers: list[str] = field(default_factory=list)
    by_kind: dict[str, TestResult] = field(default_factory=dict)
    manovas: dict[str, Manova] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


def _vectors_by_kind(weights: np.ndarray, kinds: np.ndarray) -> dict[str, np.ndarray]:
    """Weights `(..., rings, features)` as flat vectors: all of them, and each kind's if there are several kinds."""
    leading_shape = weights.shape[:-2]
    vectors = {ALL_KINDS: weights.reshape(*leading_shape, -1)}
    distinct_kinds = dict.fromkeys(kinds.tolist())
    if len(distinct_kinds) > 1:
        for kind in distinct_kinds:
            vectors[kind] = weights[..., kinds == kind].reshape(*leading_shape, -1)
    return vectors


def _family(name: str, kind: str) -> str:
    """The test of all weights stands alone, and those of the single kinds are corrected together."""
    return name if kind == ALL_KINDS else f"{name} by kind"


def _manova_test(result: Manova, kind: str, vectors: np.ndarray) -> TestResult:
    observers, _, weights = vectors.shape
    note = f"{weights} weights."
    if result.variables < weights:
        note = f"{result.variables} of {weights} weights; the rest were always zero or redundant."
    return TestResult(
        family=_family("MANOVA", kind),
        test="MANOVA (Wilks' lambda, permutation p)",
        comparison=f"observers' weights: {kind}",
        n=observers,
        statistic=result.lambdas[0],
        p=result.p_permutation,
        effect_size=result.partial_eta_squared,
        effect_type="partial eta²",
        note=note,
        extra={"d": result.dimension, "d_chi2": result.dimension_chi2, "p_chi2": result.p[0]},
    )


def compare_observers(dataset: Dataset, fits: RingFits, settings: Settings) -> WeightTests:
    """The paper's MANOVA: do observers' weights differ more than one observer's do between subsets of the images?"""
    observers = fits.observers_with("subset")
    needed = f"{MIN_SUBSET_SACCADES} saccades in each of {settings.subsets} subsets of the images"
    if len(observers) < 2:
        return WeightTests(skipped=[f"The MANOVA and dendrograms need two observers with {needed}."])

    skipped = []
    ids = dataset.observers
    left_out = [name for observer, name in enumerate(ids) if observer not in observers]
    if left_out:
        skipped.append(f"The MANOVA and dendrograms need {needed}, which these lack: {', '.join(left_out)}.")

    weights = []
    for observer in observers:
        weights.append([fits.weights(ModelKey("subset", observer, subset)) for subset in range(settings.subsets)])

    manovas = {}
    tests = {}
    for kind, vectors in _vectors_by_kind(np.array(weights), fits.features.kinds).items():
        if not np.ptp(vectors, axis=(0, 1)).any():
            skipped.append(f"The MANOVA of {kind} weights needs weights that vary, and these are always zero.")
            continue
        try:
            manovas[kind] = manova(vectors, settings.alpha, settings.seed)
        except TooFewRows as error:
            skipped.append(f"The MANOVA of {kind} weights needs more observers or subsets: {error}.")
            continue
        tests[kind] = _manova_test(manovas[kind], kind, vectors)
    return WeightTests([ids[observer] for observer in observers], holm(tests), manovas, skipped)


def compare_groups(dataset: Dataset, fits: RingFits, seed: int) -> WeightTests:
    """Do the groups' personal weights differ? There is no test unless the observers have a column `group`."""
    if "group" not in dataset.table("observers"):
        return WeightTests()

    ids = dataset.observers
    groups = dataset.groups
    skipped = []
    ungrouped = [name for name in ids if name not in groups]
    if ungrouped:
        skipped.append(f"The comparison of groups leaves out those who have no group: {', '.join(ungrouped)}.")

    observers = [observer for observer in fits.observers_with("personal") if ids[observer] in groups]
    labels = np.array([groups[ids[observer]] for observer in observers])
    group_names, group_sizes = np.unique(labels, return_counts=True)
    if (group_sizes >= 2).sum() < 2:
        skipped.append("The comparison of groups needs two groups of two or more observers.")
        return WeightTests(skipped=skipped)

    weights = np.array([fits.weights(ModelKey("personal", observer)) for observer in observers])
    tests = {}
    for kind, vectors in _vectors_by_kind(weights, fits.features.kinds).items():
        difference = group_difference(vectors, labels, seed)
        tests[kind] = TestResult(
            family=_family("groups", kind),
            test="pseudo-F, permuting observers",
            comparison=f"groups' weights: {kind}",
            n=len(observers),
            statistic=difference.pseudo_f,
            p=difference.p,
            effect_size=difference.r_squared,
            effect_type="R²",
            note=" vs ".join(group_names),
        )
    return WeightTests([ids[observer] for observer in observers], holm(tests), skipped=skipped)
