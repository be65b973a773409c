"""Generated scenes with known objects and faces."""

import numpy as np
from PIL import Image, ImageDraw

from saliency_torch.data.dataset import Outline
from saliency_torch.ops.raster import Shape
from saliency_torch.ops.resample import Size
from saliency_torch.runtime.images import Stimulus


def _polygon(kind: str, centre: np.ndarray, radius: float, turn: float) -> np.ndarray:
    corners = {"star": 10, "box": 4, "stripes": 4}.get(kind, 32)
    angles = turn + 2 * np.pi * np.arange(corners) / corners
    radii = radius * (np.resize([1.2, 0.55], corners) if kind == "star" else np.ones(corners))
    return centre + radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)


def _draw_face(draw: ImageDraw.ImageDraw, x: float, y: float, radius: float) -> None:
    for side in (-0.35, 0.35):
        draw.circle((x + side * radius, y - 0.25 * radius), 0.1 * radius, "#332222")
    draw.arc((x - radius / 2, y - radius / 4, x + radius / 2, y + radius / 1.7), 20, 160, "#884444", 2)


def draw_scene(name: str, size: Size, rng: np.random.Generator) -> tuple[Stimulus, list[Outline]]:
    """Coloured, bright and striped shapes on a soft background, with a face in most scenes."""
    height, width = size
    clouds = (rng.normal(120, 14, (4, 5, 1)) + rng.normal(0, 4, (4, 5, 3))).astype(np.uint8)
    image = Image.fromarray(clouds).resize((width, height), Image.Resampling.BICUBIC)
    draw, outlines, faces = ImageDraw.Draw(image), [], []
    kinds = [*rng.choice(["disc", "star", "box", "stripes"], rng.integers(5, 9)), *["face"] * (rng.random() < 0.7)]
    for kind in kinds:
        centre, radius = rng.uniform(0.1, 0.9, 2) * (width, height), rng.uniform(0.05, 0.12) * min(size)
        polygon = _polygon(kind, centre, radius, rng.uniform(0, np.pi))
        grey = int(rng.choice([20, 240]))
        colour = {"box": (grey,) * 3, "stripes": (70,) * 3, "face": (205, 170, 145)}.get(kind)
        draw.polygon(polygon.ravel().tolist(), colour or f"hsv({rng.integers(360)},90%,55%)")
        if kind == "stripes":
            for share in np.arange(0.1, 1, 0.2):
                ends = polygon[[0, 3]] + share * (polygon[[1, 2]] - polygon[[0, 3]])
                draw.line(ends.ravel().tolist(), (180,) * 3, max(1, round(radius / 7)))
        elif kind == "face":
            _draw_face(draw, centre[0], centre[1], radius)
            faces.append([*(centre - radius), *(centre + radius)])
        outlines.append(Outline(str(kind), Shape.of(polygon)))
    return Stimulus(name, np.array(image), faces=np.array(faces, np.float32).reshape(-1, 4)), outlines
