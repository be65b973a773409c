"""Batched non-negative least squares."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import matmul, no_autocast

_RIDGE = 1e-13
"""Keeps a solve on collinear columns finite. It damps steps, and does not move the optimum."""

_NULL_BELOW = 1e-11
"""For the gradient, unit columns are collinear along an eigenvalue of their Gram matrix that is smaller."""

_SMALL_PIVOT = 1e-5
"""A Gram matrix with a smaller squared Cholesky pivot may have such an eigenvalue."""

_FIRST_STEPS = 40
"""Steps of projected gradient, which give pivoting its first guess."""

_PIVOTING_ROUNDS = 12
"""After these, a problem that is still cycling goes to the active-set descent."""

_SHARPENINGS = 4
"""Iterations towards the projector on a null space; see `_pseudo_inverse`."""


def _times(matrix: Tensor, x: Tensor) -> Tensor:
    """The products `(B, N)` of symmetric matrices `(B, N, N)` and vectors `(B, N)`."""
    return (x[:, None] @ matrix)[:, 0]


def _where_true(flags: Tensor) -> Tensor:
    """The positions of the true ones among `(B,)` flags. This waits for the GPU."""
    return flags.nonzero()[:, 0]


def _on_support(gram: Tensor, support: Tensor, ridge: float) -> Tensor:
    """`gram` plus `ridge` on its diagonal, with the identity in the rows and columns outside `support`."""
    inside = support.to(gram.dtype)
    matrix = (gram * inside[:, :, None]).mul_(inside[:, None])
    matrix.diagonal(dim1=1, dim2=2).add_(1 - inside + ridge)
    return matrix


def _newton_step(gram: Tensor, target: Tensor, x: Tensor, support: Tensor) -> Tensor:
    """The step from `x` to the minimum over the coordinates in `support`, whatever their signs."""
    downhill = (target - _times(gram, x)) * support
    matrix = _on_support(gram, support, _RIDGE)
    return torch.linalg.solve_ex(matrix.mT, downhill).result


def _descend(gram: Tensor, target: Tensor, x: Tensor, steps: int) -> Tensor:
    """Accelerated projected gradient. A single step never goes uphill.

    Each coordinate's step is one over its row's absolute sum, which bounds the curvature, so no
    eigenvalue or line search is needed.
    """
    rate = 1 / gram.abs().sum(-1).clamp(min=1)
    ahead = x
    for step in range(steps):
        previous = x
        downhill = target - _times(gram, ahead)
        x = ahead.addcmul(rate, downhill).relu_()
        momentum = step / (step + 3)
        ahead = previous.lerp(x, 1 + momentum)
    return x


def _is_optimal(gram: Tensor, target: Tensor, x: Tensor, tolerance: float) -> Tensor:
    """Whether each `x` ≥ 0 meets the Karush–Kuhn–Tucker conditions, relative to the gradient's terms."""
    slope = _times(gram, x) - target
    violation = torch.where(x > 0, slope.abs(), -slope).amax(-1)
    scale = (_times(gram.abs(), x) + target.abs()).amax(-1)
    return violation <= tolerance * scale


def _pivot(gram: Tensor, target: Tensor, x: Tensor, rounds: int) -> Tensor:
    """Block principal pivoting (Júdice and Pires, 1994): exchange every misplaced coordinate at once.

    It nearly always finds the positive coordinates in a few rounds, but it can cycle.
    """
    result = x.clone()
    rows = torch.arange(len(x), device=x.device)
    support = x > 0
    for _ in range(rounds):
        x = x * support
        x = x + _newton_step(gram, target, x, support)
        result[rows] = x
        downhill = target - _times(gram, x)
        noise = _RIDGE * target.abs().amax(-1, keepdim=True)
        wanted = torch.where(support, x > 0, downhill > noise)
        changed = _where_true((wanted != support).any(-1))
        if not len(changed):
            break
        support = wanted
        if len(changed) < len(rows):
            rows = rows[changed]
            gram = gram[changed]
            target = target[changed]
            x = x[changed]
            support = support[changed]
    return result.relu_()


def _solve_face(gram: Tensor, target: Tensor, x: Tensor) -> Tensor:
    """Minimise over the positive coordinates of `x`, dropping each one that reaches zero on the way."""
    x = x.clone()
    rows = torch.arange(len(x), device=x.device)
    while len(rows):
        point = x[rows]
        step = _newton_step(gram, target, point, point > 0)
        room = torch.where(step < 0, point / -step, torch.inf)
        length = room.amin(-1, keepdim=True).clamp(max=1)
        stays_positive = room > length
        x[rows] = (point + length * step).relu() * stays_positive

        blocked = _where_true(length[:, 0] < 1)
        rows = rows[blocked]
        gram = gram[blocked]
        target = target[blocked]
    return x


