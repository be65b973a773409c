"""Training a readout by likelihood."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import cast

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from saliency_torch.layers.readout import Readout
from saliency_torch.ops.maps import gaussians
from saliency_torch.ops.resample import Size, size_of

BATCH = 4
"""Images in a step of training."""

_LEAST_STEPS = 100
_WARM_UP_SHARE = 0.1

# The defaults of torch's `OneCycleLR`.
_PEAK_OVER_FIRST_RATE = 25
_FIRST_OVER_LAST_RATE = 1e4
_HIGH_MOMENTUM = 0.95
_LOW_MOMENTUM = 0.85

_TARGET_SIGMA_CELLS = 0.5


def _cosine(start: float, end: float, progress: float) -> float:
    """Half a cosine wave from `start` to `end`, as `progress` goes from 0 to 1."""
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


class OneCycleAdamW:
    """`torch.optim.AdamW` under `OneCycleLR`, through torch's functional form.

    Building one of torch's optimisers imports its compiler, which takes longer than training a small readout.
    """

    def __init__(self, parameters: Iterable[Tensor], steps: int, learning_rate: float, weight_decay: float) -> None:
        self._parameters = list(parameters)
        self._steps = steps
        self._peak_rate = learning_rate
        self._weight_decay = weight_decay
        self._steps_taken = 0
        self._means = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._mean_squares = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._counts = [torch.zeros(()) for _ in self._parameters]

    def _rate_and_momentum(self) -> tuple[float, float]:
        first_rate = self._peak_rate / _PEAK_OVER_FIRST_RATE
        last_rate = first_rate / _FIRST_OVER_LAST_RATE
        peak_step = _WARM_UP_SHARE * self._steps - 1
        if self._steps_taken <= peak_step:
            progress = self._steps_taken / peak_step
            return _cosine(first_rate, self._peak_rate, progress), _cosine(_HIGH_MOMENTUM, _LOW_MOMENTUM, progress)
        progress = (self._steps_taken - peak_step) / (self._steps - 1 - peak_step)
        return _cosine(self._peak_rate, last_rate, progress), _cosine(_LOW_MOMENTUM, _HIGH_MOMENTUM, progress)

    @torch.no_grad()
    def step(self) -> None:
        """Update the parameters from their gradients, and clear those."""
        rate, momentum = self._rate_and_momentum()
        gradients = [cast(Tensor, parameter.grad) for parameter in self._parameters]
        adamw(
            self._parameters,
            gradients,
            self._means,
            self._mean_squares,
            max_exp_avg_sqs=[],
            state_steps=self._counts,
            amsgrad=False,
            beta1=momentum,
            beta2=0.999,
            lr=rate,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for parameter in self._parameters:
            parameter.grad = None
        self._steps_taken += 1


def count_steps(images: int, epochs: int) -> int:
    """How many steps go over `images` that many times. A few images get more passes."""
    return max(epochs * images // BATCH, _LEAST_STEPS)


def draw_batches(images: Sequence[int], steps: int, generator: torch.Generator) -> list[list[int]]:
    """The images of each step, in a new order for every pass."""
    passes = steps * BATCH // len(images) + 1
    order = torch.cat([torch.randperm(len(images), generator=generator) for _ in range(passes)])
    return torch.tensor(images)[order[: steps * BATCH]].view(steps, BATCH).tolist()


def fixation_density(unit_points: Tensor, grid: Size, mask: Tensor | None = None) -> Tensor:
    """What a readout learns to give: fixations `(..., N, 2)` in 0–1 as a density `(..., h, w)` over a grid's cells."""
    rows, columns = grid
    centres = torch.stack([unit_points[..., 0] * columns, unit_points[..., 1] * rows], -1)
    weights = None if mask is None else mask.to(centres)
    blurred = gaussians(centres, _TARGET_SIGMA_CELLS, grid, weights)
    return blurred / blurred.sum((-2, -1), keepdim=True)


@torch.enable_grad()
def train_readout(
    readout: Readout,
    features: Callable[[int], Tensor],
    unit_points: Sequence[Tensor],
    images: Sequence[int],
    seed: int,
    epochs: int = 8,
    learning_rate: float = 2e-3,
    weight_decay: float = 0.5,
    dropout: float = 0.3,
    track: Callable[..., Iterable[list[int]]] | None = None,
) -> Readout:
    """Maximise the likelihood of the fixations on `images`, with AdamW on a one-cycle schedule.

    Args:
        readout: it is trained in place.
        features: gives an image's `(C, h, w)`.
        unit_points: each image's fixations `(N, 2)`, as shares of its sides.
        images: the ones to train on.
        seed: of their order and of the dropout.
        dropout: the share of whole channels that each example lacks.
        track: a `Workspace`'s progress bar.

    Returns:
        `readout`, frozen.
    """

    @functools.cache
    def target(image: int, grid: Size) -> Tensor:
        return fixation_density(unit_points[image], grid)

    generator = torch.Generator().manual_seed(seed)
    steps = count_steps(len(images), epochs)
    batches: Iterable[list[int]] = draw_batches(images, steps, generator)
    if track:
        batches = track(batches, steps, "training", "step")
    optimiser = OneCycleAdamW(readout.requires_grad_().parameters(), steps, learning_rate, weight_decay)
    for batch in batches:
        examples = [(features(image), image) for image in batch]
        for _, same_size in itertools.groupby(examples, lambda example: example[0].shape):
            planes, own_images = zip(*same_size, strict=True)
            inputs = torch.stack(planes)
            is_kept = torch.rand(inputs.shape[:2], generator=generator) >= dropout
            gains = (is_kept / (1 - dropout)).to(inputs, non_blocking=True)
            log_density = readout(inputs, gains)[:, 0]
            targets = torch.stack([target(image, size_of(log_density)) for image in own_images])
            loss = -(targets * log_density).sum() / BATCH
            loss.backward()
        optimiser.step()
    return readout.requires_grad_(False)
