"""Label images: a picture for each image, in which each value or colour is an object."""

from pathlib import Path

import numpy as np
from PIL import Image

from saliency_torch.data.dataset import Outline
from saliency_torch.data.log import Log
from saliency_torch.data.outlines.drawing import IGNORED, Drawing
from saliency_torch.ops.raster import Shape, label_runs
from saliency_torch.runtime.decoding import has_deep_values, open_image

MAX_LABELS = 10_000

_VOID = 0xE0E0C0
"""Pascal VOC's colour for the edges of objects, in which labelme also paints `__ignore__`."""

_MOST_SLIVERS = 20
"""More labels than this that are nowhere two pixels thick are the blends along smoothed edges."""


def _colours(picture: Image.Image) -> np.ndarray:
    """Each pixel's colour as 0xRRGGBB, and 0 where it is transparent. A palette's indices mean nothing."""
    red, green, blue, alpha = np.asarray(picture.convert("RGBA")).astype(np.int32).transpose(2, 0, 1)
    return np.where(alpha > 0, red << 16 | green << 8 | blue, 0)


def _values(picture: Image.Image) -> np.ndarray:
    values = np.asarray(picture)
    if picture.mode == "F" and (values % 1 != 0).any():
        raise ValueError("its values are not whole numbers, so they are not labels")
    return values if values.dtype.kind in "iu" else values.astype(np.int64)


def _require_hard_edges(labels: np.ndarray, distinct: np.ndarray) -> None:
    corner = labels[:-1, :-1]
    is_block = (corner == labels[1:, :-1]) & (corner == labels[:-1, 1:]) & (corner == labels[1:, 1:])
    solid = np.isin(distinct, corner[is_block])
    if solid.any() and (~solid).sum() > max(_MOST_SLIVERS, solid.sum()):
        raise ValueError(
            f"{(~solid).sum():,} of its {len(distinct):,} values occur only in slivers, as when edges are smoothed, "
            "and each would be an object"
        )


def read(path: Path, log: Log) -> list[Drawing]:
    """Objects are called by their value, or by their colour as `#rrggbb`. 0, black and transparency are none."""
    picture = open_image(path)
    is_grey = picture.mode in ("1", "L") and not picture.has_transparency_data
    if is_grey or has_deep_values(picture):
        labels = _values(picture)
        name = "{}"
    else:
        labels = _colours(picture)
        name = "#{:06x}"
        log.drop(IGNORED, int((labels == _VOID).any()))
        labels[labels == _VOID] = 0

    values, runs = label_runs(labels)
    order = values.argsort(kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    if len(distinct) > MAX_LABELS:
        raise ValueError(f"it has {len(distinct):,} labels, and the limit is {MAX_LABELS:,}")
    one_pixel_long = runs[:, 2] - runs[:, 1] == 1
    if len(np.unique(values[one_pixel_long])) > _MOST_SLIVERS:  # Blends leave runs of one pixel, so look closer.
        _require_hard_edges(labels, distinct)

    outlines = []
    for value, own_runs in zip(distinct, np.split(runs[order], starts)[1:], strict=True):
        outlines.append(Outline(name.format(value), Shape(runs=own_runs)))
    return [Drawing(None, outlines, (picture.height, picture.width), named_after_image=True)]
