"""Estimates that hold over new observers and new images at once.

Trials are not independent: those of one observer are alike, and so are those of one image. A test over observers
alone takes this set of images as fixed, and so finds differences that another set would not show; a test over
images alone does the same with the observers. Here an estimate's variance has both parts, each from a jackknife:

    V = V(leaving out each observer) + V(leaving out each image) − V(of single trials)

Both jackknifes hold the trials' own noise, so it is taken off once; but V is never less than either of them. The
jackknifes assume nothing about how an effect varies between observers or images, or about which trials are missing.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.stats

from saliency_torch.stats.paired import TestResult

_EQUAL_WITHIN = 1e-9
"""A smaller estimate with no variance is taken for rounding."""

_FEW_DEGREES = 6.5
"""Of seven observers or images, or fewer, the variance often comes out small by chance. Satterthwaite's formula
would then overlook how few they are, and find up to twice too much. Their own degrees of freedom take its place."""

BETWEEN_FITS = "The variance is doubled, to leave room for the error of the cross-validated fits."
"""The note of a test whose estimate is `between_fits`."""


class CannotTest(ValueError):
    """The design cannot answer the question. The message says why."""


@dataclass(frozen=True)
class Estimate:
    """A number with its standard error, and the degrees of freedom of that error."""

    value: float
    error: float
    freedom: float

    @property
    def interval(self) -> tuple[float, float]:
        """The ends of the 95% confidence interval."""
        margin = scipy.stats.t.ppf(0.975, self.freedom) * self.error
        return self.value - margin, self.value + margin

    @property
    def t(self) -> float:
        """The value in standard errors."""
        if self.error > _EQUAL_WITHIN:
            return self.value / self.error
        return 0.0 if abs(self.value) < _EQUAL_WITHIN else math.copysign(math.inf, self.value)

    def between_fits(self) -> "Estimate":
        """The same difference between two cross-validated fits, with room for the error of fitting them.

        Each image is scored by fits to the other folds, and helps to make theirs. Where two models are nearly the
        same, that doubles the variance which the scores alone show. Where they are not, this errs on the safe side.
        """
        return replace(self, error=self.error * math.sqrt(2))

    def p(self, alternative: str = "two-sided") -> float:
        """Of a true value of zero, against one that is `greater`, `less` or either."""
        greater = scipy.stats.t.sf(self.t, self.freedom)
        less = scipy.stats.t.cdf(self.t, self.freedom)
        return {"greater": greater, "less": less, "two-sided": 2 * min(greater, less)}[alternative]

    def test(
        self,
        comparison: str,
        trials: int,
        spread: float,
        alternative: str = "two-sided",
        *,
        family: str = "",
        metric: str = "",
        note: str = "",
    ) -> TestResult:
        """A row of `tests.csv`.

        Args:
            comparison: such as `A vs B`.
            trials: how many went into the estimate.
            spread: the standard deviation of single trials, which is the unit of the effect size.
            alternative: as for `p`.
            family, metric, note: for the row.
        """
        low, high = self.interval
        sides = "" if alternative == "two-sided" else " (one-sided)"
        return TestResult(
            test=f"t over observers and images{sides}",
            comparison=comparison,
            n=trials,
            statistic=self.t,
            p=self.p(alternative),
            effect_size=self.value / spread if spread > 0 else 0.0,
            effect_type="Cohen's d, in SDs of trials",
            difference=self.value,
            ci_low=low,
            ci_high=high,
            extra={"df": self.freedom},
            family=family,
            metric=metric,
            note=note,
        )


class Jackknife(NamedTuple):
    """What leaving out each observer, or each image, does to an estimate.

    Attributes:
        shifts: the estimate without each, less the estimate with all.
        shares: each one's expected part of the variance, in any unit. Where a few have most of it, as in a small
            group beside a large one, the variance is known less well.
    """

    shifts: np.ndarray
    shares: np.ndarray

    @property
    def variance(self) -> float:
        count = len(self.shifts)
        return (count - 1) / count * float(np.square(self.shifts).sum())

    @property
    def freedom(self) -> float:
        effective_count = self.shares.sum() ** 2 / np.square(self.shares).sum()
        return max(float(effective_count) - 1, 1.0)


def combine(value: float, observers: Jackknife, images: Jackknife, trial_variance: float) -> Estimate:
    """An estimate with the variance that this module describes, and Satterthwaite's degrees of freedom."""
    variance = max(observers.variance + images.variance - trial_variance, observers.variance, images.variance)
    uncertainty = observers.variance**2 / observers.freedom + images.variance**2 / images.freedom
    least_freedom = min(observers.freedom, images.freedom)
    if uncertainty == 0 or least_freedom < _FEW_DEGREES:
        return Estimate(value, math.sqrt(variance), least_freedom)
    return Estimate(value, math.sqrt(variance), variance**2 / uncertainty)


