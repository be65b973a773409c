"""Ways to fit a ring model's weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.checks import require_count, require_positive
from saliency_torch.models.ring_sums import Equations, RingSums
from saliency_torch.ops.nnls import nnls_gram

_RIDGE = 1e-6
"""The share by which a Gram matrix's diagonal is raised.

The sums are float32. Without it, their rounding can leave a collinear problem unbounded.
"""


class Problem(NamedTuple):
    """The saccades to fit, and a basis for each model of them.

    A basis is a `(weights, free weights)` matrix that ties weights together or leaves them out.
    """

    rows: Tensor
    bases: Sequence[Tensor]


def _solve_together(sums: RingSums, equations: Callable[[Tensor], Equations], problems: Sequence[Problem]) -> Tensor:
    """The weights of all the problems' models, from one batch of non-negative least squares."""
    # Columns of zeros bring every basis to the same number of free weights.
    width = max(basis.shape[1] for problem in problems for basis in problem.bases)
    models = []
    for problem in problems:
        gram, target = sums.add_up(problem.rows, equations)
        for basis in problem.bases:
            padded_basis = F.pad(basis, (0, width - basis.shape[1]))
            models.append((gram, target, padded_basis))
    grams, targets, bases = map(torch.stack, zip(*models, strict=True))

    free_grams = bases.mT @ grams @ bases
    free_grams += _RIDGE * torch.diag_embed(free_grams.diagonal(dim1=1, dim2=2))
    free_targets = (targets[:, None] @ bases)[:, 0]
    free_weights = nnls_gram(free_grams, free_targets)
    return (bases @ free_weights[..., None])[..., 0]


@dataclass(frozen=True)
class ExactFit:
    """Least squares with every cell as a negative, and the features centred on each saccade's map.

    It minimises wᵀCw − 2wᵀd over w ≥ 0, where C sums the features' covariance over each map and d
    sums the landing's features less the map's mean. It has no sampling noise and aims at NSS.
    """

    negatives: ClassVar[int] = 0

    def solve(self, sums: RingSums, problems: Sequence[Problem]) -> Tensor:
        """The weights `(models, weights)`."""
        return _solve_together(sums, sums.centred_equations, problems)


@dataclass(frozen=True)
class SampledFit:
    """The paper's least squares: label 1 at each landing, and 0 at places away from the trial's fixations.

    Args:
        negatives: the places that are drawn for each saccade.
    """

    negatives: int = 1

    def __post_init__(self) -> None:
        require_count("negatives", self.negatives)

    def solve(self, sums: RingSums, problems: Sequence[Problem]) -> Tensor:
        """The weights `(models, weights)`."""
        return _solve_together(sums, sums.sample_equations, problems)


@dataclass(frozen=True)
class SVMFit(SampledFit):
    """scikit-learn's linear SVM on the same samples, as in Judd et al. (2009). Weights may be negative.

    Args:
        negatives: the places that are drawn for each saccade.
        cost: the SVM's C. A lower one shrinks the weights more.
    """

    cost: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("cost", self.cost)

    def solve(self, sums: RingSums, problems: Sequence[Problem]) -> Tensor:
        """The weights `(models, weights)`. The intercept does not change a map's NSS, and is dropped."""
        from sklearn.svm import LinearSVC

        weights = []
        for rows, bases in problems:
            labels = np.tile([True] + [False] * self.negatives, len(rows))
            for basis in bases:
                samples = torch.cat([sums.design(piece) @ basis for piece in sums.pieces(rows)]).flatten(0, 1)
                svm = LinearSVC(C=self.cost, dual=False, random_state=0).fit(samples.cpu().numpy(), labels)
                weights.append(basis @ torch.from_numpy(svm.coef_[0]).to(basis))
        return torch.stack(weights)


Fit = ExactFit | SampledFit
