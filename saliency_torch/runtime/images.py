"""Images that are read when they are needed."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from saliency_torch.ops.resample import Size
from saliency_torch.runtime import decoding
from saliency_torch.runtime.decoding import UnreadableImage
from saliency_torch.runtime.headers import Header, read_header
from saliency_torch.runtime.in_memory import pixels_in_memory
from saliency_torch.runtime.threads import in_threads
from saliency_torch.storage import PathLike

ImageLike = PathLike | Image.Image | np.ndarray | Tensor

_HEADER_THREADS = 4


def to_images(pixels: Tensor) -> Tensor:
    """`(B, H, W, 3)` as `Stimulus.pixels` gives them, to float `(B, 3, H, W)` in 0–1."""
    images = pixels.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)
    return images.div_(255) if pixels.dtype == torch.uint8 else images.contiguous()


def read_pixels(image: ImageLike) -> np.ndarray:
    """What `read_image` takes, as a new array `(H, W, 3)`: uint8, or float32 in 0–1."""
    if isinstance(image, str | os.PathLike):
        return Stimulus(str(image), Path(image)).pixels()
    return pixels_in_memory(image)


def read_image(image: ImageLike) -> Tensor:
    """Bring one image into the form that layers take: upright, in RGB, and on white where it is transparent.

    Args:
        image: the path of a JPEG, PNG, WebP, BMP or TIFF file; a PIL image; or an array or tensor of uint8,
            uint16, bool or floats in 0–1. That is `(H, W)`, `(H, W, C)` or `(C, H, W)`, perhaps as a batch of one,
            and its channels are grey or RGB, perhaps with alpha.

    Returns:
        float32 `(1, 3, H, W)` in 0–1, on the CPU.

    Example:
        >>> read_image(np.zeros((60, 80), np.uint8)).shape
        torch.Size([1, 3, 60, 80])
    """
    return to_images(torch.from_numpy(read_pixels(image))[None])


@dataclass
class _LastRead:
    """What is remembered of an image's file: its hash, its header, and the hash when that was read."""

    digest: str = ""
    header: Header | None = None
    header_digest: str = ""


@dataclass(frozen=True, eq=False, repr=False)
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
    _last: _LastRead = field(default_factory=_LastRead, init=False)

    def __repr__(self) -> str:
        return f"<Stimulus {self.name!r}>"

    def shown_at(self, zoom: float) -> "Stimulus":
        """The same image with another `zoom`. Its file is not read again."""
        shown = replace(self, zoom=zoom)
        vars(shown._last).update(vars(self._last))
        return shown

    def read(self) -> bytes | np.ndarray:
        """The file's content, or the pixels that were given. `digest` is brought up to date with it."""
        if isinstance(self.source, np.ndarray):
            digest = hashlib.sha256(repr((self.source.shape, self.source.dtype)).encode())
            digest.update(np.ascontiguousarray(self.source).data)
            self._last.digest = digest.hexdigest()
            return self.source
        try:
            with self.source.open("rb", buffering=0) as file:
                content = file.read()
        except OSError as error:
            raise decoding.unreadable(self.source, error.strerror) from error
        self._last.digest = hashlib.sha256(content).hexdigest()
        return content

    def pixels(self) -> np.ndarray:
        """`(H, W, 3)`: uint8, or float32 in 0–1 for deeper grey images."""
        content = self.read()
        return content if isinstance(content, np.ndarray) else decoding.decode(content, self.source)

    def decode_into(self, content: bytes | np.ndarray, out: np.ndarray) -> None:
        """Put the pixels of what `read` gave in the first three channels of `out`, `(H, W, 4)`."""
        if isinstance(content, bytes):
            is_plain = self.header.plain_jpeg and self._last.header_digest == self._last.digest
            if is_plain and decoding.decode_jpeg_into(content, out):
                return
            content = decoding.decode(content, self.source)
        if (content.shape[:2], content.dtype) != (self.size, self.header.dtype):
            raise UnreadableImage(f"{self.name} has changed its size or depth since it was loaded. Load it again.")
        for channel in range(3):  # NumPy is several times slower with three values at a time.
            out[..., channel] = content[..., channel % content.shape[2]]

    @property
    def header(self) -> Header:
        """Asking raises `UnreadableImage` unless the file is a whole image."""
        if isinstance(self.source, np.ndarray):
            return Header((self.source.shape[0], self.source.shape[1]), self.source.dtype)
        if self._last.header is None:
            self._last.header = read_header(bytes(self.read()), self.source)
            self._last.header_digest = self._last.digest
        return self._last.header

    @property
    def size(self) -> Size:
        """Height and width."""
        return self.header.size

    @property
    def digest(self) -> str:
        """A hash of the content, as it was last read."""
        if not self._last.digest:
            self.read()
        return self._last.digest


def readable(stimuli: Iterable[Stimulus], unreadable: list[str] | None = None) -> list[Stimulus]:
    """The images with their headers read. Files that fail are named in `unreadable`, if it is given."""

    def problem(stimulus: Stimulus) -> str | None:
        try:
            _ = stimulus.header
        except UnreadableImage as error:
            return str(error)
        return None

    stimuli = list(stimuli)
    unread = [stimulus for stimulus in stimuli if stimulus._last.header is None and isinstance(stimulus.source, Path)]
    # Much of this work holds Python's lock, so more threads would only wait for each other.
    errors = dict(zip(unread, in_threads(problem, unread, most=_HEADER_THREADS), strict=True))
    failed = [error for error in errors.values() if error]
    if unreadable is not None:
        unreadable.extend(failed)
    elif failed:
        raise UnreadableImage(failed[0])
    return [stimulus for stimulus in stimuli if not errors.get(stimulus)]


def order_by_size(stimuli: Sequence[Stimulus]) -> list[int]:
    """The images' positions, with those of one size together, so that they make long batches."""
    kinds = [(stimulus.size, stimulus.header.dtype.name) for stimulus in readable(stimuli)]
    return sorted(range(len(stimuli)), key=kinds.__getitem__)
