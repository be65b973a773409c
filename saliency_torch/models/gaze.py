"""Where an observer looks next, as a density that adapts to a person."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from saliency_torch.checks import check_images, require, require_count
from saliency_torch.layers.readout import log_normalise
from saliency_torch.models.gaze_choices import ALTERNATIVES, Choices
from saliency_torch.models.gaze_fit import Gaussian
from saliency_torch.models.gaze_terms import Scene
from saliency_torch.models.grid import GRID_CELLS, check_gaze, draw_cells, features_on_grid
from saliency_torch.models.row_store import RowStore
from saliency_torch.models.saccades import Saccades
from saliency_torch.models.saved import FittedModel
from saliency_torch.ops.maps import unit_range
from saliency_torch.ops.precision import no_autocast
from saliency_torch.ops.resample import resize, size_of

_JITTER = 0.999
"""The share of a cell over which sampled fixations are spread. At 1, rounding could put one off the image."""


def _saccades_along(scanpath: Tensor, scene: Scene) -> Saccades:
    """Those between consecutive fixations that are both on the image."""
    path = torch.as_tensor(scanpath).to(scene.terms)
    require(path.ndim == 2 and path.shape[1] == 2, "scanpaths of shape (N, 2)", tuple(path.shape))
    height, width = scene.size
    x, y = path.T
    is_inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    starts = (is_inside[:-1] & is_inside[1:]).nonzero()[:, 0]
    return Saccades(images=torch.zeros_like(starts), starts=path[starts], ends=path[starts + 1])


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

    Example:
        A model that prefers red places, adapted to someone who looks to the right:

        >>> projection, center = torch.tensor([[1.0, 0, 0, 0]]), torch.ones(8, 8)
        >>> weights = torch.zeros(16).index_fill(0, torch.tensor(14), 2.0)
        >>> model = GazeModel([nn.Identity()], projection, center, torch.tensor([5.0, 50]), weights, torch.eye(16))
        >>> image = torch.rand(1, 3, 60, 80)
        >>> personal = model.adapt(model.scenes(image), [torch.tensor([[40.0, 30], [70, 20], [75, 40]])])
        >>> personal(image, gaze=torch.tensor([[40.0, 30]])).shape
        torch.Size([1, 1, 60, 80])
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
        self.register_buffer("projection", projection)
        self.register_buffer("center", center)
        self.register_buffer("edges_px", edges_px)
        self.register_buffer("weights", weights)
        self.register_buffer("covariance", covariance)

    def scenes(self, images: Tensor, zoom: float = 1.0) -> list[Scene]:
        """Compute the images' features: the slow step, which `adapt` and `sample` can then reuse.

        Args:
            images: `(B, 3, H, W)`.
            zoom: screen pixels for each image pixel.

        Returns:
            A scene for each image.
        """
        batch = self._scene(images, zoom)
        return [batch._replace(terms=terms) for terms in batch.terms.split(1)]

    def _scene(self, images: Tensor, zoom: float) -> Scene:
        check_images(images)
        features = features_on_grid(self.layers, images, self.cells)
        with no_autocast(images):
            return Scene.of(features, size_of(images), zoom, self.center, self.projection)

    @torch.no_grad()
    def adapt(self, scenes: Sequence[Scene], scanpaths: Sequence[Tensor], seed: int = 0) -> Self:
        """Fit an observer's weights, with this model as the prior.

        Args:
            scenes: the images that they saw, from `scenes`. Give an image again for each further showing.
            scanpaths: fixations `(N, 2)` for each scene. One that is NaN or off the image breaks the path there.
            seed: draws the alternatives that each landing is compared with.

        Returns:
            A new model, which shares this one's layers.
        """
        require(len(scenes) == len(scanpaths), f"{len(scenes)} scanpaths", len(scanpaths))
        terms = self._choice_terms(scenes, scanpaths, seed)
        prior = Gaussian(self.weights.cpu().double(), self.covariance.cpu().double())
        with no_autocast(scenes[0].terms):
            posterior = prior.update(Choices(terms, proposal=prior.mean))
        weights = posterior.mean.to(terms.device)
        covariance = posterior.covariance.to(terms.device)
        return type(self)(
            list(self.layers), self.projection, self.center, self.edges_px, weights, covariance, self.cells
        )

    def _choice_terms(self, scenes: Sequence[Scene], scanpaths: Sequence[Tensor], seed: int) -> RowStore:
        """The `Choices.terms` of the scanpaths' saccades, with alternatives drawn from this model."""
        generator = torch.Generator().manual_seed(seed)
        parts = []
        for scene, scanpath in zip(scenes, scanpaths, strict=True):
            saccades = _saccades_along(scanpath, scene)
            if len(saccades.starts):
                uniform = torch.rand(len(saccades.starts), ALTERNATIVES, generator=generator)
                with no_autocast(scene.terms):
                    parts.append(scene.choices(saccades, self.edges_px, self.weights, uniform))
        require(bool(parts), "two fixations in a row on some image", "none")
        saccade_count = sum(map(len, parts))
        return RowStore.of(parts, torch.arange(saccade_count, device=parts[0].device))

    def log_density(self, images: Tensor, gaze: Tensor, zoom: float = 1.0) -> Tensor:
        """Predict the next fixation from the current one.

        Args:
            images: `(B, 3, H, W)`.
            gaze: the current fixations, `(B, 2)`.
            zoom: screen pixels for each image pixel.

        Returns:
            The log-probability `(B, 1, H, W)` that the eye lands on each pixel.
        """
        scene = self._scene(images, zoom)
        gaze = check_gaze(gaze, images)
        with no_autocast(images):
            logits = scene.logits(torch.arange(len(images), device=images.device), gaze, self.edges_px, self.weights)
            on_pixels = resize(logits.view(-1, 1, *scene.grid), size_of(images), "linear")
            return log_normalise(on_pixels).to(images.dtype)

    def forward(self, images: Tensor, gaze: Tensor, zoom: float = 1.0) -> Tensor:
        """The density of `log_density`, scaled to maps `(B, 1, H, W)` in 0–1."""
        return unit_range(self.log_density(images, gaze, zoom).exp(), 0)

    @torch.no_grad()
    def sample(
        self, scene: Scene, fixations: int = 10, count: int = 1, start: Tensor | None = None, seed: int = 0
    ) -> Tensor:
        """Draw scanpaths. Each step depends only on the fixation before it.

        Args:
            scene: one of `scenes`.
            fixations: in each scanpath, after its start.
            count: of scanpaths.
            start: a point `(2,)`; by default the image's centre.
            seed: of the draws.

        Returns:
            The points `(count, fixations + 1, 2)`.
        """
        require_count("fixations", fixations)
        require_count("count", count)
        generator = torch.Generator().manual_seed(seed)
        extent = scene.terms.new_tensor(scene.size[::-1])
        cell_size = extent / extent.new_tensor(scene.grid[::-1])
        first = extent / 2 if start is None else torch.as_tensor(start).to(extent)
        image = extent.new_zeros(count, dtype=torch.long)
        path = [first.expand(count, 2)]
        for _ in range(fixations):
            with no_autocast(extent):
                logits = scene.logits(image, path[-1], self.edges_px, self.weights)
            jitter = _JITTER * (torch.rand(count, 2, generator=generator).to(extent) - 0.5)
            cells = draw_cells(logits, torch.rand(count, 1, generator=generator))[:, 0]
            path.append(scene.centres[cells] + jitter * cell_size)
        return torch.stack(path, 1)
