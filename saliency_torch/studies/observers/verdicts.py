"""All the tests that the observer study's findings rest on, corrected together, and the rows of `tests.csv`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from saliency_torch.stats.multivariate import Manova
from saliency_torch.stats.paired import TestResult, holm, tabulate
from saliency_torch.studies.observers.differences import Contrast, is_kind
from saliency_torch.studies.observers.replication import ALL
from saliency_torch.studies.scoring.saccade_comparisons import with_paper_correction


def as_table(tests: Iterable[TestResult]) -> pd.DataFrame:
    """Rows of `tests.csv` that keep the tests' own `p_corrected`."""
    tests = list(tests)
    return with_paper_correction(tabulate(tests).assign(p_corrected=[test.p_corrected for test in tests]))


def any_of(tests: Iterable[TestResult], family: str, comparison: str, note: str = "") -> TestResult:
    """Whether any of some corrected tests finds a difference. It keeps the numbers of the one with the least p."""
    tests = list(tests)
    best = min(tests, key=lambda test: test.p)
    if len(tests) == 1:
        return replace(best, family=family, comparison=comparison, note=note)
    return replace(
        best,
        family=family,
        comparison=comparison,
        test=f"least p of {len(tests)} tests, times {len(tests)}",
        p=min(1.0, best.p * len(tests)),
        note=note,
    )


def _with_manova(test: TestResult, manova: Manova, alpha: float) -> TestResult:
    beside = {
        "paper_test": "MANOVA (Wilks' lambda, chi-squared)",
        "paper_statistic": manova.lambdas[0],
        "paper_p": manova.p[0],
        "d": manova.dimension if test.p <= alpha else 0,
        "d_chi2": manova.dimension,
        "p_chi2": manova.p[0],
    }
    return replace(test, extra=beside)


@dataclass(frozen=True)
class Verdicts:
    """The tests, with `p_corrected` by Holm's method over all of them, so that the report as a whole holds.

    Attributes:
        models: the personal models against each other model, by its name.
        observers: by measure.
        groups: for each measure and pair of groups.
    """

    models: dict[str, TestResult]
    observers: dict[str, TestResult]
    groups: dict[Contrast, TestResult]

    @staticmethod
    def correcting(*parts: Mapping) -> "Verdicts":
        """From the uncorrected `models`, `observers` and `groups`."""
        together: dict[tuple[int, object], TestResult] = {}
        for number, part in enumerate(parts):
            together |= {(number, key): replace(test, family="report") for key, test in part.items()}

        corrected_parts = [dict(part) for part in parts]
        for (number, key), test in holm(together).items():
            corrected_parts[number][key] = replace(parts[number][key], p_corrected=test.p_corrected)
        return Verdicts(*corrected_parts)

    def observer_rows(self, manovas: Mapping[str, Manova], alpha: float) -> dict[str, TestResult]:
        """By measure, and for `ALL`. The paper's MANOVA stands beside those that it has."""
        rows = dict(self.observers)
        if rows:
            rows = {ALL: any_of(rows.values(), "MANOVA", f"observers' weights: {ALL}")} | rows
        for kind, manova in manovas.items():
            family = "MANOVA" if kind == ALL else "MANOVA by kind"
            untested = TestResult(family=family, test="none", comparison=f"observers' weights: {kind}", n=0)
            rows[kind] = _with_manova(rows.get(kind, untested), manova, alpha)
        return rows

    def group_rows(self) -> dict[str, TestResult]:
        """Whether any two groups differ: in `ALL` measures, and in each kind of feature."""
        if not self.groups:
            return {}
        groups = sorted({group for _, *pair in self.groups for group in pair})
        rows = {ALL: any_of(self.groups.values(), "groups", f"groups' weights: {ALL}", " vs ".join(groups))}
        for kind in dict.fromkeys(contrast.measure for contrast in self.groups if is_kind(contrast.measure)):
            tests = [test for contrast, test in self.groups.items() if contrast.measure == kind]
            pair = min(tests, key=lambda test: test.p).comparison
            rows[kind] = any_of(tests, "groups by kind", f"groups' weights: {kind}", pair)
        return rows

    def table(self, manovas: Mapping[str, Manova], alpha: float) -> pd.DataFrame:
        """The content of `tests.csv`."""
        parts = (self.models, self.observer_rows(manovas, alpha), self.group_rows(), self.groups)
        return as_table(test for part in parts for test in part.values())