def _solve(gram: Tensor, target: Tensor, tolerance: float, max_rounds: int) -> Tensor:
    """Pivot, and finish what that leaves by an active-set descent, which is slower but always ends."""
    x = _descend(gram, target, torch.zeros_like(target), _FIRST_STEPS)
    x = _pivot(gram, target, x, _PIVOTING_ROUNDS)
    rows = torch.arange(len(x), device=x.device)
    for _ in range(max_rounds):
        unsolved = _where_true(~_is_optimal(gram, target, x[rows], tolerance))
        if not len(unsolved):
            return x
        rows = rows[unsolved]
        gram = gram[unsolved]
        target = target[unsolved]
        start = _descend(gram, target, x[rows], steps=1)
        x[rows] = _solve_face(gram, target, start)
    raise RuntimeError(f"nnls: {len(rows)} problems missed the tolerance {tolerance} in {max_rounds} rounds")


def _pseudo_inverse(gram: Tensor, support: Tensor) -> Tensor:
    """The pseudo-inverse of `gram` on `support`, without eigenvectors, which a GPU finds one matrix at a time.

    With N the projector on the null space, it is (G + N)⁻¹ − N. The eigenvalues of ε (G + εI)⁻¹ are
    near 1 on that space and near 0 off it, and 3N² − 2N³ takes them the rest of the way.
    """
    damped = _on_support(gram, support, _NULL_BELOW)
    null = _NULL_BELOW * torch.linalg.inv_ex(damped).inverse
    for _ in range(_SHARPENINGS):
        square = null @ null
        null = torch.baddbmm(square, square, null, beta=3, alpha=-2)
    invertible = _on_support(gram, support, 0) + null
    return torch.linalg.inv_ex(invertible).inverse - null


def _shortest_step(gram: Tensor, support: Tensor, downhill: Tensor) -> Tensor:
    """The Newton step on `support`, or where its columns are collinear, the shortest of the many."""
    matrix = _on_support(gram, support, 0)
    factor, failed = torch.linalg.cholesky_ex(matrix)
    smallest_pivot = factor.diagonal(dim1=1, dim2=2).amin(-1).square()
    singular = _where_true((failed != 0) | (smallest_pivot < _SMALL_PIVOT))
    matrix[singular] = torch.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)
    downhill = downhill * support
    step = torch.linalg.solve_ex(matrix.mT, downhill).result
    if len(singular):
        inverse = _pseudo_inverse(gram[singular], support[singular])
        step = step.index_copy(0, singular, _times(inverse, downhill[singular]))
    return step * support


class _Solution:
    """The solutions `x` `(B, N)` for Gram matrices `(B, N, N)` and targets `(B, N)`, with no gradient yet."""

    def __init__(self, gram: Tensor, target: Tensor, tolerance: float, max_rounds: int) -> None:
        gram = gram.detach()
        target = target.detach()
        if not (gram.sum() + target.sum()).isfinite():
            raise ValueError("expected finite values, got NaN or infinity")
        diagonal = gram.diagonal(dim1=1, dim2=2)
        self._scale = torch.where(diagonal > 0, diagonal.rsqrt(), 0)
        self._unit_gram = (gram * self._scale[:, :, None]).mul_(self._scale[:, None])
        for_unit_columns = _solve(self._unit_gram, target * self._scale, tolerance, max_rounds)
        self.x = self._scale * for_unit_columns

    def with_gradient(self, downhill: Tensor) -> Tensor:
        """`x`, differentiable in whatever `downhill`, which is t − Gx, depends on.

        A Newton step on the positive coordinates is zero at the solution, and carries its derivative.
        """
        if not downhill.requires_grad:
            return self.x
        support = self.x > 0
        step = self._scale * _shortest_step(self._unit_gram, support, downhill * self._scale)
        return self.x + (step - step.detach())


def _in_float64(A: Tensor, *others: Tensor) -> Iterator[list[Tensor]]:
    """Matching pieces of batches, so that a float32 `A` is never copied whole."""
    length = piece_length(A, 8 * A.shape[1] * A.shape[2])
    for pieces in zip(*(tensor.split(length) for tensor in (A, *others)), strict=True):
        yield [piece.double() for piece in pieces]


class _Downhill(torch.autograd.Function):
    """Stands for Aᵀ(b − Ax) where only its gradient in A `(B, M, N)` and b `(B, K, M)` is used.

    Autograd would write a tensor of A's size three times. This writes one, as a product of low rank.
    """

    @staticmethod
    def forward(A: Tensor, b: Tensor, x: Tensor) -> Tensor:
        return torch.zeros_like(x)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None]:
        A, b, x = ctx.saved_tensors

        def times_a(vectors: Tensor) -> Tensor:
            return torch.cat([rows @ matrix.mT for matrix, rows in _in_float64(A, vectors)])

        b_gradient = times_a(gradient)
        if not ctx.needs_input_grad[0]:
            return None, b_gradient.to(b.dtype), None
        precision = torch.promote_types(A.dtype, torch.float32)
        residual = b - times_a(x)
        left = torch.cat([residual, -b_gradient], 1).to(precision)
        right = torch.cat([gradient, x], 1).to(precision)
        with no_autocast(A):
            a_gradient = matmul(left.mT, right)
        return a_gradient.to(A.dtype), b_gradient.to(b.dtype), None


