"""Feature weights that depend on the distance from the current fixation (Kubota et al., 2012)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from saliency_torch.checks import check_images, require
from saliency_torch.layers import FaceMap, GBVSFeatures
from saliency_torch.models.grid import GRID_CELLS, cell_centres, check_gaze, features_on_grid, offsets
from saliency_torch.models.saved import FittedModel
from saliency_torch.ops.maps import unit_range
from saliency_torch.ops.precision import matmul, no_autocast
from saliency_torch.ops.resample import resize, size_of


def default_features() -> list[nn.Module]:
    """Colour, intensity and orientation at three scales, and faces."""
    return [GBVSFeatures(), FaceMap()]


def ring_edges(lengths: Tensor, rings: int) -> Tensor:
    """The `rings` − 1 radii that put equally many saccades in each ring."""
    ordered = lengths.sort().values
    ranks = torch.arange(1, rings, device=lengths.device) * len(ordered) // rings
    return ordered[ranks]


def ring_of(places: Tensor, gaze: Tensor, edges: Tensor) -> Tensor:
    """The ring `(S, N)` that each of `(N, 2)` places is in, around each gaze point `(S, 2)`."""
    across, down = offsets(places, gaze)
    squared_distances = across.square() + down.square()
    return torch.bucketize(squared_distances, edges.square().to(across), right=True)


class RingModel(FittedModel):
    """Where the eye goes next: in each ring around the gaze, a weighted sum of features scaled to 0–1.

    It is differentiable in the image and the weights. The rings are held fixed, so there is no
    gradient in the gaze point.

    Args:
        features: layers, whose maps are the features in order.
        edges_px: the rings' radii `(rings − 1,)` on the screen.
        weights: `(rings, features)`.
        cells: the features' resolution along the image's longer side.

    Example:
        >>> model = RingModel([GBVSFeatures()], torch.tensor([20.0]), torch.ones(2, 9))
        >>> model(torch.rand(1, 3, 60, 80), torch.tensor([[40.0, 30.0]])).shape
        torch.Size([1, 1, 60, 80])
    """

    tensor_names = ("edges_px", "weights")
    edges_px: Tensor

    def __init__(
        self, features: Sequence[nn.Module], edges_px: Tensor, weights: Tensor, cells: int = GRID_CELLS
    ) -> None:
        super().__init__(features, cells)
        require(weights.ndim == 2, "`weights` of shape (rings, features)", tuple(weights.shape))
        require(edges_px.shape == (len(weights) - 1,), "one edge fewer than rings", tuple(edges_px.shape))
        self.register_buffer("edges_px", edges_px.detach().float().clone())
        self.weights = nn.Parameter(weights.detach().float().clone())

    def forward(self, images: Tensor, gaze: Tensor, zoom: float = 1.0) -> Tensor:
        """Predict the next fixation from the current one.

        Args:
            images: `(B, 3, H, W)`.
            gaze: the current fixations, `(B, 2)`.
            zoom: screen pixels for each image pixel.

        Returns:
            Maps `(B, 1, H, W)` in 0–1.
        """
        check_images(images)
        gaze = check_gaze(gaze, images)
        size = size_of(images)
        features = unit_range(features_on_grid(self.layers, images, self.cells))
        require(features.shape[1] == self.weights.shape[1], f"{self.weights.shape[1]} features", features.shape[1])

        # Each ring's weights give a whole map, and each pixel then takes its value from the map of its ring.
        with no_autocast(images):
            ring_maps = matmul(self.weights.to(features), features.flatten(2)).unflatten(2, size_of(features))
            ring_maps = resize(ring_maps, size, "linear")
        pixel_rings = ring_of(cell_centres(ring_maps, size), gaze, self.edges_px / zoom)
        maps = ring_maps.gather(1, pixel_rings.view(-1, 1, *size))
        return unit_range(maps, 1e-12).to(images.dtype)
