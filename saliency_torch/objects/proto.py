"""Proto-objects (Walther and Koch, 2006): regions grown from the peaks of the Itti–Koch map."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.layers import IttiKoch
from saliency_torch.layers.base import require_count
from saliency_torch.ops.raster import Shape
from saliency_torch.ops.resample import Size, size_of

_THRESHOLD = 0.1


def _enlarge(inside: np.ndarray, size: Size) -> Shape:
    """A mask of cells as runs of an image's pixels."""
    rows = ((np.arange(size[0]) + 0.5) * inside.shape[0] / size[0]).astype(int)
    runs = Shape.of(inside[rows]).runs
    return Shape(runs=np.c_[runs[:, 0], np.rint(runs[:, 1:] * size[1] / inside.shape[1]).astype(np.int64)])


@torch.no_grad()
def proto_objects(images: Tensor, count: int = 25) -> tuple[list[list[Shape]], Tensor]:
    """Up to `count` regions for each image, as `Regions` takes them, and their peaks' saliency `(B, K)`.

    From the highest peak down: take the feature map that adds most at the peak, and keep the
    connected part of it around the peak that is above a tenth of its value there. Peaks inside
    earlier regions are inhibited. A flat image has no regions. This runs on the host.
    """
    from scipy import ndimage

    require_count("count", count)
    layer = IttiKoch(blur=0, resize=False)
    masters, features = layer(images).float(), layer.feature_maps(images).flatten(1, 2).float().cpu().numpy()
    peaks = (masters * (masters == F.max_pool2d(masters, 3, 1, 1)))[:, 0].cpu().numpy()
    outlines, scores = [], []
    for heights, maps in zip(peaks, features, strict=True):
        shapes: list[Shape] = []
        values = []
        while len(shapes) < count and heights.max() > 0:
            peak = np.unravel_index(heights.argmax(), heights.shape)
            winner = maps[maps[:, peak[0], peak[1]].argmax()]
            parts = ndimage.label(winner >= _THRESHOLD * winner[peak])[0]
            inside = parts == parts[peak]
            shapes.append(_enlarge(inside, size_of(images)))
            values.append(heights[peak])
            heights[inside] = 0
        outlines.append(shapes)
        scores.append(values)
    most = max(1, *map(len, scores))
    return outlines, images.new_tensor([values + [0] * (most - len(values)) for values in scores])