def _nnls_shared(A: Tensor, b: Tensor, tolerance: float, max_rounds: int) -> Tensor:
    """Solutions `(B, K, N)` in float64, for matrices `(B, M, N)` with K right-hand sides `(B, K, M)` each."""
    grams = []
    targets = []
    for matrix, sides in _in_float64(A.detach(), b.detach()):
        grams.append(matrix.mT @ matrix)
        targets.append(sides @ matrix)
    target = torch.cat(targets)
    gram = torch.cat(grams)[:, None].expand(*target.shape, -1)
    solution = _Solution(gram.flatten(0, 1), target.flatten(0, 1), tolerance, max_rounds)
    downhill = _Downhill.apply(A, b, solution.x.view(target.shape))
    return solution.with_gradient(downhill.flatten(0, 1)).view(target.shape)


def nnls_gram(gram: Tensor, target: Tensor, tolerance: float = 1e-12, max_rounds: int = 1000) -> Tensor:
    """`nnls` from the normal equations: minimise xᵀGx − 2xᵀt over x ≥ 0.

    G and t add up over blocks of rows, so A need never exist.

    Args:
        gram: G = AᵀA, `(..., N, N)`.
        target: t = Aᵀb, `(..., N)`.
        tolerance, max_rounds: as for `nnls`.

    Returns:
        `(..., N)`.

    Example:
        >>> nnls_gram(4 * torch.eye(2), torch.tensor([6.0, -2.0]))
        tensor([1.5000, 0.0000])
    """
    n = gram.shape[-1] if gram.ndim else 0
    if not n or gram.shape[-2:] != (n, n) or gram.shape[:-1] != target.shape:
        raise ValueError(f"expected (..., N, N) and (..., N), got {tuple(gram.shape)} and {tuple(target.shape)}")
    grams = gram.double().reshape(-1, n, n)
    targets = target.double().reshape(-1, n)
    solution = _Solution(grams, targets, tolerance, max_rounds)
    x = solution.with_gradient(targets - _times(grams, solution.x))
    return x.reshape(target.shape).to(target.dtype)


def nnls(A: Tensor, b: Tensor, tolerance: float = 1e-12, max_rounds: int = 1000) -> Tensor:
    """Minimise ‖Ax − b‖ over x ≥ 0.

    Projected gradient guesses the positive coordinates, and block pivoting corrects them. The work
    is in float64 on unit-length columns, and an all-zero column gets 0. The gradient holds the set
    of positive coordinates fixed; collinear columns share it equally. The call waits for the GPU.

    Args:
        A: `(..., M, N)`.
        b: `(..., M)`. The leading dimensions broadcast with those of `A`.
        tolerance: of the Karush–Kuhn–Tucker conditions, relative to the gradient's terms.
        max_rounds: of the active-set descent, which finishes what pivoting leaves.

    Returns:
        `(..., N)`.

    Example:
        >>> nnls(torch.eye(2), torch.tensor([3.0, -1.0]))
        tensor([3., 0.])
    """
    shapes = f"{tuple(A.shape)} and {tuple(b.shape)}"
    if A.ndim < 2 or b.ndim < 1 or A.shape[-2] != b.shape[-1] or not A.shape[-1]:
        raise ValueError(f"expected A (..., M, N) and b (..., M), got {shapes}")
    if not (A.is_floating_point() and b.is_floating_point()):
        raise ValueError(f"expected floating-point tensors, got {A.dtype} and {b.dtype}")
    try:
        batch = np.broadcast_shapes(A.shape[:-2], b.shape[:-1])
    except ValueError:
        raise ValueError(f"expected leading dimensions that broadcast, got {shapes}") from None

    # The dimensions along which one matrix serves several right-hand sides go last.
    rows, columns = A.shape[-2:]
    missing_dims = len(batch) + 2 - A.ndim
    own_batch = (1,) * missing_dims + A.shape[:-2]
    shared = [dim for dim, length in enumerate(own_batch) if length == 1]
    last = list(range(len(batch) - len(shared), len(batch)))
    sides = b.expand(*batch, rows).movedim(shared, last)
    matrices = A.reshape(math.prod(own_batch), rows, columns)
    sides_each = math.prod(batch[dim] for dim in shared)

    sides_by_matrix = sides.reshape(len(matrices), sides_each, rows)
    x = _nnls_shared(matrices, sides_by_matrix, tolerance, max_rounds)
    x = x.view(*sides.shape[:-1], columns).movedim(last, shared)
    return x.to(torch.promote_types(A.dtype, b.dtype)).contiguous()
