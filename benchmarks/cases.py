"""What is timed, against which peers, and how their answers are compared.

A floor counts the bytes that must cross memory (the input once, the output once) and the
arithmetic of the algorithm used, for one item.
"""

import functools
import importlib.util
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.optimize
import torch
from torch import Tensor

import saliency_torch as st
from benchmarks import baselines
from benchmarks.timing import Call


@dataclass
class Case:
    """`peers` gives each peer's call and its items a call. `check` returns a measure, the gap and its limit."""

    name: str
    call: Call
    items: int
    floor: dict[str, float]
    peers: dict[str, tuple[Call, int]] = field(default_factory=dict)
    check: Callable[[], tuple[str, float, float]] | None = None
    backward: Call | None = None
    compiled: Call | None = None
    one_image: Call | None = None


def _gradient(output: Tensor | dict[Any, Tensor], source: Tensor) -> Tensor:
    """That of half the sum of squares, whose own gradient is the output and so takes no time."""
    parts = list(output.values()) if isinstance(output, dict) else [output]
    return torch.autograd.grad(parts, source, [part.detach() for part in parts])[0]


def _torchgmm(pixels: np.ndarray, device: torch.device) -> Tensor:
    from torchgmm.bayes import GaussianMixture

    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": device.type, "devices": 1}
    mixture = GaussianMixture(15, covariance_type="full", covariance_regularization=0.1, trainer_params=quiet)
    data = torch.from_numpy(pixels).float()
    with warnings.catch_warnings(action="ignore"):
        return mixture.fit(data).predict_proba(data)


def layer_cases(batches: list[Tensor]) -> Iterator[Case]:
    """Every layer through its default call."""
    first, (count, _, *size) = batches[0][:1], batches[0].shape
    pixels, device = math.prod(size), first.device
    photos = [np.ascontiguousarray(image.permute(1, 2, 0).cpu()) for batch in batches for image in batch[:4]]
    fft = 2.5 * pixels * math.log2(pixels)

    def case(layer: torch.nn.Module, planes_out: float, work: dict[str, float], **rest: Any) -> Case:
        def backward(i: int) -> Tensor:
            images = batches[i % len(batches)].detach().requires_grad_()
            return _gradient(layer(images), images)

        floor = {"bytes": 4 * pixels * (3 + planes_out), **work}
        compile_once = functools.cache(lambda: torch.compile(layer, fullgraph=True))
        return Case(
            type(layer).__name__,
            lambda i: layer(batches[i % len(batches)]),
            count,
            floor,
            backward=backward,
            compiled=lambda i: compile_once()(batches[i % len(batches)]),
            one_image=lambda i: layer(batches[i % len(batches)][:1]),
            **rest,
        )

    def on_photos(function: Callable[[np.ndarray], Any]) -> tuple[Call, int]:
        return lambda i: function(photos[i % len(photos)]), 1

    def same_map(
        ours: Callable[[], Tensor], theirs: Callable[[], np.ndarray]
    ) -> Callable[[], tuple[str, float, float]]:
        return lambda: ("1 − correlation", 1 - np.corrcoef(ours().cpu().ravel(), theirs().ravel())[0, 1], 1e-3)

    def reference(images: Tensor) -> dict[Any, Tensor]:
        return baselines.plenoptic_pyramid(tuple(size), str(device))(images)

    def same_bands() -> tuple[str, float, float]:
        ours = st.SteerablePyramid()(first)
        return (
            "share of a band's peak",
            max(float((ours[k] - x).abs().max() / x.abs().max()) for k, x in reference(first).items()),
            1e-4,
        )

    def same_likelihood() -> tuple[str, float, float]:
        def shortfall(photo: np.ndarray) -> float:
            image = torch.from_numpy(photo).permute(2, 0, 1)[None].to(device)
            lab = st.ops.rgb_to_lab(image.double()).flatten(2)[0].T.cpu().numpy()
            return baselines.fit_colours(lab, 15).score(lab) - baselines.as_sklearn(
                *st.ColorClusters().fit(image)
            ).score(lab)

        return "nats a pixel below the peer", float(np.mean([shortfall(photo) for photo in photos[:4]])), 0.02

    yardstick = {"plenoptic's pyramid": (lambda i: reference(batches[i % len(batches)]), count)}
    yield case(st.SteerablePyramid(), 27, {"float32": 30 * fft}, peers=yardstick, check=same_bands)
    yield case(
        st.Torralba(), 1, {"float32": 45 * fft + 2000 * pixels},
        peers={"plenoptic and NumPy": on_photos(baselines.torralba)},
        check=same_map(lambda: st.Torralba(wrap=True)(first), lambda: baselines.torralba(photos[0])),
    )  # fmt: skip
    yield case(st.GBVS(), 1, {"float32": 24 * 768**2 * 2 + 50 * pixels + fft}, peers=yardstick)
    yield case(st.IttiKoch(), 1, {"float32": 50 * pixels + fft}, peers=yardstick)
    mixtures = {
        "scikit-learn": on_photos(
            lambda x: baselines.fit_colours(lab := baselines.lab_pixels(x), 15).predict_proba(lab)
        )
    }
    if importlib.util.find_spec("torchgmm"):
        mixtures["torchgmm"] = on_photos(lambda x: _torchgmm(baselines.lab_pixels(x), device))
    clusters = {"float32": (60 + 34 * 15) * pixels + 600 * 430_000}
    yield case(st.ColorClusters(), 15, clusters, peers=mixtures, check=same_likelihood)

    def own_mixture() -> Any:
        return baselines.as_sklearn(*st.Liu().fit(first))

    contrast, boxes = 45 * pixels, 35_000 * 64 * 12 + 200 * 120_000
    colours = (60 + 34 * 6) * pixels + 240 * 115_000
    for layer, work, baseline, takes_mixture in (
        (st.MultiscaleContrast(), {"float32": contrast}, baselines.multiscale_contrast, False),
        (st.CenterSurroundHistogram(), {"float32": boxes}, baselines.center_surround, False),
        (st.ColorSpatialDistribution(), {"float32": colours}, baselines.color_distribution, True),
        (st.Liu(), {"float32": contrast + boxes + colours}, baselines.liu, True),
    ):
        check = same_map(
            lambda f=layer: f(first), lambda f=baseline, m=takes_mixture: f(photos[0], *([own_mixture()] if m else []))
        )
        peers = {"NumPy and OpenCV": on_photos(baseline)}
        if isinstance(layer, st.Liu):
            peers["the same, fitting every pixel"] = on_photos(
                lambda x: baselines.liu(x, baselines.fit_colours(baselines.lab_pixels(x), 6))
            )
        yield case(layer, 1, work, peers=peers, check=check)


