"""Finding the images of a data set that show one picture, whatever their format, size, colour or borders.

Each image is summed up by the coarse gradients of what lies within its plain borders. Only the few pairs whose
gradients are alike are read again and compared closely.
"""

import functools
import io
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from PIL import Image

from saliency_torch.data.alignment import WHOLE, View, show_the_same
from saliency_torch.ops.borders import SEARCH_PX, nested_boxes
from saliency_torch.runtime.images import Stimulus
from saliency_torch.runtime.threads import in_threads

_GLANCE_PX = 64
"""The longer side at which an image is first read. A JPEG decodes several times faster at an eighth of its size."""

_SUMMARY_CELLS = 24

_HALF_STRENGTH = 0.05
"""A gradient of this share of the range counts half as much as the strongest, so that a frame cannot dominate."""

_LEAST_LIKENESS = 0.7
"""The cosine between two summaries from which the images are compared closely."""

_CANDIDATES = 3
"""A part of an image is compared closely with at most this many others, however many look alike."""

# These bound the memory, whatever the number of images.
_PIXELS_AT_ONCE = 50_000_000
_LIKENESSES_AT_ONCE = 2**23
_IMAGES_KEPT = 128


class _Part(NamedTuple):
    """An image, or what lies within one of its borders.

    Attributes:
        image: its position among the images.
        edges: as `View` has them.
        summary: its coarse gradients as a vector of length 1, or of zeros if it has none.
    """

    image: int
    edges: np.ndarray
    summary: np.ndarray


def _read_reduced(stimulus: Stimulus, longer_side: int, mode: str) -> Image.Image:
    """An image in one of Pillow's modes, reduced by a whole factor to no less than `longer_side`."""
    height, width = stimulus.size
    if stimulus.header.plain_jpeg:
        image: Image.Image = Image.open(io.BytesIO(bytes(stimulus.read())))
        factor = max(1, max(height, width) // longer_side)
        image.draft(mode, (max(1, width // factor), max(1, height // factor)))
    else:
        pixels = stimulus.pixels()
        image = Image.fromarray(pixels if pixels.dtype == np.uint8 else (255 * pixels).round().astype(np.uint8))
    return image.convert(mode).reduce(max(1, max(image.size) // longer_side))


def _summary(view: View) -> np.ndarray:
    cells = view.without_margin().sample((_SUMMARY_CELLS, _SUMMARY_CELLS))
    gradients = np.concatenate([np.diff(cells, axis=0), np.diff(cells, axis=1)], axis=None)
    gradients /= np.abs(gradients) + _HALF_STRENGTH * max(np.ptp(cells), 1)
    return gradients / max(np.linalg.norm(gradients), 1e-3)


def _parts_of(image: int, stimulus: Stimulus) -> list[_Part]:
    """The whole image, and what is left of it as each plain border is taken off."""
    if stimulus.header.plain_jpeg:
        glance = _read_reduced(stimulus, _GLANCE_PX, "L")
        if len(nested_boxes(np.asarray(glance))) == 1:
            return [_Part(image, WHOLE, _summary(View(glance.convert("F"), WHOLE)))]

    grey = _read_reduced(stimulus, SEARCH_PX, "L")
    all_edges = np.array(nested_boxes(np.asarray(grey))) / np.tile(grey.size, 2)
    unrounded = grey.convert("F")
    return [_Part(image, edges, _summary(View(unrounded, edges))) for edges in all_edges]


def _alike_pairs(parts: list[_Part]) -> Iterator[tuple[_Part, _Part]]:
    """Each part with the parts of earlier images that are most like it."""
    images = torch.tensor([part.image for part in parts])
    summaries = torch.from_numpy(np.stack([part.summary for part in parts]))
    step = max(1, _LIKENESSES_AT_ONCE // len(parts))
    for start in range(0, len(parts), step):
        end = start + step
        likeness = summaries[start:end] @ summaries[:end].T
        likeness.masked_fill_(images[start:end, None] <= images[:end], 0)
        highest, columns = likeness.topk(min(_CANDIDATES, likeness.shape[1]))
        for row, rank in (highest >= _LEAST_LIKENESS).nonzero().tolist():
            yield parts[start + row], parts[columns[row, rank]]


def _copies(stimuli: Sequence[Stimulus]) -> Iterator[tuple[int, int]]:
    """Pairs of positions in `stimuli` that show one picture; enough of them to connect all its copies."""

    def share_of_memory(image: int) -> float:
        height, width = stimuli[image].size
        return height * width / _PIXELS_AT_ONCE

    @functools.lru_cache(_IMAGES_KEPT)
    def in_colour(image: int) -> Image.Image:
        return _read_reduced(stimuli[image], SEARCH_PX, "RGB")

    def is_copy(pair: tuple[_Part, _Part]) -> bool:
        first, second = (View(in_colour(part.image), part.edges) for part in pair)
        return show_the_same(first, second)

    by_image = in_threads(lambda image: _parts_of(image, stimuli[image]), range(len(stimuli)), share_of_memory)
    pairs = list(_alike_pairs(list(itertools.chain.from_iterable(by_image))))
    verdicts = in_threads(is_copy, pairs, lambda pair: max(share_of_memory(part.image) for part in pair))
    for first, second in itertools.compress(pairs, verdicts):
        yield first.image, second.image


def picture_numbers(stimuli: Sequence[Stimulus]) -> np.ndarray:
    """A number for each image that its copies share. They count from 0, in the order of the first copies.

    A copy may be recompressed, resized, grey, or padded with a plain colour. A crop or a mirror image is no copy.
    """
    contents, _ = pd.factorize(pd.Index([stimulus.digest for stimulus in stimuli]))
    _, first_with_content = np.unique(contents, return_index=True)
    if len(first_with_content) < 2:
        return contents

    pictures = np.arange(len(first_with_content))
    for first, second in _copies([stimuli[image] for image in first_with_content]):
        pictures[pictures == pictures[first]] = pictures[second]
    numbers, _ = pd.factorize(pictures[contents])
    return numbers
