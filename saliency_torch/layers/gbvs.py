"""Graph-based visual saliency (Harel, Koch and Perona, 2006)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from saliency_torch.checks import require, require_choice, require_count
from saliency_torch.layers.base import Layer
from saliency_torch.layers.early_features import check_channels, early_features, finish_map, split_by_channel
from saliency_torch.ops.early_vision import FLAT_BELOW
from saliency_torch.ops.maps import fit_size, unit_range, varies_by
from saliency_torch.ops.markov import concentration_equilibrium, dissimilarity_equilibrium
from saliency_torch.ops.resample import resize, size_of

_LOG_FLOOR = 1e-3
"""Added to features before their ratio is taken, since they can be zero."""

_ACTIVATION_SIGMA = 0.15
_NORMALIZATION_SIGMA = 0.06
"""The reach of the first and the second walk, as shares of the graph's mean side."""

_BLUR = 0.02
"""The sigma of the master map's blur, as a share of its longer side."""


class GBVS(Layer):
    """Saliency as the time that a random walk spends at each place.

    On each feature map F, the walk moves from cell i to j in proportion to
    d(Fᵢ, Fⱼ) exp(−‖i − j‖² / 2σ²), and so gathers at cells that differ from their neighbourhood.
    The defaults are those of the authors' toolbox. The method as printed in their paper is
    `GBVS(weights="log_ratio", normalization="graph")`.

    The gradient holds fixed which features are constant and whether the image is grey.

    Args:
        channels: letters from D (DKL colour), C (opponent colour), I (intensity) and O (orientation).
        levels: pyramid levels; level 2 is a quarter of the image's size.
        weights: d is the `difference` |Fᵢ − Fⱼ| or the `log_ratio` |log(Fᵢ / Fⱼ)|.
        normalization: concentrate each equilibrium by the `power` 1.5, or by a second walk (`graph`).
        map_size: cells along the longer side of the graph.
        resize: return the image's size, not the graph's.

    Returns:
        Called on images `(B, 3, H, W)` in 0–1, maps `(B, 1, H, W)` in 0–1.

    Example:
        >>> GBVS(resize=False)(torch.rand(2, 3, 120, 160)).shape
        torch.Size([2, 1, 24, 32])
    """

    spreads_nan = True

    def __init__(
        self,
        channels: str = "DIO",
        levels: Sequence[int] = (2, 3, 4),
        weights: str = "difference",
        normalization: str = "power",
        map_size: int = 32,
        resize: bool = True,
    ) -> None:
        super().__init__()
        self.channels = check_channels(channels)
        self.levels = tuple(require_count("levels", level, 0) for level in levels)
        are_rising = list(levels) == sorted(set(levels))
        require(bool(levels) and are_rising, "rising `levels`", levels)
        require_choice("weights", weights, ("difference", "log_ratio"))
        require_choice("normalization", normalization, ("power", "graph"))
        self.weights = weights
        self.normalization = normalization
        self.resize = resize
        self.map_size = require_count("map_size", map_size)

    def compute(self, images: Tensor) -> Tensor:
        maps, varies = self._feature_maps(images)
        total = maps.sum((1, 2)) * varies.any((1, 2))  # Fading would give a flat image a frame.
        size = size_of(images) if self.resize else None
        return finish_map(total[:, None], _BLUR, size)

    def channel_maps(self, images: Tensor) -> Tensor:
        """The unscaled terms of the master map, `(B, channels, levels, h, w)`."""
        return self._run(self._channel_maps, images)

    def _channel_maps(self, images: Tensor) -> Tensor:
        maps, _ = self._feature_maps(images)
        by_channel = split_by_channel(maps, self.channels)
        return torch.stack([part.sum(1) for part in by_channel], 1)

    def _feature_maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Each feature's term `(B, features, levels, h, w)`, and whether it varies."""
        size = fit_size(size_of(images), self.map_size)
        levels, counts = early_features(images, self.channels, self.levels)
        features = torch.stack([resize(level, size) for level in levels], 2)
        varies = varies_by(features, FLAT_BELOW)
        if self.weights == "log_ratio":
            features = (features.clamp(min=0) + _LOG_FLOOR).log()
        mean_side = (size[0] + size[1]) / 2
        activation = dissimilarity_equilibrium(features * varies, _ACTIVATION_SIGMA * mean_side)
        if self.normalization == "graph":
            concentrated = concentration_equilibrium(activation, _NORMALIZATION_SIGMA * mean_side)
            # The second walk would give a constant feature the shape of the lattice.
            normalised = torch.where(varies, concentrated, activation)
        else:
            normalised = activation**1.5
        return normalised * counts[..., None], varies


class GBVSFeatures(Layer):
    """GBVS's map for each channel and level, as features for a model of gaze.

    The defaults are the nine low-level features of Kubota et al. (2012).

    Args:
        channels, levels, normalization: as for `GBVS`.

    Returns:
        Called on images `(B, 3, H, W)` in 0–1, `(B, channels × levels, h, w)` with each map scaled to 0–1.

    Example:
        >>> GBVSFeatures()(torch.rand(1, 3, 120, 160)).shape
        torch.Size([1, 9, 24, 32])
    """

    spreads_nan = True

    def __init__(self, channels: str = "CIO", levels: Sequence[int] = (2, 3, 4), normalization: str = "graph") -> None:
        super().__init__()
        self.gbvs = GBVS(channels, levels, normalization=normalization)
        self.channels = channels
        self.levels = self.gbvs.levels
        self.normalization = normalization

    @property
    def channel_names(self) -> list[str]:
        """Such as `C1`, for colour at the first level."""
        return [f"{channel}{i + 1}" for channel in self.channels for i in range(len(self.levels))]

    def compute(self, images: Tensor) -> Tensor:
        maps = self.gbvs.channel_maps(images)
        return unit_range(maps.flatten(1, 2), flat_below=1e-9)
