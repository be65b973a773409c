"""The terms of the gaze model: what each place offers, and what a saccade to it would be."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from saliency_torch.models.center import center_density
from saliency_torch.models.grid import cell_centres, cell_of, draw_cells, offsets
from saliency_torch.models.saccades import Saccades
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size, size_of

POSITION_TERMS = ("centre prior", "right", "down", "right²", "down²")
"""The terms of a place: the centre prior's log-density, and x and y from −1 to 1 with their squares."""

DIRECTION_TERMS = ("rightward", "downward", "horizontal", "along the axes")
"""The terms of a saccade at the angle θ: cos θ, sin θ, cos 2θ and cos 4θ. Each is also taken times log length."""

INTERACTION_TERM = "long × first feature"

_MAX_LOG_LENGTH = 2
"""Where log length multiplies another term, it counts up to this far on either side of the middle knot."""

_MOVEMENT_PLANES = 48
"""About the numbers that `Scene._movement` needs for each saccade and cell."""


def term_names(features: Sequence[str], edges_px: Tensor) -> list[str]:
    """A name for each weight."""
    lengths = [f"length {low:.0f}–{high:.0f} px" for low, high in itertools.pairwise(edges_px)]
    long_directions = [f"long {direction}" for direction in DIRECTION_TERMS]
    return [*POSITION_TERMS, *lengths, *DIRECTION_TERMS, *long_directions, *features, INTERACTION_TERM]


class _Movement(NamedTuple):
    """What saccades from S points to M places would be.

    Attributes:
        ramps: `(S, knots − 1, M)`, which make a piecewise-linear function of log length.
        direction: `(S, 4, M)`, the `DIRECTION_TERMS`.
        long: `(S, 1, M)`, log length less that of the middle knot.
    """

    ramps: Tensor
    direction: Tensor
    long: Tensor


class Scene(NamedTuple):
    """An image, or a batch of images of one size, as the gaze model sees it.

    Attributes:
        terms: `(B, terms, cells)`: `POSITION_TERMS`, then the image features.
        centres: `(cells, 2)`, each cell's (x, y) on the image.
        grid: the cells' rows and columns.
        size: the image's height and width.
        zoom: screen pixels for each image pixel.
    """

    terms: Tensor
    centres: Tensor
    grid: Size
    size: Size
    zoom: float

    @staticmethod
    def of(features: Tensor, size: Size, zoom: float, center: Tensor, projection: Tensor) -> "Scene":
        """From the images' features `(B, F, h, w)`. `projection` `(F', F + 1)` is affine."""
        grid = size_of(features)
        rows, columns = grid
        prior_over_uniform = center_density(center.to(features), grid).view(1, -1) * (rows * columns)
        place = 2 * cell_centres(features, (1, 1)).T - 1
        position = torch.cat([prior_over_uniform.log(), place, place.square()])

        projection = projection.to(features).expand(len(features), -1, -1)
        projected = matmul(projection[..., :-1], features.flatten(2)) + projection[..., -1:]
        terms = torch.cat([position.expand(len(features), -1, -1), projected], 1)
        return Scene(terms, cell_centres(features, size), grid, size, zoom)

    def pieces(self, count: int, planes: int) -> list[slice]:
        """Runs of `count` saccades that fit the cache, if each needs this many numbers for every cell."""
        step = piece_length(self.terms, 4 * planes * len(self.centres))
        return [slice(start, start + step) for start in range(0, count, step)]

    def _movement(self, places: Tensor, gaze: Tensor, edges_px: Tensor) -> _Movement:
        across, down = offsets(places * self.zoom, gaze * self.zoom)
        across_squared = across.square()
        down_squared = down.square()
        # Softened by a cell, within which length and direction mean nothing.
        half_cell = self.zoom * self.size[1] / self.grid[1] / 2
        squared_length = (across_squared + down_squared).add_(half_cell**2)

        # Each ramp rises from 0 to 1 between two knots.
        log_length = squared_length.log()[:, None] / 2
        knots = edges_px.log().to(squared_length)[:, None]
        ramps = (log_length - knots[:-1]).mul_(1 / knots.diff(dim=0)).clamp_(0, 1)
        middle_knot = knots[len(knots) // 2]
        long = (log_length - middle_knot).clamp_(-_MAX_LOG_LENGTH, _MAX_LOG_LENGTH)

        inverse_length = squared_length.rsqrt()
        rightward = across * inverse_length
        downward = down * inverse_length
        horizontal = (across_squared - down_squared) / squared_length
        along_axes = 2 * horizontal.square() - 1
        return _Movement(ramps, torch.stack([rightward, downward, horizontal, along_axes], 1), long)

    def design(self, images: Tensor, gaze: Tensor, edges_px: Tensor, cells: Tensor | None = None) -> Tensor:
        """All terms `(S, weights, M)` for saccades on `images` `(S,)` from points `gaze` `(S, 2)`.

        They go to `cells` `(S, M)`, or by default to every cell. `edges_px` are the knots of length.
        """
        if cells is None:
            places = self.centres
            terms = self.terms.index_select(0, images)
        else:
            places = self.centres[cells]
            terms = self.terms[images[:, None], :, cells].mT
        ramps, direction, long = self._movement(places, gaze, edges_px)
        position, features = terms.tensor_split([len(POSITION_TERMS)], 1)
        return torch.cat([position, ramps, direction, direction * long, features, features[:, :1] * long], 1)

    def logits(self, images: Tensor, gaze: Tensor, edges_px: Tensor, weights: Tensor) -> Tensor:
        """`weights @ design` for every cell, `(S, cells)`, without writing the design out."""
        directions = len(DIRECTION_TERMS)
        first_feature = len(POSITION_TERMS)
        feature_count = self.terms.shape[1] - first_feature
        counts = [len(POSITION_TERMS), len(edges_px) - 1, directions, directions, feature_count, 1]
        position, length, direction, long_direction, features, interaction = weights.to(self.terms).split(counts)

        # What does not depend on the gaze is weighted once for each image.
        by_place = _weigh(torch.cat([position, features]), self.terms)
        by_long_place = interaction * self.terms[:, first_feature]
        rows = []
        for piece in self.pieces(len(gaze), _MOVEMENT_PLANES):
            movement = self._movement(self.centres, gaze[piece], edges_px)
            logits = by_place.index_select(0, images[piece])
            logits += _weigh(length, movement.ramps)
            logits += _weigh(direction, movement.direction)
            slope = by_long_place.index_select(0, images[piece]) + _weigh(long_direction, movement.direction)
            rows.append(logits.addcmul_(slope, movement.long[:, 0]))
        return torch.cat(rows)

    def choices(self, saccades: Saccades, edges_px: Tensor, proposal: Tensor, uniform: Tensor) -> Tensor:
        """The `Choices.terms` of saccades.

        `uniform` `(S, alternatives)`, in 0–1, draws the alternatives from the model whose weights are `proposal`.
        """
        images, starts, ends = saccades
        alternatives = []
        for piece in self.pieces(len(starts), planes=4):
            logits = self.logits(images[piece], starts[piece], edges_px, proposal)
            alternatives.append(draw_cells(logits, uniform[piece]))
        landings = cell_of(ends, self.grid, self.size)
        cells = torch.cat([landings[:, None], torch.cat(alternatives)], 1)
        terms = self.design(images, starts, edges_px, cells).mT
        return terms - terms[:, :1]


def _weigh(weights: Tensor, planes: Tensor) -> Tensor:
    """The weighted sums `(S, M)` of planes `(S, P, M)`."""
    return matmul(weights.expand(len(planes), 1, -1), planes)[:, 0]
