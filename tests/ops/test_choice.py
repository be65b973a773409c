"""Which form of an op runs. The CPU stands in for a GPU here, and plain functions for kernels."""

import pytest
import torch

from saliency_torch.ops.kernels import Form, call, choice


@pytest.fixture
def make_op(monkeypatch):
    monkeypatch.setattr(choice, "KERNEL_DEVICES", ("cpu",))
    monkeypatch.setattr(choice, "OPS", {})
    monkeypatch.setattr(choice, "_causes_reported", set())

    def make(kernel, **options):
        def cube(x):
            return x**3

        op = choice.op(kernel="none", example=lambda draw: call(draw(5)), **options)(cube)
        if kernel is not None:
            op.load_kernel = lambda: kernel
        return op

    return make


def marked(x):
    """The cube, but for an input that no example holds."""
    return torch.where(x == 2, -1, x**3)


def right_backward(grad, x):
    return (3 * x * x * grad,)


def broken(x):
    raise RuntimeError("no C compiler")


def test_a_kernel_that_equals_its_definition_is_used_where_it_applies(make_op):
    op = make_op(Form(marked, right_backward), suits=lambda x: len(x) != 2)
    x = torch.tensor([2.0])
    assert op(x).item() == -1
    assert op(x.clone().requires_grad_()).item() == -1
    assert op(x.double()).item() == 8
    assert op(x.repeat(2)).tolist() == [8, 8]
    assert torch.func.vmap(op)(x[None]).item() == 8


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (Form(lambda x: x**2), "result differs"),
        (Form(lambda x: x * torch.nan), "result differs"),
        (Form(lambda x: x[:1] ** 3), "has shape"),
        (Form(broken), "no C compiler"),
        (None, "ModuleNotFoundError"),
    ],
)
def test_a_kernel_that_fails_or_differs_gives_way_with_one_warning(make_op, kernel, cause):
    op = make_op(kernel)
    with pytest.warns(UserWarning, match=f"cube kernel.*{cause}") as caught:
        assert [op(torch.tensor([2.0], requires_grad=tracked)).item() for tracked in (False, False, True)] == [8] * 3
    assert len(caught) == 1


def test_one_cause_is_told_once_for_all_kernels(make_op):
    with pytest.warns(UserWarning) as caught:
        assert [make_op(Form(broken))(torch.tensor([2.0])).item() for _ in range(3)] == [8] * 3
    assert len(caught) == 1


@pytest.mark.parametrize("backward", [lambda grad, x: (2 * x * grad,), lambda grad, x: ()])
def test_a_wrong_backward_pass_gives_way_and_leaves_the_forward_one_in_use(make_op, backward):
    op, x = make_op(Form(marked, backward)), torch.tensor([2.0], requires_grad=True)
    with pytest.warns(UserWarning, match="gradient differs"):
        assert torch.autograd.grad(op(x), x)[0].item() == 12
    assert op(x.detach()).item() == -1


def test_the_trial_works_in_any_mode_and_leaves_the_generator_alone(make_op):
    state = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu"):
        assert make_op(Form(marked, right_backward)).kernel_on(torch.device("cpu"), tracked=True) is not None
    assert torch.equal(state, torch.get_rng_state())


def test_a_short_cut_without_a_backward_pass_gives_way_to_autograd():
    op = choice.op()(lambda x: x**3)
    op.short_cut()(marked)
    x = torch.tensor([2.0], requires_grad=True)
    assert op(x.detach()).item() == -1
    assert torch.autograd.grad(op(x), x)[0].item() == 12
