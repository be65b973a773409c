"""Whether groups of vectors differ: MANOVA as in MATLAB's `manova1`, and permutation tests."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.cluster.hierarchy
import scipy.linalg
import scipy.spatial.distance
import scipy.stats

MANOVA_PERMUTATIONS = 999
GROUP_PERMUTATIONS = 9999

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
        dimension_chi2: the first k that is not rejected, which is MATLAB's d.
        dimension: the same, but 0 unless the permutation test rejects too. χ² alone rejects too often on weights.
        distances: squared Mahalanobis distances between the group means, in SciPy's condensed order.
        variables: how many independent variables were left after constant and redundant ones were dropped.
        p_permutation: for k = 0, from permuting the groups within each block.
    """

    lambdas: np.ndarray
    chi2: np.ndarray
    p: np.ndarray
    dimension_chi2: int
    dimension: int
    distances: np.ndarray
    variables: int
    p_permutation: float

    @property
    def partial_eta_squared(self) -> float:
        """The effect size that goes with Wilks' Λ."""
        return 1 - self.lambdas[0] ** (1 / len(self.lambdas))

    def linkage(self) -> np.ndarray:
        """The UPGMA tree of the groups."""
        return scipy.cluster.hierarchy.linkage(self.distances, "average")


class GroupDifference(NamedTuple):
    """A permutation test of whether groups' mean vectors differ."""

    pseudo_f: float
    p: float
    r_squared: float


def _standardise(values: np.ndarray) -> np.ndarray:
    """The columns that vary, as z-scores."""
    varying = values[:, np.ptp(values, axis=0) > 0]
    return (varying - varying.mean(0)) / varying.std(0)


def _p_value(as_extreme: np.ndarray) -> float:
    """From whether each permutation is as extreme as the data, which counts as one more."""
    return (1 + int(as_extreme.sum())) / (1 + len(as_extreme))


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


def _permutation_p(whitened: np.ndarray, observed_lambda: float, seed: int) -> float:
    """How often Λ is as low with the groups shuffled within each block."""
    rng = np.random.default_rng(seed)
    group_of, block_of = np.indices(whitened.shape[:2])
    lambdas = np.empty(MANOVA_PERMUTATIONS)
    for permutation in range(MANOVA_PERMUTATIONS):
        shuffled = whitened[rng.permuted(group_of, axis=0), block_of]
        lambdas[permutation] = _unexplained_shares(shuffled).prod()
    return _p_value(lambdas <= observed_lambda * (1 + 1e-9))  # A tie stays one after rounding.


def _distances(whitened: np.ndarray) -> np.ndarray:
    """The squared Mahalanobis distances between the group means, by the covariance within groups."""
    groups, blocks, variables = whitened.shape
    means = whitened.mean(1)
    within_scatter = np.eye(variables) - blocks * means.T @ means
    precision = np.linalg.pinv(within_scatter / (groups * blocks - groups), hermitian=True)
    return scipy.spatial.distance.pdist(means, "mahalanobis", VI=precision) ** 2


def manova(values: np.ndarray, alpha: float = 0.05, seed: int = 0) -> Manova:
    """Test whether groups' mean vectors differ, and in how many dimensions.

    Args:
        values: `(groups, blocks, variables)`, with one row for each group in each block.
        alpha: the level at which a dimension counts.
        seed: of the permutations.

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
    dimension_chi2 = int(not_rejected[0]) if len(not_rejected) else len(p)

    p_permutation = _permutation_p(whitened, lambdas[0], seed)
    return Manova(
        lambdas=lambdas,
        chi2=chi2,
        p=p,
        dimension_chi2=dimension_chi2,
        dimension=dimension_chi2 if p_permutation <= alpha else 0,
        distances=_distances(whitened),
        variables=variables,
        p_permutation=p_permutation,
    )


def group_difference(values: np.ndarray, labels: np.ndarray, seed: int = 0) -> GroupDifference:
    """Test whether groups of observers differ, by permuting whole observers. Each variable is standardised.

    Args:
        values: `(observers, variables)`.
        labels: each observer's group.
        seed: of the permutations.

    Returns:
        The pseudo-F, its p, and the share of the variance that the groups explain.
    """
    z_scores = _standardise(values)
    names, codes = np.unique(labels, return_inverse=True)
    shuffled_codes = np.random.default_rng(seed).permuted(np.tile(codes, (GROUP_PERMUTATIONS, 1)), axis=1)
    labellings = np.vstack([codes, shuffled_codes])
    is_member = np.eye(len(names))[labellings]  # (labellings, observers, groups)

    # A group's sum of squares is the squared length of its members' sum, over their number.
    products = z_scores @ z_scores.T
    squared_sums = np.einsum("lig,ij,ljg->lg", is_member, products, is_member, optimize=True)
    between = (squared_sums / is_member.sum(1)).sum(1)
    total = max(z_scores.size, 1)  # The squares of z-scores add up to their number.
    r_squared = between[0] / total
    shuffled_r_squared = between[1:] / total

    unexplained = max(1 - r_squared, _LEAST_UNEXPLAINED)
    pseudo_f = r_squared / unexplained * (len(values) - len(names)) / (len(names) - 1)
    p = _p_value(shuffled_r_squared >= r_squared - 1e-12)  # A tie stays one after rounding.
    return GroupDifference(pseudo_f, p, r_squared)