def pretrained_cases(batches: list[Tensor], wanted: Callable[[str], bool]) -> Iterator[Case]:
    """The layers whose weights may be out of reach. Those are named and passed over."""
    import kornia

    count, pixels, device = len(batches[0]), batches[0][0, 0].numel(), batches[0].device
    try:
        if wanted("FaceMap"):
            faces, detector = st.FaceMap(), kornia.contrib.FaceDetector(confidence_threshold=0.8).to(device)
            peer = torch.no_grad()(lambda i: detector(255 * batches[i % len(batches)]))

            def same_faces() -> tuple[str, float, float]:
                return "faces more or fewer", abs(int(faces.detect(batches[0])[1].sum()) - sum(map(len, peer(0)))), 0

            yield Case(
                "FaceMap",
                lambda i: faces(batches[i % len(batches)]),
                count,
                {"bytes": 16 * pixels},
                {"kornia's detector": (peer, count)},
                same_faces,
            )
        if wanted("DeepSaliency"):
            deep, some = st.DeepSaliency().to(device), [batch[:16] for batch in batches]
            tokens = deep.features.patches
            floor = {"bytes": 16 * pixels, "float32": 2 * 21.3e6 * tokens + 12 * 4 * 384 * tokens**2}

            def backward(i: int) -> Tensor:
                images = some[i % len(some)].detach().requires_grad_()
                return _gradient(deep(images), images)

            yield Case("DeepSaliency", lambda i: deep(some[i % len(some)]), len(some[0]), floor, backward=backward)
    except (OSError, RuntimeError, ModuleNotFoundError) as error:
        print(f"A pretrained layer was not timed: {error}")


def nnls_case(device: torch.device, skewed: bool = False) -> Case:
    """256 problems of 2000×60 with non-negative, correlated columns, as saliency features are; `skewed` cubes them."""
    generator = torch.Generator().manual_seed(0)
    a = torch.rand(256, 2000, 60, generator=generator, dtype=torch.float64) ** (3 if skewed else 1)
    b = (a @ torch.randn(256, 60, 1, generator=generator, dtype=a.dtype).add(0.3))[..., 0] + torch.randn(
        256, 2000, generator=generator, dtype=a.dtype
    )
    A, B = a.to(device), b.to(device)

    def loop(_: int) -> np.ndarray:
        return np.array([scipy.optimize.nnls(*problem)[0] for problem in zip(a.numpy(), b.numpy(), strict=True)])

    def backward(_: int) -> Tensor:
        target = B.detach().requires_grad_()
        return _gradient(st.ops.nnls(A, target), target)

    def check() -> tuple[str, float, float]:
        return "largest difference", float(np.abs(st.ops.nnls(A, B).cpu().numpy() - loop(0)).max()), 1e-8

    return Case(
        "nnls, skewed" if skewed else "nnls",
        lambda _: st.ops.nnls(A, B),
        1,
        {"bytes": a.nbytes, "float64": 2 * a.numel() * 60},
        {"a SciPy loop": (loop, 1)},
        check,
        backward,
    )
