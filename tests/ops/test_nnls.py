import sys

import numpy as np
import pytest
import scipy.optimize
import torch
from hypothesis import given
from hypothesis import strategies as some

import saliency_torch as st

KINDS = ["plain", "positive", "repeated", "nearly repeated", "badly scaled", "zero columns", "low rank", "exact"]


def problem(kind, rows, columns, rng):
    a, b = rng.normal(size=(rows, columns)), rng.normal(size=rows)
    if kind in ("positive", "nearly repeated"):
        a, b = np.abs(a), np.abs(b)
    if kind.endswith("repeated"):
        a = a[:, rng.integers(columns // 2 + 1, size=columns) % columns]
        a = a + 1e-5 * rng.normal(size=a.shape) * (kind != "repeated")
    elif kind == "badly scaled":
        a = a * 10.0 ** rng.uniform(-6, 6, columns)
    elif kind == "zero columns":
        a = a * (rng.random(columns) < 0.6)
    elif kind == "low rank":
        a = rng.random((rows, 3)) @ rng.random((3, columns))
    elif kind == "exact":
        b = a @ rng.normal(size=columns).clip(0)
    return a, b


@pytest.mark.parametrize("kind", KINDS)
@given(rows=some.integers(1, 60), columns=some.integers(1, 30), seed=some.integers(0, 10**6))
def test_nnls_reaches_scipys_optimum(kind, rows, columns, seed):
    a, b = problem(kind, rows, columns, np.random.default_rng(seed))
    x = st.ops.nnls(torch.from_numpy(a), torch.from_numpy(b)).numpy()
    assert (x >= 0).all()
    assert not x[~a.any(0)].any()
    best = scipy.optimize.nnls(a, b, maxiter=10_000)[0]
    assert np.sum((a @ x - b) ** 2) <= np.sum((a @ best - b) ** 2) + 1e-9 * (1 + b @ b)


def test_nnls_solves_a_mixed_batch(device):
    rng = np.random.default_rng(0)
    a, b = (np.stack(parts) for parts in zip(*(problem(kind, 200, 60, rng) for kind in KINDS * 3), strict=True))
    x = st.ops.nnls(torch.from_numpy(a).to(device), torch.from_numpy(b).to(device)).cpu().numpy()
    expected = [scipy.optimize.nnls(*pair, maxiter=10_000)[1] for pair in zip(a, b, strict=True)]
    np.testing.assert_allclose(np.linalg.norm((a @ x[..., None])[..., 0] - b, axis=1), expected, atol=1e-7)


def test_nnls_broadcasts_keeps_the_dtype_and_has_the_true_gradient():
    a, b = torch.randn(2, 1, 12, 5), torch.randn(3, 12)
    x = st.ops.nnls(a, b)
    assert (x.shape, x.dtype) == ((2, 3, 5), torch.float32)
    torch.testing.assert_close(x[1, 2], st.ops.nnls(a[1, 0], b[2]))
    assert torch.autograd.gradcheck(st.ops.nnls, (a.double().requires_grad_(), b.double().requires_grad_()))


def test_nnls_gradient_is_finite_on_collinear_and_zero_columns():
    a = torch.rand(10, 2)[:, [0, 0, 1, 1]] * torch.tensor([1, 1, 1, 0])
    gradients = torch.autograd.grad(st.ops.nnls(a.requires_grad_(), b := torch.rand(10, requires_grad=True))[0], (a, b))
    assert max(gradient.abs().max() for gradient in gradients) < 100


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (torch.ones(3, 2), torch.ones(2)),
        (torch.ones(2, 3, 2), torch.ones(5, 3)),
        (torch.full((3, 2), torch.nan), torch.ones(3)),
    ],
)
def test_nnls_refuses_wrong_input(a, b):
    with pytest.raises(ValueError, match="expected"):
        st.ops.nnls(a, b)


def gradients(a, b, weights):
    a, b = a.clone().requires_grad_(), b.clone().requires_grad_()
    return torch.autograd.grad((st.ops.nnls(a, b) * weights).sum(), (a, b))


@pytest.mark.parametrize("kind", ["plain", "repeated", "low rank", "zero columns", "badly scaled"])
@pytest.mark.parametrize(("rows", "columns"), [(40, 12), (6, 12)])
def test_nnls_gradient_is_that_of_the_pseudo_inverse_on_the_positive_columns(kind, rows, columns, device):
    rng = np.random.default_rng(0)
    a, b = (np.stack(parts) for parts in zip(*(problem(kind, rows, columns, rng) for _ in range(8)), strict=True))
    weights = rng.normal(size=(8, columns)) * np.linalg.norm(a, axis=1)
    on_device = [torch.from_numpy(array).to(device) for array in (a, b, weights)]
    positive = st.ops.nnls(*on_device[:2]).cpu().numpy() > 0
    found = gradients(*on_device)[1].cpu().numpy()
    for i, kept in enumerate(positive):
        lengths = np.linalg.norm(a[i][:, kept], axis=0)
        expected = (weights[i, kept] / lengths) @ np.linalg.pinv(a[i][:, kept] / lengths, 1e-9)
        np.testing.assert_allclose(found[i], expected, rtol=1e-5, atol=1e-6)


def test_the_fit_of_a_low_rank_matrix_has_the_true_gradient():
    def fitted(left, right, b):
        a = left @ right
        return a @ st.ops.nnls(a, b)

    left, right = torch.rand(12, 3, dtype=torch.float64), torch.rand(3, 8, dtype=torch.float64)
    b = (left @ right).sum(1) + 0.01 * torch.randn(12)
    assert (st.ops.nnls(left @ right, b) > 0).sum() > 3
    assert torch.autograd.gradcheck(fitted, [x.requires_grad_() for x in (left, right, b)], atol=1e-4)


def test_nnls_gram_has_the_gradient_of_nnls():
    a, b = torch.randn(4, 12, 5, dtype=torch.float64), torch.randn(4, 12, dtype=torch.float64)
    weights = torch.randn(4, 5)
    expected = gradients(a, b, weights)
    a, b = a.requires_grad_(), b.requires_grad_()
    x = st.ops.nnls_gram(a.mT @ a, (b[:, None] @ a)[:, 0])
    torch.testing.assert_close(torch.autograd.grad((x * weights).sum(), (a, b)), expected)


def test_nnls_finishes_what_pivoting_leaves(monkeypatch):
    monkeypatch.setattr(sys.modules[st.ops.nnls.__module__], "_PIVOTING_ROUNDS", 0)
    a, b = problem("positive", 80, 40, np.random.default_rng(0))
    x = st.ops.nnls(torch.from_numpy(a), torch.from_numpy(b))
    np.testing.assert_allclose(x, scipy.optimize.nnls(a, b)[0], atol=1e-9)


@pytest.mark.parametrize(
    ("a", "b", "shape"), [((0, 4, 3), (0, 4), (0, 3)), ((4, 3), (0, 4), (0, 3)), ((0, 3), (0,), (3,))]
)
def test_nnls_takes_empty_input(a, b, shape):
    x = st.ops.nnls(torch.ones(a, requires_grad=True), torch.ones(b))
    assert x.shape == shape
    assert not x.any()
