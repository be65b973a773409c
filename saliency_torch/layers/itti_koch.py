"""Centre–surround saliency (Itti, Koch and Niebur, 1998), as the GBVS toolbox computes it."""

import torch
from torch import Tensor

from saliency_torch.layers.base import Layer, require
from saliency_torch.layers.early_features import FLAT_BELOW, check_channels, early_features, sum_by_channel
from saliency_torch.ops.maps import fade_border, fit_size, unit_range
from saliency_torch.ops.resample import blur, resize, size_of
from saliency_torch.ops.taps import round_half_up


def _promote_lone_peaks(maps: Tensor) -> Tensor:
    """Scale each plane to 0–10, then weigh it by how far its peaks' mean lies below the highest."""
    scaled = 10 * unit_range(maps, FLAT_BELOW**2)
    y = scaled.detach()
    beside = torch.maximum(y[..., 1:-1, :-2], y[..., 1:-1, 2:])
    neighbours = beside.maximum(y[..., :-2, 1:-1]).maximum(y[..., 2:, 1:-1])
    peaks = (y[..., 1:-1, 1:-1] >= neighbours.clamp(min=1)).to(y.dtype)
    count = peaks.sum((-2, -1), keepdim=True)
    mean = (scaled[..., 1:-1, 1:-1] * peaks).sum((-2, -1), keepdim=True) / count.clamp(min=1)
    return scaled * torch.where(count > 1, (10 - mean).square(), 1 + 99 * count)


class IttiKoch(Layer):
    """Squared differences between fine and coarse features, favouring maps with one strong peak.

    The gradient holds fixed which cells are peaks and whether the image is grey.

    Args:
        channels: letters from D (DKL colour), C (opponent colour), I (intensity) and O (orientation).
        blur: the last Gaussian's sigma, as a share of the longer side; 0 for none.
        resize: return the image's size, not an eighth of it.

    >>> IttiKoch(resize=False)(torch.rand(1, 3, 240, 320)).shape
    torch.Size([1, 1, 30, 40])
    """

    def __init__(self, channels: str = "CIO", blur: float = 0.03, resize: bool = True) -> None:
        super().__init__()
        require(0 <= blur <= 1, "blur in 0–1", blur)
        self.channels, self.blur, self.resize = check_channels(channels), blur, resize

    def forward(self, images: Tensor) -> Tensor:
        """`(B, 3, H, W)` to `(B, 1, H, W)` in 0–1."""
        return self._run(self._master_map, images)

    def feature_maps(self, images: Tensor) -> Tensor:
        """Each feature's weighted centre–surround map, `(B, features, 2 levels, h, w)`."""
        return self._run(self._feature_maps, images)

    def _feature_maps(self, images: Tensor) -> Tensor:
        longer = max(size_of(images))
        size = fit_size(size_of(images), max(round_half_up(longer / 8), min(longer, 16)))
        levels, counts = early_features(images, self.channels, (2, 3, 4, 5))
        contrasts = []
        for centre, surround in zip(levels[:2], levels[2:], strict=True):
            if size_of(surround) == size_of(centre):  # The image is too small to have a coarser level.
                surround = surround.mean((-2, -1), keepdim=True)
            contrasts.append(resize((centre - resize(surround, size_of(centre))).square(), size))
        return _promote_lone_peaks(torch.stack(contrasts, 2)) * counts[..., None]

    def _master_map(self, images: Tensor) -> Tensor:
        channels = _promote_lone_peaks(sum_by_channel(self._feature_maps(images).sum(2), self.channels))
        total = fade_border(channels.sum(1, keepdim=True), 4)
        master = unit_range(blur(total, self.blur * max(size_of(total)), cut=2), 1e-12)
        return unit_range(resize(master, size_of(images))) if self.resize else master
