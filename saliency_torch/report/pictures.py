"""Maps, fixations and outlines drawn on images."""

import functools
import io
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from saliency_torch.objects import Regions
from saliency_torch.ops.color import luma
from saliency_torch.ops.constants import constant
from saliency_torch.ops.maps import fit_size, unit_range
from saliency_torch.runtime.images import Stimulus

PALETTE = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#000000", "#8c8c8c")
"""Okabe and Ito's colours, which people with colour-vision deficiencies can tell apart."""

_THUMBNAIL_PX = 480


@functools.cache
def _heat() -> bytes:
    """The 256 colours of van der Walt and Smith's inferno scale (CC0), as matplotlib has them."""
    with Image.open(Path(__file__).with_name("inferno.png")) as scale:
        return scale.tobytes()


def encode(picture: Image.Image, kind: str, **options: object) -> bytes:
    """The content of an image file, with Pillow's options for that kind."""
    picture.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def to_levels(maps: Tensor) -> Tensor:
    """Each `(H, W)` plane over the range 0–255, as uint8."""
    return unit_range(maps.float(), 0).mul_(255).round_().byte()


def overlay(photo: Image.Image, levels: Image.Image) -> Image.Image:
    """An 8-bit map, from dark to bright yellow, over a photo made grey so that its colours do not mislead."""
    heat = levels.resize(photo.size, Image.Resampling.BILINEAR)
    heat.putpalette(_heat())
    return Image.blend(photo.convert("L").convert("RGB"), heat.convert("RGB"), 0.6)


@constant
def _overlay_colours() -> np.ndarray:
    """The colour that `overlay` gives at 256 × grey + level: red, green, blue and padding as one integer."""
    grey, level = np.indices((256, 256), np.uint8)
    colours = overlay(Image.fromarray(grey), Image.fromarray(level)).convert("RGBX")
    return np.array(colours).view(np.int32).ravel()


def overlay_batch(images: Tensor, levels: Tensor) -> Tensor:
    """`overlay` on the device: images `(B, 3, H, W)` and uint8 `(B, H, W)` to RGB and padding, `(B, H, W, 4)`."""
    grey = luma(images)[:, 0].mul_(255).round_().clamp_(0, 255).int()
    index = grey.mul_(256).add_(levels)
    colours = _overlay_colours(images).index_select(0, index.flatten())
    return colours.view(torch.uint8).view(*levels.shape, 4)


def thumbnail(stimulus: Stimulus, map_: Tensor | None = None) -> Image.Image:
    """An image at the size that reports show, under a map of any size if one is given."""
    pixels = stimulus.pixels()
    photo = Image.fromarray(pixels if pixels.dtype == np.uint8 else np.uint8(pixels * 255))
    photo = photo.resize(fit_size(stimulus.size, _THUMBNAIL_PX)[::-1], Image.Resampling.BICUBIC)
    if map_ is None:
        return photo
    levels = to_levels(map_.reshape(map_.shape[-2:]))
    return overlay(photo, Image.fromarray(levels.cpu().numpy()))


def draw_fixations(picture: Image.Image, stimulus: Stimulus, rows: pd.DataFrame, paths: bool = False) -> Image.Image:
    """Dots for `rows`; with `paths`, in a colour for each observer, joined where a saccade was made."""
    draw, scale = ImageDraw.Draw(picture), picture.width / stimulus.size[1]
    points = (rows[["x", "y"]].to_numpy() * scale).tolist()
    colours = [PALETTE[code % 6] if paths else "white" for code in pd.factorize(rows.observer)[0]]
    for i in np.flatnonzero(rows.follows.to_numpy() & paths):
        for colour, width in (("white", 4), (colours[i], 2)):
            draw.line([*points[i - 1], *points[i]], colour, width)
    for point, colour, scored in zip(points, colours, rows.scored, strict=True):
        draw.circle(point, 4 if paths else 2.5, colour if scored else None, "white" if paths else "black")
    return picture


def draw_outlines(picture: Image.Image, regions: Regions) -> Image.Image:
    """The borders between the objects of one image, in yellow on black."""
    cover = Image.fromarray(regions.smallest_cover()[0, 0].int().cpu().numpy())
    labels, pixels = np.asarray(cover.resize(picture.size, Image.Resampling.NEAREST)), np.array(picture)
    border = (np.diff(labels, axis=0, append=labels[-1:]) != 0) | (np.diff(labels, axis=1, append=labels[:, -1:]) != 0)
    pixels[1:, 1:][border[:-1, :-1]] = 0
    pixels[border] = (240, 228, 66)
    return Image.fromarray(pixels)
