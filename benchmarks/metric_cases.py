"""The seven metrics, each alone and all together, beside pysaliency where that is installed."""

import importlib.util
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

import saliency_torch as st
from benchmarks.cases import Case


def _pysaliency(points: Tensor, others: Tensor, targets: Tensor, baseline: Tensor) -> dict[str, Callable]:
    """Its metrics as functions of the first image's map."""
    np.trapz = np.trapezoid  # Its AUC still calls the old name.
    with warnings.catch_warnings(action="ignore"):
        from pysaliency import metrics as peer
        from pysaliency.roc import general_roc
    target, prior = (x[0, 0].double().cpu().numpy() for x in (targets, baseline))
    (xs, ys), (other_xs, other_ys) = (p[0].long().T.cpu().numpy() for p in (points, others))
    density = peer.convert_saliency_map_to_density
    return {
        "nss": lambda x: peer.NSS(x, xs, ys).mean(),
        "auc": lambda x: general_roc(x[ys, xs], x.ravel())[0],
        "sauc": lambda x: general_roc(x[ys, xs], x[other_ys, other_xs])[0],
        "ig": lambda x: np.log2(density(x)[ys, xs] / density(prior)[ys, xs]).mean(),
        "cc": lambda x: peer.CC(x, target),
        "sim": lambda x: peer.SIM(x, target),
        "kl": lambda x: peer.MIT_KLDiv(x, target),
    }


def metric_cases(batches: list[Tensor]) -> Iterator[Case]:
    """With 150 fixations an image, and 20,000 from other images."""
    maps = [st.GBVS()(batch) + 0.01 for batch in batches]
    count, _, height, width = maps[0].shape
    generator = torch.Generator().manual_seed(0)
    points, others = (
        (torch.rand(*shape, 2, generator=generator) * 0.999 * torch.tensor([width, height])).to(maps[0].device)
        for shape in ((count, 150), (1, 20_000))
    )
    targets, baseline = st.ops.gaussians(points, 0.03 * width, (height, width))[:, None], maps[-1][:1].flip(3)
    arguments = {"nss": [points], "auc": [points], "sauc": [points, others], "ig": [points, baseline]}
    arguments |= {name: [targets] for name in ("cc", "sim", "kl")}
    peer = _pysaliency(points, others, targets, baseline) if importlib.util.find_spec("pysaliency") else None
    arrays = [x[0, 0].double().cpu().numpy() for x in maps]

    def case(label: str, names: list[str], values_read: int) -> Case:
        def ours(x: Tensor) -> Tensor:
            return torch.stack([getattr(st.metrics, name)(x, *arguments[name]) for name in names], 1)

        def backward(i: int) -> Tensor:
            x = maps[i % len(maps)].detach().requires_grad_()
            return torch.autograd.grad(ours(x).sum(), x)[0]

        def theirs(i: int) -> list[float]:
            return [peer[name](arrays[i % len(arrays)]) for name in names]

        def check() -> tuple[str, float, float]:
            return "largest difference", float(np.abs(ours(maps[0])[0].cpu().numpy() - theirs(0)).max()), 1e-4

        return Case(
            label,
            lambda i: ours(maps[i % len(maps)]),
            count,
            {"bytes": 4 * values_read},
            {"pysaliency": (theirs, 1)} if peer else {},
            check if peer else None,
            None if label in ("auc", "sauc") else backward,
        )

    pixels = height * width
    yield case("metrics", list(arguments), 3 * pixels)
    for name in arguments:
        yield case(name, [name], {"nss": pixels, "auc": pixels, "sauc": 3 * 20_150}.get(name, 2 * pixels))
