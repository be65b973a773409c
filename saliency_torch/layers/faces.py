"""A map of faces."""

import functools
import threading
from pathlib import Path
from typing import Any

import cachetools
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.checks import check_images, require, require_count, require_positive
from saliency_torch.layers.base import Layer
from saliency_torch.layers.values import require_image_values
from saliency_torch.ops.convolution import keep_float32
from saliency_torch.ops.maps import fit_size, gaussians, value_range
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import no_autocast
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
    boxes that you give. Detection waits for the GPU a few times a batch.

    Args:
        threshold: the confidence that a face needs. kornia's default of 0.3 finds many false ones.
        spread: the Gaussian's sigma, as a share of the box's width and height.
        detect_px: larger images are reduced to this longer side for the detector.

    Returns:
        Called on images `(B, 3, H, W)` in 0–1, maps `(B, 1, H, W)` in 0–1.

    Example:
        >>> boxes = torch.tensor([[[10.0, 10.0, 21.0, 21.0]]])
        >>> FaceMap()(torch.rand(1, 3, 40, 40), boxes)[0, 0, 15, 15]
        tensor(1.)
    """

    channel_names = ("F",)
    scratch_bytes_per_pixel = 0  # The detector cuts the batch itself.

    def __init__(self, threshold: float = 0.8, spread: float = 0.5, detect_px: int = 1024) -> None:
        super().__init__()
        require(0 < threshold < 1, "a `threshold` between 0 and 1", threshold)
        require_positive("spread", spread)
        self.threshold = threshold
        self.spread = spread
        self.detect_px = require_count("detect_px", detect_px, _SMALLEST_INPUT)

    @torch.no_grad()
    def detect(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Boxes `(B, N, 4)` as left, top, right and bottom, and which of them are faces `(B, N)`."""
        check_images(images)
        require_image_values(images)
        size = size_of(images)
        reduced = fit_size(size, min(max(size), self.detect_px))
        found = []
        with no_autocast(images):
            for piece in images.split(piece_length(images, 96 * size[0] * size[1])):
                found += self._detect(resize(piece.float(), reduced, "linear"))

        boxes = torch.nn.utils.rnn.pad_sequence(found, batch_first=True)
        boxes = boxes * (max(size) / max(reduced))
        dtype = torch.promote_types(images.dtype, torch.float32)
        boxes = boxes.to(images.device, dtype, non_blocking=True)
        return boxes, boxes[..., 2] > boxes[..., 0]

    def _candidates(self, images: Tensor, pixels: Tensor) -> Tensor:
        """The confident anchors, on the CPU. A row holds the image, the anchor, the confidence and the offsets."""
        network = _detector(images.device).model
        output = network(pixels.contiguous(memory_format=_layout(images.device)))
        overlap = output["iou"][..., 0].clamp(0, 1)
        confidence = (output["conf"][..., 1] * overlap).sqrt()
        has_contrast = value_range(images).amax((1, 2)) > 1e-4
        confidence *= has_contrast  # The network sees a face in a black image.

        # The few candidates go to the host together, since suppression is a loop over them.
        image, anchor = (confidence > self.threshold).nonzero(as_tuple=True)
        columns = [
            image[:, None],
            anchor[:, None],
            confidence[image, anchor, None],
            output["loc"][image, anchor],
        ]
        return torch.cat(columns, 1).cpu()

    def _detect(self, images: Tensor) -> list[Tensor]:
        """Each image's boxes `(N, 4)`, on the CPU."""
        from kornia.models.yunet.processors import decode

        detector = _detector(images.device)
        pixels = detector.preprocess(images.expand(-1, 3, -1, -1)) * 255
        below, right = (max(0, _SMALLEST_INPUT - side) for side in size_of(images))
        pixels = F.pad(pixels, (0, right, 0, below))
        candidates = self._candidates(images, pixels)
        if len(candidates) == 0:  # A new size's anchors are slow to make.
            return [candidates[:, :4]] * len(images)

        image, anchor = candidates[:, :2].long().unbind(1)
        confidence = candidates[:, 2]
        height, width = size_of(pixels)
        anchors = _anchors((height, width), images.device)[anchor]
        unit_boxes = decode(candidates[:, 3:], anchors, detector.variance)[:, :4]
        boxes = unit_boxes * torch.tensor([width, height, width, height])

        counts = image.bincount(minlength=len(images)).tolist()
        faces = []
        for own_boxes, own_confidence in zip(boxes.split(counts), confidence.split(counts), strict=True):
            if len(own_boxes) > 1:
                kept = detector.nms(own_boxes, own_confidence, detector.nms_threshold)
                own_boxes = own_boxes[kept.long()]
            faces.append(own_boxes)
        return faces

    def forward(self, images: Tensor, boxes: Tensor | None = None, mask: Tensor | None = None) -> Tensor:
        """The maps of `boxes` and `mask`, as `detect` returns them; by default, of the faces that it finds."""
        return super().forward(images, boxes=boxes, mask=mask)

    def compute(self, images: Tensor, boxes: Tensor | None = None, mask: Tensor | None = None) -> Tensor:
        if boxes is None:
            boxes, mask = self.detect(images)
        has_shape = boxes.ndim == 3 and boxes.shape[::2] == (len(images), 4)
        require(has_shape, f"`boxes` of shape ({len(images)}, N, 4)", tuple(boxes.shape))
        boxes = boxes.to(images)
        is_face = (boxes[..., 2:] > boxes[..., :2]).all(-1)
        if mask is not None:
            require(mask.shape == is_face.shape, f"a `mask` of shape {tuple(is_face.shape)}", tuple(mask.shape))
            is_face = is_face & mask.to(is_face)

        top_left, bottom_right = torch.where(is_face[..., None], boxes, 0).chunk(2, -1)
        centres = (top_left + bottom_right) / 2
        sigma_px = (self.spread * (bottom_right - top_left)).clamp(min=1e-3)
        maps = gaussians(centres, sigma_px, size_of(images), is_face.to(boxes.dtype))
        return maps.clamp(max=1)[:, None]
