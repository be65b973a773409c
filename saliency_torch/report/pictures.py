"""Maps, fixations and outlines drawn on images."""

import functools
import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from saliency_torch.objects import Regions
from saliency_torch.ops.color import luma
from saliency_torch.ops.constants import constant
from saliency_torch.ops.maps import fit_size, unit_range
from saliency_torch.runtime.images import ImageLike, Stimulus, read_pixels
from saliency_torch.runtime.in_memory import to_array

if TYPE_CHECKING:
    import pandas as pd

PALETTE = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#000000", "#8c8c8c")
"""Okabe and Ito's colours, which people with colour-vision deficiencies can tell apart."""

_THUMBNAIL_PX = 480
_MAP_OPACITY = 0.6

_OBSERVER_COLOURS = PALETTE[:6]
"""Black and grey do not stand out on a photograph."""

_OUTLINE_YELLOW = (240, 228, 66)


@functools.cache
def _heat() -> bytes:
    """The 256 colours of van der Walt and Smith's inferno scale (CC0), as matplotlib has them."""
    with Image.open(Path(__file__).with_name("inferno.png")) as scale:
        return scale.tobytes()


def encode(picture: Image.Image, kind: str, **options: object) -> bytes:
    """The content of an image file, with Pillow's options for that kind."""
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def to_levels(maps: Tensor) -> Tensor:
    """Each `(H, W)` plane over the range 0–255, as uint8."""
    return unit_range(maps.float(), 0).mul_(255).round_().byte()


def _blend(photo: Image.Image, levels: Image.Image) -> Image.Image:
    """An 8-bit map, from dark to bright yellow, over a photo made grey so that its colours do not mislead."""
    heat = levels.resize(photo.size, Image.Resampling.BILINEAR)
    heat.putpalette(_heat())
    grey = photo.convert("L").convert("RGB")
    return Image.blend(grey, heat.convert("RGB"), _MAP_OPACITY)


def _to_photo(pixels: np.ndarray) -> Image.Image:
    """Decoded pixels `(H, W, 3)` with 8 bits."""
    if pixels.dtype != np.uint8:
        pixels = (255 * pixels).round().astype(np.uint8)
    return Image.fromarray(pixels)


def _read_map(map_: Tensor | np.ndarray, photo: Image.Image) -> Tensor:
    """A user's map as `(h, w)`, if it can be one of this photo."""
    values = to_array(map_)
    shape = values.shape
    while values.ndim > 2 and len(values) == 1:
        values = values[0]
    if values.ndim != 2 or not values.size:
        raise ValueError(f"expected `map` to be one map of shape (H, W) or (1, 1, H, W), got {shape}")
    if not np.isfinite(values).all():
        raise ValueError("expected a finite `map`, got NaN or infinity")

    expected = fit_size((photo.height, photo.width), max(values.shape))
    if np.abs(np.subtract(values.shape, expected)).max() > 1:
        raise ValueError(
            f"expected `map` to have the proportions of the image, ({photo.height}, {photo.width}), got {shape}. "
            "If the model saw the image stretched, resize the map with ops.resize."
        )
    return torch.from_numpy(values.astype(np.float32, order="C"))


def overlay(image: ImageLike, map: Tensor | np.ndarray) -> Image.Image:
    """Draw a map over its image, from dark at the map's lowest value to bright yellow at its highest.

    The image is made grey, so that its colours do not mislead.

    Args:
        image: a path, a PIL image, a NumPy array or a tensor, as `data.read_image` takes them.
        map: `(h, w)` or `(1, 1, h, w)`, of any size with the image's proportions.

    Returns:
        An RGB picture of the image's size, which shows itself in a notebook and has `save`.

    Example:
        >>> overlay(np.zeros((60, 80, 3), np.uint8), torch.rand(24, 32)).size
        (80, 60)
    """
    photo = _to_photo(read_pixels(image))
    levels = to_levels(_read_map(map, photo))
    return _blend(photo, Image.fromarray(levels.numpy()))


@constant
def _overlay_colours() -> np.ndarray:
    """The colour that `overlay` gives at 256 × grey + level: red, green, blue and padding as one integer."""
    grey, level = np.indices((256, 256), np.uint8)
    colours = _blend(Image.fromarray(grey), Image.fromarray(level)).convert("RGBX")
    return np.array(colours).view(np.int32).ravel()


def overlay_batch(images: Tensor, levels: Tensor) -> Tensor:
    """`overlay` on the device: images `(B, 3, H, W)` and uint8 `(B, H, W)` to RGB and padding, `(B, H, W, 4)`."""
    grey = luma(images)[:, 0].mul_(255).round_().clamp_(0, 255).int()
    index = grey.mul_(256).add_(levels)
    colours = _overlay_colours(images).index_select(0, index.flatten())
    return colours.view(torch.uint8).view(*levels.shape, 4)


def thumbnail(stimulus: Stimulus, map_: Tensor | None = None) -> Image.Image:
    """An image at the size that reports show, under a map of any size if one is given."""
    height, width = fit_size(stimulus.size, _THUMBNAIL_PX)
    photo = _to_photo(stimulus.pixels()).resize((width, height), Image.Resampling.BICUBIC)
    if map_ is None:
        return photo
    levels = to_levels(map_.reshape(map_.shape[-2:]))
    return _blend(photo, Image.fromarray(levels.cpu().numpy()))


def draw_fixations(picture: Image.Image, stimulus: Stimulus, rows: "pd.DataFrame", paths: bool = False) -> Image.Image:
    """Dots for `rows`; with `paths`, in a colour for each observer, joined where a saccade was made."""
    draw = ImageDraw.Draw(picture)
    scale = picture.width / stimulus.size[1]
    points = (rows[["x", "y"]].to_numpy() * scale).tolist()
    if not paths:
        for point, is_scored in zip(points, rows.scored, strict=True):
            draw.circle(point, 2.5, fill="white" if is_scored else None, outline="black")
        return picture

    observer_codes, _ = rows.observer.factorize()
    colours = [_OBSERVER_COLOURS[code % len(_OBSERVER_COLOURS)] for code in observer_codes]
    for end in np.flatnonzero(rows.follows.to_numpy()):
        saccade = [*points[end - 1], *points[end]]
        draw.line(saccade, "white", width=4)
        draw.line(saccade, colours[end], width=2)
    for point, colour, is_scored in zip(points, colours, rows.scored, strict=True):
        draw.circle(point, 4, fill=colour if is_scored else None, outline="white")
    return picture


def draw_outlines(picture: Image.Image, regions: Regions) -> Image.Image:
    """The borders between the objects of one image, in yellow on black."""
    cover = regions.smallest_cover()[0, 0].int().cpu().numpy()
    labels = np.asarray(Image.fromarray(cover).resize(picture.size, Image.Resampling.NEAREST))
    changes_below = np.diff(labels, axis=0, append=labels[-1:]) != 0
    changes_right = np.diff(labels, axis=1, append=labels[:, -1:]) != 0
    border = changes_below | changes_right

    pixels = np.array(picture)
    pixels[1:, 1:][border[:-1, :-1]] = 0  # A shadow, one pixel down and to the right.
    pixels[border] = _OUTLINE_YELLOW
    return Image.fromarray(pixels)
