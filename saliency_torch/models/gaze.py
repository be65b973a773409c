"""Where an observer looks next, as a density that adapts to a person."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from saliency_torch.layers.base import check_images, require, require_count
from saliency_torch.layers.readout import log_normalise
from saliency_torch.models.center import center_density
from saliency_torch.models.gaze_fit import Belief
from saliency_torch.models.gaze_terms import Scene
from saliency_torch.models.grid import GRID_CELLS, cell_centres, check_gaze, draw_cells, features_on_grid
from saliency_torch.models.saved import FittedModel
from saliency_torch.ops.maps import unit_range
from saliency_torch.ops.precision import matmul, no_autocast
from saliency_torch.ops.resample import Size, resize, size_of


def make_scene(features: Tensor, size: Size, zoom: float, center: Tensor, projection: Tensor) -> Scene:
    """From an image's features `(F, h, w)`. `projection` `(F', F + 1)` is affine."""
    grid, projection = size_of(features), projection.to(features)
    prior = (center_density(center.to(features), grid).flatten() * (grid[0] * grid[1])).log()
    place = 2 * cell_centres(features, (1, 1)) - 1
    projected = matmul(features.flatten(1).T, projection[:, :-1].T) + projection[:, -1]
    return Scene(torch.cat([prior[:, None], place, place.square(), projected], 1), grid, size, zoom)


class GazeModel(FittedModel):
    """p(next fixation | gaze) as a softmax over places, of image features and saccade geometry.

    `experiment=personalize` fits one to a population and saves it. Its `covariance` says how
    observers differ, and `adapt` uses it to fit a new observer from a few images. Maps are
    differentiable in the image.

    Args:
        features: layers, whose maps are the raw features.
        projection: `(F', F + 1)`, from raw features and a constant to those that are weighted.
        center: the centre prior, from `fit_center`.
        edges_px: the knots of the function of saccade length, on the screen.
        weights, covariance: a Gaussian over the weights of `gaze_terms.term_names`.
        cells: the model's resolution along the image's longer side.
    """

    tensor_names = ("projection", "center", "edges_px", "weights", "covariance")
    projection: Tensor
    center: Tensor
    edges_px: Tensor
    weights: Tensor
    covariance: Tensor

    def __init__(
        self,
        features: Sequence[nn.Module],
        projection: Tensor,
        center: Tensor,
        edges_px: Tensor,
        weights: Tensor,
        covariance: Tensor,
        cells: int = GRID_CELLS,
    ) -> None:
        super().__init__(features, cells)
        for name, tensor in zip(self.tensor_names, (projection, center, edges_px, weights, covariance), strict=True):
            self.register_buffer(name, tensor)

    def scenes(self, images: Tensor, zoom: float = 1.0) -> list[Scene]:
        """The features of images `(B, 3, H, W)`: the slow step, which the other methods can then reuse.

        `zoom` is the screen pixels for each image pixel.
        """
        check_images(images)
        features = features_on_grid(self.layers, images, self.cells)
        with no_autocast(images):
            return [make_scene(planes, size_of(images), zoom, self.center, self.projection) for planes in features]

    @torch.no_grad()
    def adapt(self, scenes: Sequence[Scene], scanpaths: Sequence[Tensor], seed: int = 0) -> Self:
        """A new model for the observer who made these scanpaths: one `(N, 2)` for each scene, in order.

        A fixation that is NaN or off the image breaks the path there.
        """
        require(len(scenes) == len(scanpaths), f"{len(scenes)} scanpaths", len(scanpaths))
        generator, parts = torch.Generator().manual_seed(seed), []
        for scene, scanpath in zip(scenes, scanpaths, strict=True):
            path = torch.as_tensor(scanpath).to(scene.terms)
            require(path.ndim == 2 and path.shape[1] == 2, "scanpaths of shape (N, 2)", tuple(path.shape))
            inside = ((path >= 0) & (path < path.new_tensor(scene.size[::-1]))).all(1)
            if (joined := inside[:-1] & inside[1:]).any():
                parts.append(scene.choices(path[:-1][joined], path[1:][joined], self.edges_px, self.weights, generator))
        require(bool(parts), "two fixations in a row on some image", "none")
        prior = Belief(*(x.to(parts[0].offsets.device, torch.float64) for x in (self.weights, self.covariance)))
        return type(self)(
            list(self.layers), self.projection, self.center, self.edges_px, *prior.update(parts), self.cells
        )

    def _logits(self, scene: Scene, gaze: Tensor) -> Tensor:
        with no_autocast(gaze):
            return matmul(self.weights.to(scene.terms), scene.design(gaze, self.edges_px))

    def log_density(self, images: Tensor, gaze: Tensor, zoom: float = 1.0) -> Tensor:
        """For gaze points `(B, 2)`, the log-probability `(B, 1, H, W)` that the eye lands on each pixel."""
        scenes, gaze = self.scenes(images, zoom), check_gaze(gaze, images)
        logits = torch.stack(
            [self._logits(s, point[None]).view(1, *s.grid) for s, point in zip(scenes, gaze, strict=True)]
        )
        with no_autocast(images):
            return log_normalise(resize(logits, size_of(images), "linear")).to(images.dtype)

    def forward(self, images: Tensor, gaze: Tensor, zoom: float = 1.0) -> Tensor:
        """That density scaled to 0–1, `(B, 1, H, W)`."""
        return unit_range(self.log_density(images, gaze, zoom).exp(), 0)

    @torch.no_grad()
    def sample(
        self, scene: Scene, fixations: int = 10, count: int = 1, start: Tensor | None = None, seed: int = 0
    ) -> Tensor:
        """Scanpaths `(count, fixations + 1, 2)` from the point `start`, by default the image's centre."""
        generator, extent = torch.Generator().manual_seed(seed), scene.terms.new_tensor(scene.size[::-1])
        path = [
            (extent / 2 if start is None else torch.as_tensor(start).to(extent)).expand(
                require_count("count", count), 2
            )
        ]
        for _ in range(require_count("fixations", fixations)):
            logits = torch.cat([self._logits(scene, path[-1][piece]) for piece in scene.pieces(count)])
            within = 0.999 * (torch.rand(count, 2, generator=generator).to(extent) - 0.5)
            cell = extent / extent.new_tensor(scene.grid[::-1])
            path.append(scene.centres[draw_cells(logits, 1, generator)[:, 0]] + within * cell)
        return torch.stack(path, 1)
