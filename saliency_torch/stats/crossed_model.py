"""A linear model of trials, with crossed random intercepts for observers and images.

The intercepts make the estimates efficient where observers saw different images or lost trials. The standard
errors do not rest on them: they come from the jackknifes of `crossed`, which refit the model once for every
observer and image. That is done by updating one small matrix, which a general library for mixed models cannot do.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.optimize

from saliency_torch.stats.crossed import CannotTest, Estimate, Jackknife, combine, require_both

_LOG_RATIOS = (-12.0, 10.0)
"""The range of the log of an intercept's variance over the trials' own."""


def _sum_by(codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    sums = np.zeros((codes.max() + 1, *rows.shape[1:]))
    np.add.at(sums, codes, rows)
    return sums


class CrossedModel:
    """value = terms · coefficients + the observer's intercept + the image's intercept + noise, fitted by REML.

    Of observers and images, the more numerous is called the major factor here, and the other the minor. The major
    one's intercepts are eliminated from the normal equations, which then have a row for each of the minor's
    intercepts, each term, and the values.

    Args:
        rows: with `observer`, `image` and `value`. Give copies of one picture the same `image`. Rows whose value
            is NaN are left out.
        terms: numbers for the same rows, a column a term. They must span a constant, as one column for each level
            of a condition does.

    Attributes:
        coefficients: by term.
        spread: the standard deviation of single trials about the terms: observers, images and noise together.
        trials: how many rows were used.

    Raises:
        CannotTest: if a coefficient rests on one observer or one image.

    Example:
        >>> rows = pd.DataFrame({"observer": list("aaabbbcccddd"), "image": [1, 2, 3] * 4})
        >>> rows["value"] = [1, 2, 4, 2, 2, 3, 5, 6, 7, 4, 7, 7]
        >>> terms = pd.get_dummies(rows.observer.map({"a": "young", "b": "young", "c": "old", "d": "old"}))
        >>> print(f"{CrossedModel(rows, terms).contrast({'old': 1, 'young': -1}).value:.2f}")
        3.67
    """

    def __init__(self, rows: pd.DataFrame, terms: pd.DataFrame) -> None:
        is_known = rows.value.notna().to_numpy()
        rows = rows[is_known]
        require_both(rows, "The data")
        design = terms.to_numpy(float)[is_known]
        codes = {unit: pd.factorize(rows[unit])[0] for unit in ("observer", "image")}
        for unit, own in codes.items():
            _require_replication(design, own, unit)

        self.trials = len(rows)
        self._minor, self._major = sorted(codes.values(), key=lambda own: own.max())
        self._minor_count = self._minor.max() + 1
        self._term_names = list(terms.columns)

        # The equations are solved for orthonormal terms and for what those leave of the values, at any scale.
        basis, self._to_basis = np.linalg.qr(design)
        values = rows.value.to_numpy(float)
        least_squares = basis.T @ values
        remainder = values - basis @ least_squares
        is_minor = self._minor[:, None] == np.arange(self._minor_count)
        self._columns = np.column_stack([is_minor, basis, remainder])
        self._products = self._columns.T @ self._columns
        self._major_sums = _sum_by(self._major, self._columns)
        self._major_counts = np.bincount(self._major)

        has_noise = np.abs(remainder).max() > 1e-10 * np.abs(values).max()
        self._ratios = self._fit_ratios() if has_noise else np.ones(2)
        self._equations = self._normal_equations(self._ratios)
        self._solution = _solve(self._equations)
        self.coefficients = pd.Series(self._from_basis(least_squares + self._terms_of(self._solution)), terms.columns)

        unexplained = self._equations[-1, -1] - self._equations[-1, :-1] @ self._solution
        noise_variance = max(unexplained, 0) / (self.trials - design.shape[1])
        self.spread = float(np.sqrt(noise_variance * (1 + self._ratios.sum())))
        self._shifts = [self._leave_each_out(own) for own in (self._minor, self._major)]

    def _terms_of(self, solution: np.ndarray) -> np.ndarray:
        return solution[self._minor_count :]

    def _from_basis(self, coefficients: np.ndarray) -> np.ndarray:
        return scipy.linalg.solve_triangular(self._to_basis, coefficients)

    def _normal_equations(self, ratios: np.ndarray) -> np.ndarray:
        """For the minor and the major intercepts' variances, each over that of the noise."""
        minor_ratio, major_ratio = ratios
        equations = self._products - _explained(self._major_sums, self._major_counts, major_ratio)
        intercepts = np.arange(self._minor_count)
        equations[intercepts, intercepts] += 1 / minor_ratio
        return equations

    def _deviance(self, log_ratios: np.ndarray) -> float:
        """−2 times the restricted log-likelihood, but for a constant."""
        minor_ratio, major_ratio = ratios = np.exp(log_ratios)
        *pivots, unexplained = np.square(np.linalg.cholesky(self._normal_equations(ratios)).diagonal())
        of_major = np.log1p(major_ratio * self._major_counts).sum()
        of_minor_and_terms = np.log(pivots).sum() + self._minor_count * np.log(minor_ratio)
        return of_major + of_minor_and_terms + (self.trials - len(self._term_names)) * np.log(unexplained)

    def _fit_ratios(self) -> np.ndarray:
        options = {"xatol": 1e-2, "fatol": 1e-3, "initial_simplex": [[-1, -1], [1, -1], [-1, 1]]}
        best = scipy.optimize.minimize(
            self._deviance, [-1, -1], method="Nelder-Mead", bounds=[_LOG_RATIOS] * 2, options=options
        )
        return np.exp(best.x)

    def _leave_each_out(self, codes: np.ndarray) -> np.ndarray:
        """How the coefficients `(terms, levels)` shift without each level of a factor. The variances stay."""
        _, major_ratio = self._ratios
        shifts = []
        for rows in np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1]):
            columns = self._columns[rows]
            touched, position = np.unique(self._major[rows], return_inverse=True)
            sums, counts = self._major_sums[touched], self._major_counts[touched]
            before = _explained(sums, counts, major_ratio)
            after = _explained(sums - _sum_by(position, columns), counts - np.bincount(position), major_ratio)
            equations = self._equations - columns.T @ columns + before - after
            shifts.append(self._terms_of(_solve(equations) - self._solution))
        return self._from_basis(np.transpose(shifts))

    def _less_major(self, values: np.ndarray) -> np.ndarray:
        """A value for each trial, less the major intercepts that best predict it."""
        _, major_ratio = self._ratios
        intercepts = np.bincount(self._major, values) / (self._major_counts + 1 / major_ratio)
        return values - intercepts[self._major]

    def contrast(self, weights: dict[str, float] | Sequence[float]) -> Estimate:
        """A weighted sum of the coefficients, such as `{"search": 1, "free": -1}` for a difference."""
        if isinstance(weights, dict):
            weights = [weights.get(name, 0) for name in self._term_names]
        by_term = np.array(weights, float)

        # The estimate is a weighted sum of the trials' values.
        in_basis = scipy.linalg.solve_triangular(self._to_basis, by_term, trans="T")
        by_column = np.linalg.solve(self._equations[:-1, :-1], np.r_[np.zeros(self._minor_count), in_basis])
        by_trial = self._less_major(self._columns[:, :-1] @ by_column)
        residuals = self._less_major(self._columns[:, -1] - self._columns[:, :-1] @ self._solution)

        jackknifes = []
        for codes, ratio, shifts in zip((self._minor, self._major), self._ratios, self._shifts, strict=True):
            shares = ratio * np.square(np.bincount(codes, by_trial)) + np.bincount(codes, np.square(by_trial))
            jackknifes.append(Jackknife(by_term @ shifts, shares))
        _, cells = np.unique(self._major * self._minor_count + self._minor, return_inverse=True)
        trial_variance = float(np.square(np.bincount(cells, by_trial * residuals)).sum())
        of_minor, of_major = jackknifes
        return combine(float(by_term @ self.coefficients.to_numpy()), of_minor, of_major, trial_variance)


def _explained(sums: np.ndarray, counts: np.ndarray, ratio: float) -> np.ndarray:
    """The part of the columns' products that intercepts take, from the columns' sums over their trials."""
    return sums.T @ (sums / (counts + 1 / ratio)[:, None])


def _solve(equations: np.ndarray) -> np.ndarray:
    return np.linalg.solve(equations[:-1, :-1], equations[:-1, -1])


def _require_replication(design: np.ndarray, codes: np.ndarray, unit: str) -> None:
    """Raise unless every coefficient could be fitted without any one observer, or image."""
    lengths = np.linalg.norm(design, axis=0)
    if not lengths.all() or np.linalg.matrix_rank(design / lengths) < design.shape[1]:
        raise CannotTest("One of the things to be compared has no values, or does not vary")
    basis, _ = np.linalg.qr(design)
    leverages = np.linalg.eigvalsh(_sum_by(codes, basis[:, :, None] * basis[:, None, :]))
    if leverages.max() > 1 - 1e-8:
        raise CannotTest(f"One of the things to be compared has one {unit}, and so says nothing about other {unit}s")
