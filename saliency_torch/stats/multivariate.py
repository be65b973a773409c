"""Whether groups of vectors differ: MANOVA as in MATLAB's `manova1`, and permutation tests."""

from dataclasses import dataclass

import numpy as np
import scipy.cluster.hierarchy
import scipy.linalg
import scipy.spatial.distance
import scipy.stats

PERMUTATIONS = 999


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

    def linkage(self) -> np.ndarray:
        """The UPGMA tree of the groups."""
        return scipy.cluster.hierarchy.linkage(self.distances, "average")


def _standardise(values: np.ndarray) -> np.ndarray:
    values = values[:, np.ptp(values, axis=0) > 0]
    return (values - values.mean(0)) / values.std(0)


def _p_value(as_extreme: np.ndarray) -> float:
    return (1 + int(as_extreme.sum())) / (1 + len(as_extreme))


def manova(values: np.ndarray, alpha: float = 0.05, seed: int = 0) -> Manova:
    """Test `(groups, blocks, variables)` values, which have one row for each group in each block."""
    groups, blocks, _ = values.shape
    rows, standard = groups * blocks, _standardise(values.reshape(groups * blocks, -1))
    # Λ does not depend on the variables' basis. In this one the total scatter is the identity.
    white = scipy.linalg.orth(standard, 1e-8) if standard.size else standard
    variables = white.shape[1]
    if not 0 < variables <= rows - groups:
        raise TooFewRows(f"{variables} varying weights need more than {variables + groups - 1} fitted models")
    white = white.reshape(groups, blocks, variables)

    def unexplained(means: np.ndarray) -> np.ndarray:
        """1 / (1 + e) for each eigenvalue e of W⁻¹B, rising."""
        # The two products have the same eigenvalues but for zeros, so the smaller one serves.
        between = means @ means.T if groups < variables else means.T @ means
        shares = 1 - blocks * np.linalg.eigvalsh(between)[::-1]
        return shares[: min(variables, groups - 1)].clip(1e-12, 1)

    means = white.mean(1)
    lambdas = unexplained(means)[::-1].cumprod()[::-1]
    k = np.arange(len(lambdas))
    chi2 = -(rows - 1 - (variables + groups) / 2) * np.log(lambdas)
    p = scipy.stats.chi2.sf(chi2, (variables - k) * (groups - 1 - k))
    within = (np.eye(variables) - blocks * means.T @ means) / (rows - groups)
    distances = scipy.spatial.distance.pdist(means, "mahalanobis", VI=np.linalg.pinv(within, hermitian=True)) ** 2
    rng, order = np.random.default_rng(seed), np.indices((groups, blocks))
    shuffled = np.array(
        [unexplained(white[rng.permuted(order[0], axis=0), order[1]].mean(1)).prod() for _ in range(PERMUTATIONS)]
    )
    dimension = int(np.argmax(np.r_[p > alpha, True]))
    p_permutation = _p_value(shuffled <= lambdas[0] * (1 + 1e-9))
    confirmed = dimension if p_permutation <= alpha else 0
    return Manova(lambdas, chi2, p, dimension, confirmed, distances, variables, p_permutation)


def group_difference(values: np.ndarray, labels: np.ndarray, seed: int = 0) -> tuple[float, float, float]:
    """Pseudo-F, its permutation p and R² for rows `(observers, variables)` in labelled groups.

    Each variable is standardised, and whole rows are permuted.
    """
    standard, (names, codes) = _standardise(values), np.unique(labels, return_inverse=True)
    rng = np.random.default_rng(seed)
    members = np.eye(len(names))[np.r_[[codes], rng.permuted(np.tile(codes, (10 * PERMUTATIONS + 9, 1)), axis=1)]]
    between = np.einsum("pig,ij,pjg->pg", members, standard @ standard.T, members, optimize=True) / members.sum(1)
    explained = between.sum(1) / max(standard.size, 1)
    f = explained[0] / max(1 - explained[0], 1e-12) * (len(values) - len(names)) / (len(names) - 1)
    return f, _p_value(explained[1:] >= explained[0] - 1e-12), explained[0]
