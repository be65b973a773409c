"""Standard errors for the models of `mixed` that hold over new observers and new images.

A model with random intercepts alone takes every effect to be the same for all observers and all images. Where
effects vary, its own standard errors are too small, most of all for an interaction with a property of observers or
images. Here they come from the two jackknifes of `crossed`, which assume nothing about how effects vary.

What is refitted is the model's weighted linear form, with its weights and variances held. Its normal equations are
sums over rows, so leaving some out is a subtraction. The intercepts of regions and images are then eliminated, which
leaves an equation for each observer and each term.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from saliency_torch.stats.crossed import CannotTest, Estimate, Jackknife, combine, require_both
from saliency_torch.stats.mixed import MixedFit, group_codes

_MOST_PARTS = 100
"""More observers or images than this are dealt into as many parts, and a part is left out at a time."""

_LEAST_VARIANCE = 1e-10

_NO_INFORMATION = 1e-9
"""What is left of a direction's information when rounding is all that is left."""


class _Sums(NamedTuple):
    """Weighted sums over some rows. The columns are a flag for each observer, the terms, and the working values.

    Attributes:
        products: of every two columns.
        by_region: of each column, for each region.
        region_weights: of the weights, for each region.
    """

    products: np.ndarray
    by_region: np.ndarray
    region_weights: np.ndarray


class _LeftOut(NamedTuple):
    """The refits without each part of the observers, or of the images.

    Attributes:
        parts: each row's.
        shifts: of the coefficients, `(parts, terms)`.
        unknown: rows that span the combinations of coefficients which some refit says nothing about.
    """

    parts: np.ndarray
    shifts: np.ndarray
    unknown: np.ndarray


def _adding(codes: np.ndarray, count: int) -> scipy.sparse.csc_array:
    """The matrix that sums rows by their codes, of which there are `count`."""
    return scipy.sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (count, len(codes)))


def _rows_by_part(parts: np.ndarray) -> list[np.ndarray]:
    return np.split(parts.argsort(kind="stable"), np.bincount(parts).cumsum()[:-1])


