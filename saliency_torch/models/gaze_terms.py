"""The terms of the gaze model: what each place offers, and what a saccade to it would be."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from saliency_torch.models.gaze_fit import ALTERNATIVES, Choices
from saliency_torch.models.grid import cell_centres, cell_of, draw_cells, offsets
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size

POSITION_TERMS = ("centre prior", "right", "down", "right²", "down²")
SHAPE_TERMS = (
    "rightward", "downward", "horizontal", "along the axes",
    "long rightward", "long downward", "long horizontal", "long along the axes",
)  # fmt: skip
INTERACTION_TERM = "long × first feature"


def term_names(features: Sequence[str], edges_px: Tensor) -> list[str]:
    """A name for each weight."""
    lengths = [f"length {low:.0f}–{high:.0f} px" for low, high in itertools.pairwise(edges_px)]
    return [*POSITION_TERMS, *lengths, *SHAPE_TERMS, *features, INTERACTION_TERM]


class Scene(NamedTuple):
    """An image as the gaze model sees it.

    Attributes:
        terms: `(cells, terms)`: `POSITION_TERMS`, then the image features.
        grid: the cells' rows and columns.
        size: the image's height and width.
        zoom: screen pixels for each image pixel.
    """

    terms: Tensor
    grid: Size
    size: Size
    zoom: float

    @property
    def centres(self) -> Tensor:
        """Each cell's (x, y) on the image."""
        return cell_centres(self.terms.new_empty(self.grid), self.size)

    def design(self, gaze: Tensor, edges_px: Tensor) -> Tensor:
        """All terms `(S, weights, cells)` for saccades from `(S, 2)` points.

        Length enters as a piecewise-linear function of its logarithm with knots at `edges_px`.
        """
        across, down = (offset * self.zoom for offset in offsets(self.centres, gaze))
        # Softened by a cell, within which length and direction mean nothing.
        squared = across.square() + down.square() + (self.zoom * self.size[1] / self.grid[1] / 2) ** 2
        log_length, knots = squared.log()[:, None] / 2, edges_px.log().to(squared)[:, None]
        ramps = ((log_length - knots[:-1]) / knots.diff(dim=0)).clamp(0, 1)
        horizontal, inverse = (across.square() - down.square()) / squared, squared.rsqrt()
        shape = torch.stack([across * inverse, down * inverse, horizontal, 2 * horizontal.square() - 1], 1)
        long = (log_length - knots[len(knots) // 2]).clamp(-2, 2)
        position, features = self.terms.T.expand(len(gaze), -1, -1).tensor_split([len(POSITION_TERMS)], 1)
        return torch.cat([position, ramps, shape, shape * long, features, features[:, :1] * long], 1)

    def pieces(self, count: int) -> list[slice]:
        """Runs of saccades whose `design` fits the cache."""
        step = piece_length(self.terms, 400 * len(self.terms))
        return [slice(start, start + step) for start in range(0, count, step)]

    def choices(
        self, starts: Tensor, ends: Tensor, edges_px: Tensor, rough: Tensor, generator: torch.Generator
    ) -> Choices:
        """Saccades `(S, 2)`, with alternatives drawn from the model whose weights are `rough`."""
        parts = []
        for piece in self.pieces(len(starts)):
            design = self.design(starts[piece], edges_px)
            logits = matmul(rough.to(design).expand(len(design), 1, -1), design)[:, 0]
            landing = cell_of(ends[piece], self.grid, self.size)[:, None]
            cells = torch.cat([landing, draw_cells(logits, ALTERNATIVES, generator)], 1)
            chosen = design.gather(2, cells[:, None].expand(-1, design.shape[1], -1))
            parts.append(Choices(chosen.mT.contiguous(), logits.gather(1, cells)))
        return Choices.concatenate(parts)
