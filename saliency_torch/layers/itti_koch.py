"""Centre–surround saliency (Itti, Koch and Niebur, 1998), as the GBVS toolbox computes it."""

import torch
from torch import Tensor

from saliency_torch.checks import require
from saliency_torch.layers.base import Layer
from saliency_torch.layers.early_features import check_channels, early_features, finish_map, split_by_channel
from saliency_torch.ops.differences import squared_difference
from saliency_torch.ops.early_vision import FLAT_BELOW
from saliency_torch.ops.maps import fit_size
from saliency_torch.ops.peaks import promote_lone_peaks
from saliency_torch.ops.precision import at_least_float32, no_autocast
from saliency_torch.ops.resample import Size, resize, size_of
from saliency_torch.ops.taps import round_half_up


class IttiKoch(Layer):
    """Squared differences between fine and coarse features, favouring maps with one strong peak.

    The gradient holds fixed which cells are peaks and whether the image is grey.

    Args:
        channels: letters from D (DKL colour), C (opponent colour), I (intensity) and O (orientation).
        blur: the last Gaussian's sigma, as a share of the longer side; 0 for none.
        resize: return the image's size, not an eighth of it.

    Returns:
        Called on images `(B, 3, H, W)` in 0–1, maps `(B, 1, H, W)` in 0–1.

    Example:
        >>> IttiKoch(resize=False)(torch.rand(1, 3, 240, 320)).shape
        torch.Size([1, 1, 30, 40])
    """

    spreads_nan = True

    def __init__(self, channels: str = "CIO", blur: float = 0.03, resize: bool = True) -> None:
        super().__init__()
        require(0 <= blur <= 1, "`blur` in 0–1", blur)
        self.channels = check_channels(channels)
        self.blur = blur
        self.resize = resize

    def compute(self, images: Tensor) -> Tensor:
        return self.master_map(self._feature_maps(images), size_of(images))

    def feature_maps(self, images: Tensor) -> Tensor:
        """Each feature's weighted centre–surround map, `(B, features, 2 levels, h, w)`."""
        return self._run(self._feature_maps, images)

    def _feature_maps(self, images: Tensor) -> Tensor:
        longer = max(size_of(images))
        least_side = min(longer, 16)
        map_side = max(round_half_up(longer / 8), least_side)
        size = fit_size(size_of(images), map_side)
        levels, counts = early_features(images, self.channels, (2, 3, 4, 5))
        contrasts = []
        for centre, surround in zip(levels[:2], levels[2:], strict=True):
            if size_of(surround) == size_of(centre):  # The image is too small to have a coarser level.
                surround = surround.mean((-2, -1), keepdim=True)
            contrasts.append(resize(squared_difference(centre, surround), size))
        return promote_lone_peaks(torch.stack(contrasts, 2), FLAT_BELOW**2, counts)

    def master_map(self, feature_maps: Tensor, size: Size) -> Tensor:
        """What `forward` makes of the `feature_maps` of images of `size`."""
        with no_autocast(feature_maps):
            parts = split_by_channel(at_least_float32(feature_maps), self.channels)
            channels = torch.stack([part.sum((1, 2)) for part in parts], 1)
            total = promote_lone_peaks(channels, FLAT_BELOW**2).sum(1, keepdim=True)
            master = finish_map(total, self.blur, size if self.resize else None)
        return master.to(feature_maps.dtype)
