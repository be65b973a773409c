"""A map of faces."""

import functools
import threading
from pathlib import Path
from typing import Any

import cachetools
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.checks import check_images, require, require_count
from saliency_torch.layers.base import Layer
from saliency_torch.ops.convolution import keep_float32
from saliency_torch.ops.maps import fit_size, gaussians, value_range
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import at_least_float32, no_autocast
from saliency_torch.ops.resample import Size, resize, size_of

_WEIGHTS_URL = "https://github.com/kornia/data/raw/main/yunet_final.pth"
_SMALLEST_INPUT = 64


def detector_weights() -> Path:
    """The file that the detector's weights are downloaded to."""
    return Path(torch.hub.get_dir(), "checkpoints", "yunet_final.pth")


def _layout(device: torch.device) -> torch.memory_format:
    """The order in memory that suits the device's convolutions."""
    return torch.channels_last if device.type == "cpu" else torch.contiguous_format


@cachetools.cached({}, condition=threading.Condition())
def _detector(device: torch.device) -> Any:
    from kornia.contrib import FaceDetector

    try:
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            detector = FaceDetector().eval()
    except (OSError, RuntimeError) as error:
        raise FileNotFoundError(
            f"The face detector's weights could not be loaded or downloaded. Save {_WEIGHTS_URL} as "
            f"{detector_weights()}, or give the faces' boxes."
        ) from error
    keep_float32(detector)
    with torch.inference_mode(False):
        return detector.to(device, memory_format=_layout(device))  # type: ignore[call-overload]


@functools.lru_cache(maxsize=16)
def _anchors(size: Size, device: torch.device) -> Tensor:
    """On the CPU. kornia's own decoding builds these in a Python loop for every image, which outlasts the network."""
    from kornia.models.yunet.processors import PriorBox

    detector = _detector(device)
    return PriorBox(detector.min_sizes, detector.steps, detector.clip, size)()


class FaceMap(Layer):
    """A Gaussian of height 1 on each face. It has no gradient in the image.

    Faces come from kornia's YuNet detector, whose weights are downloaded on first use, or from
    boxes that you give. Detection waits for the GPU twice a batch.

    Args:
        threshold: the confidence that a face needs. kornia's default of 0.3 finds many false ones.
        spread: the Gaussian's sigma, as a share of the box's width and height.
        detect_px: larger images are reduced to this longer side for the detector.

    >>> boxes = torch.tensor([[[10.0, 10.0, 21.0, 21.0]]])
    >>> FaceMap()(torch.rand(1, 3, 40, 40), boxes)[0, 0, 15, 15]
    tensor(1.)
    """

    channel_names = ("F",)

    def __init__(self, threshold: float = 0.8, spread: float = 0.5, detect_px: int = 1024) -> None:
        super().__init__()
        require(0 < threshold < 1, "a threshold between 0 and 1", threshold)
        require(spread > 0, "a positive spread", spread)
        self.threshold, self.spread = threshold, spread
        self.detect_px = require_count("detect_px", detect_px, _SMALLEST_INPUT)

    @torch.no_grad()
    def detect(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Boxes `(B, N, 4)` as left, top, right and bottom, and which of them are faces `(B, N)`."""
        check_images(images)
        size = size_of(images)
        seen = fit_size(size, min(max(size), self.detect_px))
        with no_autocast(images):
            pieces = images.split(piece_length(images, 96 * size[0] * size[1]))
            found = [boxes for piece in pieces for boxes in self._detect(resize(piece.float(), seen, "linear"))]
        boxes = torch.nn.utils.rnn.pad_sequence(found, batch_first=True) * (max(size) / max(seen))
        boxes = boxes.to(images.device, at_least_float32(images[:0]).dtype, non_blocking=True)
        return boxes, boxes[..., 2] > boxes[..., 0]

    def _detect(self, images: Tensor) -> list[Tensor]:
        """Each image's boxes `(N, 4)`, on the CPU."""
        from kornia.models.yunet.processors import decode

        detector = _detector(images.device)
        below, right = (max(0, _SMALLEST_INPUT - side) for side in size_of(images))
        pixels = F.pad(detector.preprocess(images.expand(-1, 3, -1, -1)) * 255, (0, right, 0, below))
        height, width = size_of(pixels)
        output = detector.model(pixels.contiguous(memory_format=_layout(images.device)))
        confidence = (output["conf"][..., 1] * output["iou"][..., 0].clamp(0, 1)).sqrt()
        confidence *= value_range(images).amax((1, 2)) > 1e-4  # The network sees a face in a black image.
        # The few candidates go to the host together, since suppression is a loop over them.
        image, anchor = (confidence > self.threshold).nonzero(as_tuple=True)
        columns = [image[:, None], anchor[:, None], confidence[image, anchor, None], output["loc"][image, anchor]]
        candidates = torch.cat(columns, 1).cpu()
        if len(candidates) == 0:  # A new size's anchors are slow to make.
            return [candidates[:, :4]] * len(images)
        image, anchor = candidates[:, :2].long().unbind(1)
        anchors = _anchors((height, width), images.device)[anchor]
        boxes = decode(candidates[:, 3:], anchors, detector.variance)[:, :4] * torch.tensor([width, height] * 2)
        counts = image.bincount(minlength=len(images)).tolist()
        return [
            own[detector.nms(own, scores, detector.nms_threshold).long()] if len(own) > 1 else own
            for own, scores in zip(boxes.split(counts), candidates[:, 2].split(counts), strict=True)
        ]

    def forward(self, images: Tensor, boxes: Tensor | None = None, mask: Tensor | None = None) -> Tensor:
        """`(B, 3, H, W)` to `(B, 1, H, W)` in 0–1. `boxes` and `mask` are as `detect` returns them."""
        check_images(images)
        if boxes is None:
            boxes, mask = self.detect(images)
        valid = boxes.ndim == 3 and boxes.shape[::2] == (len(images), 4)
        require(valid, f"boxes of shape ({len(images)}, N, 4)", tuple(boxes.shape))
        boxes = boxes.to(at_least_float32(images[:0]))
        is_face = (boxes[..., 2:] > boxes[..., :2]).all(-1)
        if mask is not None:
            require(mask.shape == is_face.shape, f"a mask of shape {tuple(is_face.shape)}", tuple(mask.shape))
            is_face = is_face & mask.to(is_face)
        start, end = torch.where(is_face[..., None], boxes, 0).chunk(2, -1)
        sigma = (self.spread * (end - start)).clamp(min=1e-3)
        with no_autocast(images):
            maps = gaussians((start + end) / 2, sigma, size_of(images), is_face.to(boxes.dtype))
        return maps.clamp(max=1)[:, None].to(images.dtype)
