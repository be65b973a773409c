"""A small readout for each fold of the images, all trained at once.

One such readout is too small to keep a GPU busy: its time goes into starting operations. Here each
example carries its own fold's weights, so one set of operations serves every fold.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from saliency_torch.layers.readout import Readout, to_log_density
from saliency_torch.models.training import BATCH, OneCycleAdamW, count_steps, draw_batches
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import matmul

HIDDEN = 16
_EPOCHS = 8
_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 0.01

_SCRATCH_PLANES = 8 * HIDDEN
"""A step of training keeps about this many planes of an example's size."""


def _filter_planes(planes: Tensor, kernels: Tensor, padding: int) -> Tensor:
    """Correlate each of `(N, H, W)` planes with its own of `(N, h, w)` kernels."""
    return F.conv2d(planes[None], kernels[:, None], padding=padding, groups=len(planes))[0]


class _DepthwiseConvolution(torch.autograd.Function):
    """`_filter_planes` that keeps the size. Both gradients are such filters too: on a CPU, five times torch's speed."""

    @staticmethod
    def forward(ctx: Any, planes: Tensor, kernels: Tensor) -> Tensor:
        ctx.save_for_backward(planes, kernels)
        return _filter_planes(planes, kernels, kernels.shape[-1] // 2)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        planes, kernels = ctx.saved_tensors
        radius = kernels.shape[-1] // 2
        return _filter_planes(gradient, kernels.flip(1, 2), radius), _filter_planes(planes, gradient, radius)


class _Example(NamedTuple):
    fold: int
    features: Tensor
    target: Tensor


class FoldReadouts:
    """For each of `folds`, the weights of a `Readout(channels, HIDDEN, blocks=1, upsample=1, seed=seed)`.

    Attributes:
        weights: `(folds, P)`, each row in the order of that readout's `parameters()`.
    """

    def __init__(self, channels: int, folds: int, seed: int, device: torch.device) -> None:
        readout = Readout(channels, HIDDEN, blocks=1, upsample=1, seed=seed)
        self._seed = seed
        self._shapes = {name: parameter.shape for name, parameter in readout.named_parameters()}
        self._one_hot = torch.eye(folds, device=device).unbind()
        self.weights = parameters_to_vector(readout.parameters()).detach().to(device).repeat(folds, 1)

    def _weights_of(self, folds: Sequence[int]) -> dict[str, Tensor]:
        """Each parameter as `(B, its size)`."""
        # A product, since indexing would wait for a GPU, and add up its gradient there in no fixed order.
        chosen = matmul(torch.stack([self._one_hot[fold] for fold in folds]), self.weights)
        parts = chosen.split([shape.numel() for shape in self._shapes.values()], 1)
        return dict(zip(self._shapes, parts, strict=True))

    def __call__(self, features: Tensor, folds: Sequence[int]) -> Tensor:
        """The log-densities `(B, 1, h, w)` that the readouts of `folds` give, one for each of `(B, C, h, w)`."""
        count, _, height, width = features.shape
        weights = self._weights_of(folds)

        def by_cell(layer: str, inputs: Tensor) -> Tensor:
            """A layer that mixes the channels of each cell, `(B, C, cells)` to `(B, HIDDEN, cells)`."""
            matrix = weights[f"{layer}.weight"].view(count, HIDDEN, -1)
            return torch.baddbmm(weights[f"{layer}.bias"][..., None], matrix, inputs)

        hidden = F.gelu(by_cell("first", features.flatten(2)))

        # `Readout`'s one residual block: its layer 0 filters each unit, and its layer 1 mixes them.
        kernel_size = self._shapes["blocks.0.0.weight"][2:]
        kernels = weights["blocks.0.0.weight"].reshape(-1, *kernel_size)
        around = _DepthwiseConvolution.apply(hidden.view(-1, height, width), kernels)
        around = around.reshape(hidden.shape) + weights["blocks.0.0.bias"][..., None]
        hidden = hidden + F.gelu(by_cell("blocks.0.1", around))

        outputs = torch.bmm(weights["last.weight"][:, None], hidden)
        center = weights["center"].view(count, 1, *self._shapes["center"])
        return to_log_density(outputs.view(count, 1, height, width), center)

    def _add_gradients(self, examples: list[_Example]) -> None:
        """For examples of one size."""
        target = examples[0].target
        step = piece_length(target, _SCRATCH_PLANES * target.nbytes)
        for start in range(0, len(examples), step):
            folds, features, targets = zip(*examples[start : start + step], strict=True)
            log_density = self(torch.stack(features), folds)
            loss = -(torch.stack(targets) * log_density).sum() / BATCH
            loss.backward()

    @torch.enable_grad()
    def fit(
        self,
        features: Callable[[int, int], Tensor],
        targets: Callable[[int], Tensor],
        folds: np.ndarray,
        track: Callable[..., Iterable[int]],
    ) -> None:
        """Maximise each readout's likelihood on the images outside its fold, as `train_readout` does without dropout.

        Args:
            features: gives `(C, h, w)` for a readout's fold and an image.
            targets: gives an image's `fixation_density`, `(1, h, w)`.
            folds: each image's.
            track: a `Workspace`'s progress bar.
        """
        training_images = [np.flatnonzero(folds != fold).tolist() for fold in range(len(self.weights))]
        steps = count_steps(max(map(len, training_images)), _EPOCHS)
        batches = []
        for images in training_images:
            generator = torch.Generator().manual_seed(self._seed)
            batches.append(draw_batches(images, steps, generator))

        optimiser = OneCycleAdamW([self.weights.requires_grad_()], steps, _LEARNING_RATE, _WEIGHT_DECAY)
        for step in track(range(steps), steps, "combined", "step"):
            by_size = defaultdict(list)
            for fold, own_batches in enumerate(batches):
                for image in own_batches[step]:
                    example = _Example(fold, features(fold, image), targets(image))
                    by_size[example.target.shape].append(example)
            for examples in by_size.values():
                self._add_gradients(examples)
            optimiser.step()
        self.weights.requires_grad_(False)
