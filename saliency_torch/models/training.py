"""Training a readout by likelihood."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from saliency_torch.layers.readout import Readout
from saliency_torch.ops.maps import gaussians
from saliency_torch.ops.resample import Size, size_of

_BATCH = 4
_LEAST_STEPS = 100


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

    `features(i)` gives image i's `(C, h, w)`, and `unit_points[i]` its fixations `(N, 2)` in 0–1.
    `dropout` removes whole channels. `track` is a `Workspace`'s progress bar.
    """

    @functools.cache
    def target(image: int, grid: Size) -> Tensor:
        points = unit_points[image]
        blurred = gaussians(points * points.new_tensor(grid[::-1]), 0.5, grid)
        return blurred / blurred.sum()

    generator = torch.Generator().manual_seed(seed)
    steps = max(epochs * len(images) // _BATCH, _LEAST_STEPS)
    order = torch.cat(
        [torch.randperm(len(images), generator=generator) for _ in range(steps * _BATCH // len(images) + 1)]
    )
    optimiser = torch.optim.AdamW(readout.requires_grad_().parameters(), learning_rate, weight_decay=weight_decay)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, learning_rate, total_steps=steps, pct_start=0.1)
    batches = order[: steps * _BATCH].view(steps, _BATCH).tolist()
    for batch in track(batches, steps, "training", "step") if track else batches:
        drawn = [(features(images[position]), images[position]) for position in batch]
        for _, same_size in itertools.groupby(drawn, lambda example: example[0].shape):
            planes, some = zip(*same_size, strict=True)
            inputs = torch.stack(planes)
            keep = (torch.rand(inputs.shape[:2], generator=generator) >= dropout).to(inputs) / (1 - dropout)
            log_density = readout(inputs, keep)[:, 0]
            targets = torch.stack([target(image, size_of(log_density)) for image in some])
            (-(targets * log_density).sum() / _BATCH).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return readout.requires_grad_(False)
