"""Batched non-negative least squares."""

import torch
from torch import Tensor

from saliency_torch.ops.precision import no_autocast

_RIDGE = 1e-13
"""Keeps a solve on collinear columns finite. It damps steps, and does not move the optimum."""


def _times(matrix: Tensor, x: Tensor) -> Tensor:
    return (x[:, None] @ matrix)[:, 0]


def _on_support(gram: Tensor, support: Tensor) -> Tensor:
    """`gram` with the identity in the rows and columns outside `support`."""
    return gram * (support[:, :, None] & support[:, None]) + torch.diag_embed((~support).to(gram.dtype))


def _descend(gram: Tensor, target: Tensor, x: Tensor, steps: int) -> Tensor:
    """Accelerated projected gradient.

    Each coordinate's step is one over its row's absolute sum, which bounds the curvature, so no
    eigenvalue or line search is needed.
    """
    rate = 1 / gram.abs().sum(-1).clamp(min=1)[:, None]
    update = torch.eye(x.shape[-1], dtype=x.dtype, device=x.device) - gram * rate
    offset, x = target[:, None] * rate, x[:, None]
    ahead = x
    for step in range(steps):
        previous, x = x, torch.baddbmm(offset, ahead, update).relu_()
        ahead = previous.lerp(x, 1 + step / (step + 3))
    return x[:, 0]


def _solve_face(gram: Tensor, target: Tensor, x: Tensor) -> Tensor:
    """Minimise over the positive coordinates of `x`, dropping each one that reaches zero on the way."""
    x, rows = x.clone(), torch.arange(len(x), device=x.device)
    ridge = _RIDGE * torch.eye(x.shape[-1], dtype=x.dtype, device=x.device)
    while len(rows):
        point = x[rows]
        support = point > 0
        downhill = (target - _times(gram, point)) * support
        step = torch.linalg.solve_ex(_on_support(gram, support) + ridge, downhill).result
        room = torch.where(step < 0, point / -step, torch.inf)
        length = room.amin(-1, keepdim=True).clamp(max=1)
        x[rows] = (point + length * step).relu() * (room > length)
        blocked = (length[:, 0] < 1).nonzero()[:, 0]
        rows, gram, target = rows[blocked], gram[blocked], target[blocked]
    return x


def _solve(gram: Tensor, target: Tensor, tolerance: float, max_rounds: int) -> Tensor:
    x, rows = torch.zeros_like(target), torch.arange(len(target), device=target.device)
    for round_ in range(max_rounds):
        # Later rounds only free coordinates: single steps keep the descent monotone, so they end.
        point = _solve_face(gram, target, _descend(gram, target, x[rows], 1 if round_ else 80))
        x[rows] = point
        slope = _times(gram, point) - target
        violation = torch.where(point > 0, slope.abs(), -slope).amax(-1)
        scale = (_times(gram.abs(), point) + target.abs()).amax(-1)
        unsolved = (violation > tolerance * scale).nonzero()[:, 0]
        if not len(unsolved):
            return x
        rows, gram, target = rows[unsolved], gram[unsolved], target[unsolved]
    raise RuntimeError(f"nnls: {len(rows)} problems missed the tolerance {tolerance} in {max_rounds} rounds")


def nnls_gram(gram: Tensor, target: Tensor, tolerance: float = 1e-12, max_rounds: int = 1000) -> Tensor:
    """Minimise xᵀGx − 2xᵀt over x ≥ 0, for G = AᵀA `(..., N, N)` and t = Aᵀb `(..., N)`.

    These two add up over blocks of rows, so A need never exist. See `nnls`.
    """
    n = gram.shape[-1] if gram.ndim else 0
    if not n or gram.shape[-2:] != (n, n) or gram.shape[:-1] != target.shape:
        raise ValueError(f"expected (..., N, N) and (..., N), got {tuple(gram.shape)} and {tuple(target.shape)}")
    g, t = gram.double().reshape(-1, n, n), target.double().reshape(-1, n)
    if not (g.sum() + t.sum()).isfinite():
        raise ValueError("expected finite values, got NaN or infinity")
    diagonal = g.detach().diagonal(dim1=1, dim2=2)
    unit = torch.where(diagonal > 0, diagonal.rsqrt(), 0)
    g, t = g * unit[:, :, None] * unit[:, None], t * unit
    with torch.no_grad():
        x = _solve(g, t, tolerance, max_rounds)
    if g.requires_grad or t.requires_grad:
        # One Newton step on the support is zero at the solution, and carries its derivative.
        inverse = torch.linalg.pinv(_on_support(g.detach(), x > 0), rtol=1e-12, hermitian=True)
        step = _times(inverse, (t - _times(g, x)) * (x > 0)) * (x > 0)
        x = x + (step - step.detach())
    return (x * unit).reshape(target.shape).to(target.dtype)


def nnls(A: Tensor, b: Tensor, tolerance: float = 1e-12, max_rounds: int = 1000) -> Tensor:
    """Minimise ‖Ax − b‖ over x ≥ 0: `(..., M, N)` and `(..., M)` to `(..., N)`.

    Accelerated projected gradient finds the positive coordinates, and a direct solve on them
    finishes. The two alternate until the Karush–Kuhn–Tucker conditions hold to `tolerance`,
    relative to the gradient's terms. Leading dimensions broadcast. The work is in float64 on
    unit-length columns; an all-zero column gets 0. The gradient holds the set of positive
    coordinates fixed. The call waits for the GPU.

    >>> nnls(torch.eye(2), torch.tensor([3.0, -1.0]))
    tensor([3., 0.])
    """
    if A.ndim < 2 or b.ndim < 1 or A.shape[-2] != b.shape[-1]:
        raise ValueError(f"expected A (..., M, N) and b (..., M), got {tuple(A.shape)} and {tuple(b.shape)}")
    if not (A.is_floating_point() and b.is_floating_point()):
        raise ValueError(f"expected floating-point tensors, got {A.dtype} and {b.dtype}")
    if any(m != n and 1 not in (m, n) for m, n in zip(A.shape[-3::-1], b.shape[-2::-1], strict=False)):
        raise ValueError(f"expected leading dimensions that broadcast, got {tuple(A.shape)} and {tuple(b.shape)}")
    with no_autocast(A):
        wide = A.double()
        target = (b.double()[..., None, :] @ wide)[..., 0, :]
        gram = (wide.mT @ wide).expand(*target.shape, -1)
        return nnls_gram(gram, target, tolerance, max_rounds).to(torch.promote_types(A.dtype, b.dtype))
