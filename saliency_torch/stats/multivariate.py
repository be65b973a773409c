"""Whether groups of vectors differ: MANOVA as in MATLAB's `manova1`."""

from dataclasses import dataclass

import numpy as np
import scipy.cluster.hierarchy
import scipy.linalg
import scipy.spatial.distance
import scipy.stats

_RANK_TOLERANCE = 1e-8
"""Directions whose singular value is below this share of the largest are redundant."""

_LEAST_UNEXPLAINED = 1e-12
"""Stands for a share of unexplained variance that is zero, so that statistics stay finite."""


class TooFewRows(ValueError):
    """The within-group scatter would be singular."""


@dataclass(frozen=True)
class Manova:
    """One-way MANOVA.

    Attributes:
        lambdas, chi2, p: Wilks' Λ and Bartlett's test that the group means span k = 0, 1, ... dimensions.
        dimension: the first k that is not rejected, which is MATLAB's d.
        distances: squared Mahalanobis distances between the group means, in SciPy's condensed order.
        variables: how many independent variables were left after constant and redundant ones were dropped.
    """

    lambdas: np.ndarray
    chi2: np.ndarray
    p: np.ndarray
    dimension: int
    distances: np.ndarray
    variables: int

    def linkage(self) -> np.ndarray:
        """The UPGMA tree of the groups."""
        return scipy.cluster.hierarchy.linkage(self.distances, "average")


def _standardise(values: np.ndarray) -> np.ndarray:
    """The columns that vary, as z-scores."""
    varying = values[:, np.ptp(values, axis=0) > 0]
    return (varying - varying.mean(0)) / varying.std(0)


def _whiten(values: np.ndarray) -> np.ndarray:
    """`(groups, blocks, variables)` in a basis whose total scatter is the identity. Λ is the same in any basis."""
    groups, blocks, _ = values.shape
    rows = _standardise(values.reshape(groups * blocks, -1))
    if rows.size:
        rows = scipy.linalg.orth(rows, _RANK_TOLERANCE)
    return rows.reshape(groups, blocks, rows.shape[1])


def _unexplained_shares(whitened: np.ndarray) -> np.ndarray:
    """1 / (1 + e) for each eigenvalue e of W⁻¹B, rising. Wilks' Λ is their product."""
    groups, blocks, variables = whitened.shape
    means = whitened.mean(1)
    # The two products have the same eigenvalues but for zeros, so the smaller one serves.
    between = means @ means.T if groups < variables else means.T @ means
    explained = blocks * np.linalg.eigvalsh(between)[::-1]
    rank = min(variables, groups - 1)
    return (1 - explained[:rank]).clip(_LEAST_UNEXPLAINED, 1)


def _distances(whitened: np.ndarray) -> np.ndarray:
    """The squared Mahalanobis distances between the group means, by the covariance within groups."""
    groups, blocks, variables = whitened.shape
    means = whitened.mean(1)
    within_scatter = np.eye(variables) - blocks * means.T @ means
    precision = np.linalg.pinv(within_scatter / (groups * blocks - groups), hermitian=True)
    return scipy.spatial.distance.pdist(means, "mahalanobis", VI=precision) ** 2


def manova(values: np.ndarray, alpha: float = 0.05) -> Manova:
    """Test whether groups' mean vectors differ, and in how many dimensions.

    Args:
        values: `(groups, blocks, variables)`, with one row for each group in each block.
        alpha: the level at which a dimension counts.

    Returns:
        The tests. Too few rows for the variables raise `TooFewRows`.

    Example:
        >>> values = np.random.default_rng(0).normal(size=(3, 10, 2))
        >>> values[0] += 5
        >>> manova(values).dimension
        1
    """
    whitened = _whiten(values)
    groups, blocks, variables = whitened.shape
    rows = groups * blocks
    if not 0 < variables <= rows - groups:
        raise TooFewRows(f"{variables} varying weights need more than {variables + groups - 1} fitted models")

    # The test of k dimensions leaves out the k directions that tell the groups apart best.
    lambdas = _unexplained_shares(whitened)[::-1].cumprod()[::-1]
    k = np.arange(len(lambdas))
    chi2 = -(rows - 1 - (variables + groups) / 2) * np.log(lambdas)
    p = scipy.stats.chi2.sf(chi2, df=(variables - k) * (groups - 1 - k))
    not_rejected = np.flatnonzero(p > alpha)
    dimension = int(not_rejected[0]) if len(not_rejected) else len(p)
    return Manova(lambdas, chi2, p, dimension, _distances(whitened), variables)
