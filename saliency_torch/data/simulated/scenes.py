"""Generated scenes with known objects and faces."""

import numpy as np
from PIL import Image, ImageDraw

from saliency_torch.data.dataset import Outline
from saliency_torch.ops.raster import Shape
from saliency_torch.ops.resample import Size
from saliency_torch.runtime.images import Stimulus

_KINDS = ("disc", "star", "box", "stripes")

_CORNERS = {"disc": 32, "star": 10, "box": 4, "stripes": 4, "face": 32}

_SHARE_WITH_FACE = 0.7


def _polygon(kind: str, centre: np.ndarray, radius: float, turn: float) -> np.ndarray:
    corners = _CORNERS[kind]
    angles = turn + 2 * np.pi * np.arange(corners) / corners
    radii = np.full(corners, radius)
    if kind == "star":
        radii[::2] *= 1.2
        radii[1::2] *= 0.55
    return centre + radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)


def _background(size: Size, rng: np.random.Generator) -> Image.Image:
    """Soft, nearly grey clouds."""
    height, width = size
    brightness = rng.normal(120, 14, (4, 5, 1))
    tint = rng.normal(0, 4, (4, 5, 3))
    clouds = Image.fromarray((brightness + tint).astype(np.uint8))
    return clouds.resize((width, height), Image.Resampling.BICUBIC)


def _colour(kind: str, rng: np.random.Generator) -> tuple[int, int, int] | str:
    """Boxes stand out by intensity, stripes by orientation, and discs and stars by colour."""
    grey = int(rng.choice([20, 240]))
    fixed = {"box": (grey, grey, grey), "stripes": (70, 70, 70), "face": (205, 170, 145)}
    if kind in fixed:
        return fixed[kind]
    return f"hsv({rng.integers(360)},90%,55%)"


def _draw_stripes(draw: ImageDraw.ImageDraw, square: np.ndarray, radius: float) -> None:
    one_side, other_side = square[[0, 3]], square[[1, 2]]
    thickness = max(1, round(radius / 7))
    for share in np.arange(0.1, 1, 0.2):
        ends = one_side + share * (other_side - one_side)
        draw.line(ends.ravel().tolist(), (180, 180, 180), thickness)


def _draw_face(draw: ImageDraw.ImageDraw, centre: np.ndarray, radius: float) -> None:
    x, y = centre
    for side in (-0.35, 0.35):
        eye = (x + side * radius, y - 0.25 * radius)
        draw.circle(eye, 0.1 * radius, "#332222")
    mouth = (x - radius / 2, y - radius / 4, x + radius / 2, y + radius / 1.7)
    draw.arc(mouth, start=20, end=160, fill="#884444", width=2)


def draw_scene(name: str, size: Size, rng: np.random.Generator) -> tuple[Stimulus, list[Outline]]:
    """Five to eight coloured, bright and striped shapes on a soft background, with a face in most scenes."""
    image = _background(size, rng)
    draw = ImageDraw.Draw(image)
    kinds = rng.choice(_KINDS, rng.integers(5, 9)).tolist()
    if rng.random() < _SHARE_WITH_FACE:
        kinds.append("face")

    outlines = []
    faces = []
    for kind in kinds:
        centre = rng.uniform(0.1, 0.9, 2) * image.size
        radius = rng.uniform(0.05, 0.12) * min(size)
        polygon = _polygon(kind, centre, radius, turn=rng.uniform(0, np.pi))
        draw.polygon(polygon.ravel().tolist(), _colour(kind, rng))
        if kind == "stripes":
            _draw_stripes(draw, polygon, radius)
        if kind == "face":
            _draw_face(draw, centre, radius)
            faces.append([*(centre - radius), *(centre + radius)])
        outlines.append(Outline(kind, Shape.of(polygon)))

    boxes = np.array(faces, np.float32).reshape(-1, 4)
    return Stimulus(name, np.array(image), faces=boxes), outlines