class MixedJackknife:
    """Estimates from a fitted mixed model, with errors from leaving out each observer and each picture.

    Args:
        rows: those of the fit, with a `picture` too, which the copies of one image share.
        terms: those of the fit.
    """

    def __init__(self, rows: pd.DataFrame, terms: pd.DataFrame, fit: MixedFit) -> None:
        require_both(rows.assign(image=rows.picture), "The data")
        self._fit = fit
        self._regions, self._images, self._observers = group_codes(rows).T
        self._observer_count = self._observers.max() + 1
        _, first_rows = np.unique(self._regions, return_index=True)
        self._image_of_region = self._images[first_rows]
        self._by_image = _adding(self._image_of_region, self._images.max() + 1)

        self._design = terms.to_numpy(float)
        self._values = fit.working_values
        self._all = self._total_sums()
        if fit.weight_slopes.any():
            # Laplace's approximation adds this to the plain working values. Without it, the linear form's
            # coefficients and errors are too small, the more so the fewer observers there are.
            self._values = fit.working_values - 0.5 * fit.weight_slopes * self._intercept_variances()
            self._all = self._total_sums()
        self._equations = self._normal_equations(self._all)
        self._solution = np.linalg.solve(self._equations[:-1, :-1], self._equations[:-1, -1])

        pictures, _ = pd.factorize(rows.picture, sort=True)
        self._left_out = {"observer": self._leave_each_out(self._observers), "image": self._leave_each_out(pictures)}

    def _sums(self, rows: np.ndarray) -> _Sums:
        is_observer = self._observers[rows, None] == np.arange(self._observer_count)
        columns = np.column_stack([is_observer, self._design[rows], self._values[rows]])
        weights = self._fit.weights[rows]
        weighted = weights[:, None] * columns
        by_region = _adding(self._regions[rows], len(self._image_of_region))
        return _Sums(columns.T @ weighted, by_region @ weighted, by_region @ weights)

    def _total_sums(self) -> _Sums:
        """Of all rows, a part at a time to save memory."""
        first, *others = _rows_by_part(self._observers % _MOST_PARTS)
        total = self._sums(first)
        for rows in others:
            total = _Sums(*map(np.add, total, self._sums(rows)))
        return total

    def _predict(self, solution: np.ndarray) -> np.ndarray:
        """A value for each row, from an intercept for each observer and a coefficient for each term."""
        return solution[self._observers] + self._design @ solution[self._observer_count :]

    def _gains(self, region_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What turns a region's sum into its intercept, the share of that sum which is left, and an image's gain."""
        variances = self._fit.variances
        left = 1 / (1 + variances.region * region_weights)
        image_weights = self._by_image @ (left * region_weights)
        return variances.region * left, left, variances.image / (1 + variances.image * image_weights)

    def _normal_equations(self, sums: _Sums) -> np.ndarray:
        region_gains, left, image_gains = self._gains(sums.region_weights)
        by_image = self._by_image @ (left[:, None] * sums.by_region)
        equations = sums.products - sums.by_region.T @ (region_gains[:, None] * sums.by_region)
        equations -= by_image.T @ (image_gains[:, None] * by_image)
        observers = np.arange(self._observer_count)
        equations[observers, observers] += 1 / max(self._fit.variances.observer, _LEAST_VARIANCE)
        return equations

    def _best_intercepts(self, by_region: np.ndarray) -> np.ndarray:
        """From columns' weighted sums `(regions, columns)`, each region's intercept plus its image's."""
        region_gains, left, image_gains = (gains[:, None] for gains in self._gains(self._all.region_weights))
        of_image = (image_gains * (self._by_image @ (left * by_region)))[self._image_of_region]
        return region_gains * by_region + left * of_image

    def _less_intercepts(self, values: np.ndarray) -> np.ndarray:
        """A value for each row, less the intercepts of its region and image that best predict it."""
        by_region = np.bincount(self._regions, self._fit.weights * values)
        return values - self._best_intercepts(by_region[:, None])[self._regions, 0]

    def _intercept_variances(self) -> np.ndarray:
        """For each row, how uncertain the data leaves the sum of its three intercepts."""
        region_gains, left, image_gains = self._gains(self._all.region_weights)
        observers_known = region_gains + left**2 * image_gains[self._image_of_region]

        # An observer's intercept moves its own rows, less what the regions and images take up of that.
        observers = slice(self._observer_count)
        covariance = np.linalg.inv(self._normal_equations(self._all)[observers, observers])
        taken_up = self._best_intercepts(self._all.by_region[:, observers])
        shared = taken_up @ covariance
        of_region = observers_known + (shared * taken_up).sum(1)
        of_observer = covariance.diagonal()[self._observers] - 2 * shared[self._regions, self._observers]
        return of_region[self._regions] + of_observer

    def _leave_each_out(self, codes: np.ndarray) -> _LeftOut:
        parts = codes % _MOST_PARTS
        terms = slice(self._observer_count, None)
        basis, to_basis = np.linalg.qr(self._design)
        shifts = []
        unknown = []
        for rows in _rows_by_part(parts):
            rest = _Sums(*map(np.subtract, self._all, self._sums(rows)))
            equations = self._normal_equations(rest)

            # A direction that only these rows inform is held where it was, and noted.
            leverages, directions = np.linalg.eigh(basis[rows].T @ basis[rows])
            lost = np.linalg.solve(to_basis, directions[:, leverages > 1 - _NO_INFORMATION]).T
            lost /= np.linalg.norm(lost, axis=1, keepdims=True)
            left_side = equations[:-1, :-1]
            misfit = equations[:-1, -1] - left_side @ self._solution
            left_side[terms, terms] += lost.T @ lost
            shifts.append(np.linalg.solve(left_side, misfit)[terms])
            unknown.append(lost)
        return _LeftOut(parts, np.array(shifts), np.concatenate(unknown))

    def _shares(self, parts: np.ndarray, by_row: np.ndarray, intercepts: list[tuple[np.ndarray, float]]) -> np.ndarray:
        """Each part's share of the variance of a weighted sum of rows: from their noise, and from its intercepts."""
        shares = np.bincount(parts, np.square(by_row) / self._fit.weights)
        for codes, variance in intercepts:
            totals = np.bincount(codes, by_row)
            shares = shares + variance * np.bincount(parts, by_row * totals[codes])
        return shares

    def contrast(self, weights: Mapping[str, float]) -> Estimate:
        """A weighted sum of the fit's coefficients, such as `{"saliency": 1}` for one of them.

        Raises:
            CannotTest: if it rests on one observer or one image.
        """
        by_term = np.array([weights.get(term, 0.0) for term in self._fit.coefficients.index])
        for unit, left_out in self._left_out.items():
            if (np.abs(left_out.unknown @ by_term) > 1e-6).any():
                raise CannotTest(f"It rests on one {unit}, and so says nothing about other {unit}s")

        # The estimate is a weighted sum of the rows' working values.
        by_column = np.linalg.solve(self._equations[:-1, :-1], np.r_[np.zeros(self._observer_count), by_term])
        by_row = self._fit.weights * self._less_intercepts(self._predict(by_column))
        residuals = self._less_intercepts(self._values - self._predict(self._solution))

        variances = self._fit.variances
        intercepts = {
            "observer": [(self._observers, variances.observer)],
            "image": [(self._images, variances.image), (self._regions, variances.region)],
        }
        jackknifes = [
            Jackknife(left_out.shifts @ by_term, self._shares(left_out.parts, by_row, intercepts[unit]))
            for unit, left_out in self._left_out.items()
        ]
        cells = self._left_out["observer"].parts * _MOST_PARTS + self._left_out["image"].parts
        trial_variance = float(np.square(np.bincount(cells, by_row * residuals)).sum())
        observers, images = jackknifes
        return combine(float(by_term @ self._fit.coefficients.to_numpy()), observers, images, trial_variance)
