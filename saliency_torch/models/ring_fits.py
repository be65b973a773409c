"""Ways to fit a ring model's weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.checks import require, require_count
from saliency_torch.models.ring_sums import RingSums
from saliency_torch.ops.nnls import nnls_gram


class Problem(NamedTuple):
    """The saccades to fit, and a basis for each model of them.

    A basis is a `(weights, free weights)` matrix that ties weights together or leaves them out.
    """

    rows: Tensor
    bases: Sequence[Tensor]


def _solve_together(
    sums: RingSums, equations: Callable[[Tensor], tuple[Tensor, Tensor]], problems: Sequence[Problem]
) -> Tensor:
    width = max(basis.shape[1] for problem in problems for basis in problem.bases)
    models = []
    for problem in problems:
        gram, target = sums.add_up(problem.rows, equations)
        models += [(gram, target, F.pad(basis, (0, width - basis.shape[1]))) for basis in problem.bases]
    grams, targets, bases = (torch.stack(parts) for parts in zip(*models, strict=True))
    grams = bases.mT @ grams @ bases
    # The sums are float32. Without this, their rounding can leave a collinear problem unbounded.
    grams = grams + 1e-6 * torch.diag_embed(grams.diagonal(dim1=1, dim2=2))
    return (bases @ nnls_gram(grams, (targets[:, None] @ bases)[:, 0])[..., None])[..., 0]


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
    """The paper's least squares: label 1 at each landing, and 0 at `negatives` places away from the fixations."""

    negatives: int = 1

    def __post_init__(self) -> None:
        require_count("negatives", self.negatives)

    def solve(self, sums: RingSums, problems: Sequence[Problem]) -> Tensor:
        """The weights `(models, weights)`."""
        return _solve_together(sums, sums.sample_equations, problems)


@dataclass(frozen=True)
class SVMFit(SampledFit):
    """scikit-learn's linear SVM on the same samples, as in Judd et al. (2009). Weights may be negative."""

    cost: float = 1.0

    def solve(self, sums: RingSums, problems: Sequence[Problem]) -> Tensor:
        """The weights `(models, weights)`. The intercept does not change a map's NSS, and is dropped."""
        from sklearn.svm import LinearSVC

        require(self.cost > 0, "a positive cost", self.cost)
        weights = []
        for rows, bases in problems:
            labels = np.tile([True] + [False] * self.negatives, len(rows))
            for basis in bases:
                samples = torch.cat([sums.design(piece) @ basis for piece in sums.pieces(rows)]).flatten(0, 1)
                svm = LinearSVC(C=self.cost, dual=False, random_state=0).fit(samples.cpu().numpy(), labels)
                weights.append(basis @ torch.from_numpy(svm.coef_[0]).to(basis))
        return torch.stack(weights)


Fit = ExactFit | SampledFit
