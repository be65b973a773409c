"""Proto-objects (Walther and Koch, 2006): regions grown from the peaks of the Itti–Koch map."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.checks import require_count
from saliency_torch.layers import IttiKoch
from saliency_torch.ops.raster import Shape, label_runs
from saliency_torch.ops.resample import Size, size_of

MOST_PROTO_OBJECTS = 25

_THRESHOLD = 0.1
"""A region ends where its feature map falls below this share of its value at the peak."""


def _grow(peaks: np.ndarray, features: np.ndarray, count: int) -> tuple[list[np.ndarray], list[float]]:
    """One image's regions as masks `(h, w)`, and their peaks' heights, from its `(h, w)` and `(F, h, w)`."""
    from scipy import ndimage

    four_neighbours = ndimage.generate_binary_structure(2, 1)
    remaining = peaks.copy()
    masks: list[np.ndarray] = []
    heights: list[float] = []
    while len(masks) < count:
        row, column = divmod(int(remaining.argmax()), remaining.shape[1])
        if not remaining[row, column] > 0:
            break
        strongest = features[:, row, column].argmax()
        winner = features[strongest]
        parts, _ = ndimage.label(winner >= _THRESHOLD * winner[row, column], four_neighbours)
        inside = parts == parts[row, column]
        masks.append(inside)
        heights.append(remaining[row, column])
        remaining[inside] = 0
    return masks, heights


def _enlarge(masks: list[np.ndarray], size: Size) -> list[Shape]:
    """Masks of cells as runs of an image's pixels."""
    if not masks:
        return []
    height, width = size
    rows, columns = masks[0].shape
    # The masks are stacked one below the other. A run is a row, a first column and the column after its last.
    _, runs = label_runs(np.concatenate(masks))
    mask, row = np.divmod(runs[:, 0], rows)
    sides = np.rint(runs[:, 1:] * width / columns).astype(np.int64)

    # A row of pixels goes to the row of cells that holds its middle.
    cell_rows = (2 * np.arange(height) + 1) * rows // (2 * height)
    first_pixel_row = np.searchsorted(cell_rows, np.arange(rows + 1))
    repeats = np.diff(first_pixel_row)[row]
    run = np.repeat(np.arange(len(runs)), repeats)
    runs_before = repeats.cumsum() - repeats
    pixel_row = (first_pixel_row[row] - runs_before)[run] + np.arange(len(run))

    enlarged = np.column_stack([pixel_row, sides[run]])
    bounds = np.searchsorted(mask[run], np.arange(1, len(masks)))
    return [Shape(runs=part) for part in np.split(enlarged, bounds)]


@torch.no_grad()
def grow_proto_objects(
    features: Tensor, size: Size, count: int = MOST_PROTO_OBJECTS
) -> tuple[list[list[Shape]], Tensor]:
    """`proto_objects` for images of `size`, from their `IttiKoch().feature_maps`."""
    masters = IttiKoch(blur=0, resize=False).master_map(features, size)
    is_peak = masters == F.max_pool2d(masters, 3, stride=1, padding=1)
    peaks = torch.where(is_peak, masters, 0)[:, 0].float().cpu().numpy()
    feature_maps = features.flatten(1, 2).float().cpu().numpy()
    outlines = []
    scores = np.zeros((len(peaks), count), np.float32)
    for image in range(len(peaks)):
        masks, heights = _grow(peaks[image], feature_maps[image], count)
        outlines.append(_enlarge(masks, size))
        scores[image, : len(heights)] = heights
    most_objects = max(1, *map(len, outlines))
    return outlines, masters.new_tensor(scores[:, :most_objects])


@torch.no_grad()
def proto_objects(images: Tensor, count: int = MOST_PROTO_OBJECTS) -> tuple[list[list[Shape]], Tensor]:
    """Find regions that may be objects, in images that have no outlines.

    From the highest peak down: take the feature map that adds most at the peak, and keep the
    connected part of it around the peak that is above a tenth of its value there. Peaks inside
    earlier regions are inhibited. A flat image has no regions. The regions are grown on the host.

    Args:
        images: `(B, 3, H, W)` in 0–1.
        count: the most regions for an image.

    Returns:
        Each image's regions, as `Regions` takes them, and their peaks' saliency `(B, K)`.

    Example:
        >>> shapes, saliency = proto_objects(torch.rand(2, 3, 60, 80), count=1)
        >>> saliency.shape
        torch.Size([2, 1])
    """
    require_count("count", count)
    return grow_proto_objects(IttiKoch().feature_maps(images), size_of(images), count)