def require_both(rows: pd.DataFrame, what: str) -> None:
    """Raise `CannotTest` unless the rows have two or more observers and images."""
    for unit in ("observer", "image"):
        count = rows[unit].nunique()
        if count < 2:
            raise CannotTest(f"{what} has {count} {unit}, and so says nothing about other {unit}s")


def crossed_mean(rows: pd.DataFrame, over: str = "image") -> Estimate:
    """A mean score, or a mean difference between two models' scores of the same trials.

    Args:
        rows: with `observer`, `image`, `value` and, if they should not count equally, `fixations`. Give copies of
            one picture the same `image`. Rows whose value is NaN are left out.
        over: `image` for the mean over images of each image's mean over fixations, or `observer` for the same
            over observers.

    Example:
        >>> rows = pd.DataFrame({"observer": list("aabbcc"), "image": [1, 2] * 3, "value": [1, 2, 2, 3, 3, 4]})
        >>> print(f"{crossed_mean(rows).value} ± {crossed_mean(rows).error:.2f}")
        2.5 ± 0.76
    """
    rows = rows.dropna(subset="value")
    require_both(rows, "The data")
    other = "observer" if over == "image" else "image"
    units, _ = pd.factorize(rows[over])
    others, other_names = pd.factorize(rows[other])
    counts = rows.fixations.to_numpy(float) if "fixations" in rows else np.ones(len(rows))

    # A cell holds all the rows of one observer and one image.
    cell_of_row, cells = pd.factorize(units * len(other_names) + others)
    unit_of_cell, other_of_cell = np.divmod(cells, len(other_names))
    cell_counts = np.bincount(cell_of_row, counts)
    cell_totals = np.bincount(cell_of_row, counts * rows.value.to_numpy(float))

    unit_counts = np.bincount(unit_of_cell, cell_counts)
    unit_totals = np.bincount(unit_of_cell, cell_totals)
    means = unit_totals / unit_counts
    value = means.mean()
    without_unit = Jackknife((value - means) / (len(means) - 1), np.ones(len(means)))

    # Without one of the others, the mean of each unit that they share moves, or that unit goes.
    rest_counts = unit_counts[unit_of_cell] - cell_counts
    rest_totals = unit_totals[unit_of_cell] - cell_totals
    stays = rest_counts > 0
    change = np.divide(rest_totals, rest_counts, out=np.zeros(len(cells)), where=stays) - means[unit_of_cell]
    remaining_units = len(means) - np.bincount(other_of_cell, ~stays)
    shifts = (means.sum() + np.bincount(other_of_cell, change)) / remaining_units - value
    weights = cell_counts / unit_counts[unit_of_cell] / len(means)
    without_other = Jackknife(shifts, np.square(np.bincount(other_of_cell, weights)))

    residuals = cell_totals / cell_counts - means[unit_of_cell]
    residuals -= (np.bincount(other_of_cell, residuals) / np.bincount(other_of_cell))[other_of_cell]
    trial_variance = float(np.square(weights * residuals).sum())
    return combine(float(value), without_other, without_unit, trial_variance)
