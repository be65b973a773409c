"""Reading images as they are seen: upright, in RGB, on white."""

import functools
import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from saliency_torch.ops.resample import Size
from saliency_torch.storage import PathLike

MAX_PIXELS = 80_000_000

_In = TypeVar("_In")
_Out = TypeVar("_Out")


class UnreadableImage(ValueError):
    """A file that is named like an image but cannot be used as one."""


def open_image(source: Path | BinaryIO) -> Image.Image:
    """Decode a file and turn it upright."""
    try:
        with Image.open(source, formats=("JPEG", "PNG", "WEBP", "BMP", "TIFF")) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise UnreadableImage(f"{source} has more than the limit of {MAX_PIXELS:,} pixels. Reduce it.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise UnreadableImage(f"{source} is not a readable image ({error}). Replace or remove it.") from error


def read_pixels(path: Path) -> np.ndarray:
    """`(H, W, 3)`: uint8, or float32 in 0–1 for deeper grey images."""
    image = open_image(path)
    if image.mode.startswith(("I", "F")):
        grey = np.asarray(image).astype(np.float32) / (1 if image.mode == "F" else 65535)
        if not (grey.min() >= 0 and grey.max() <= 1):
            raise UnreadableImage(f"{path} has values beyond 16 bits or 0–1. Save it with 8 or 16 bits.")
        return np.repeat(grey[..., None], 3, 2)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def to_images(pixels: Tensor) -> Tensor:
    """`(B, H, W, 3)` as `read_pixels` gives them, to float `(B, 3, H, W)` in 0–1."""
    images = pixels.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)
    return images.div_(255) if pixels.dtype == torch.uint8 else images.contiguous()


def read_image(path: PathLike) -> Tensor:
    """A JPEG, PNG, WebP, BMP or TIFF file as float `(1, 3, H, W)` in 0–1."""
    return to_images(torch.from_numpy(read_pixels(Path(path)))[None])


@dataclass(eq=False)
class Stimulus:
    """An image that is read when it is needed.

    Attributes:
        name: its path below the image folder, with its extension.
        source: its file, or its pixels `(H, W, 3)`.
        zoom: screen pixels for each of its pixels, when it was shown.
        faces: known face boxes `(N, 4)`, which replace the detector.
    """

    name: str
    source: Path | np.ndarray
    zoom: float = 1.0
    faces: np.ndarray | None = None

    def pixels(self) -> np.ndarray:
        """See `read_pixels`."""
        return read_pixels(self.source) if isinstance(self.source, Path) else self.source

    @functools.cached_property
    def size(self) -> Size:
        """Height and width. Asking decodes the whole file, and so proves that it is readable."""
        return open_image(self.source).size[::-1] if isinstance(self.source, Path) else self.source.shape[:2]

    @functools.cached_property
    def digest(self) -> str:
        """A hash of the content."""
        if isinstance(self.source, np.ndarray):
            return hashlib.sha256(repr(self.source.shape).encode() + self.source.tobytes()).hexdigest()
        with self.source.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def in_threads(function: Callable[[_In], _Out], items: Iterable[_In]) -> Iterator[_Out]:
    """`map`, in as many threads as torch has, and never far ahead of the consumer."""
    threads = torch.get_num_threads()
    pending: deque[Future[_Out]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
