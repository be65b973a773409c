"""The regions of each image, and what is measured of them before any fixation is looked at."""

import itertools
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.objects import Regions, pool
from saliency_torch.ops.maps import unit_range
from saliency_torch.ops.resample import Size, resize
from saliency_torch.runtime.workspace import Workspace

DEFAULT_GRID = (8, 6)
"""Columns and rows, for data without outlines."""


class Layout(NamedTuple):
    """The regions of one image.

    Attributes:
        regions: as a batch of one.
        table: a row a region, with `region` (from 1), `label`, `area`, `free_area` and `eccentricity`, all in
            pixels of the screen. The free area is what no smaller region covers.
    """

    regions: Regions
    table: pd.DataFrame


def _tabulate(labels: list[str], areas: np.ndarray, free_areas: np.ndarray, offsets: np.ndarray) -> pd.DataFrame:
    """From areas, and the `offsets` `(K, 2)` of the regions' centres from the image's."""
    columns = {
        "region": np.arange(len(labels)) + 1,
        "label": pd.Series(labels, dtype=str),
        "area": areas.astype(float),
        "free_area": free_areas.astype(float),
        "eccentricity": np.hypot(*offsets.T),
    }
    return pd.DataFrame(columns)


def _grid_layout(size: Size, grid: tuple[int, int], device: torch.device) -> Layout:
    height, width = size
    columns, rows = grid
    if columns > width or rows > height:
        raise ValueError(f"`grid` has cells smaller than a pixel on an image of {width}×{height}. Use fewer.")

    cell = np.array([width / columns, height / rows])
    places = np.array([(column, row) for row, column in itertools.product(range(rows), range(columns))])
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    regions = Regions([[(place + square) * cell for place in places]], size, device)

    # Counted in whole pixels, equal cells would differ a little, and that would pass for an effect of size.
    areas = np.full(len(places), cell.prod())
    offsets = (places + 0.5) * cell - (width / 2, height / 2)
    labels = [f"row {row + 1}, column {column + 1}" for column, row in places]
    return Layout(regions, _tabulate(labels, areas, areas, offsets))


def _outline_layout(dataset: Dataset, image: int, device: torch.device) -> Layout:
    stimulus = dataset.stimuli[image]
    height, width = stimulus.size
    outlines = dataset.outlines[stimulus.name]
    regions = Regions([[outline.shape for outline in outlines]], stimulus.size, device)

    free_areas = (regions.smallest_cover() + 1).flatten().bincount(minlength=len(outlines) + 1)[1:]
    offsets = regions.centroids[0].cpu().numpy().astype(float) - (width / 2, height / 2)
    labels = [outline.label for outline in outlines]
    table = _tabulate(labels, regions.areas[0].cpu().numpy(), free_areas.cpu().numpy(), offsets)
    return Layout(regions, table[table.area > 0])


def lay_out(dataset: Dataset, grid: tuple[int, int] | None, workspace: Workspace) -> dict[int, Layout]:
    """The cells of a grid, or else the outlines, by the position of each image that has any."""
    stimuli = dataset.stimuli
    workspace.expect(stimuli)
    if grid is None:
        outlines = dataset.outlines
        images = [image for image, stimulus in enumerate(stimuli) if outlines.get(stimulus.name)]
        made = workspace.map(lambda image: _outline_layout(dataset, image, workspace.device), images)
        layouts = dict(zip(images, made, strict=True))
    else:
        by_size = {size: _grid_layout(size, grid, workspace.device) for size in {each.size for each in stimuli}}
        layouts = {image: by_size[stimulus.size] for image, stimulus in enumerate(stimuli)}

    on_screen = {}
    for image, (regions, table) in layouts.items():
        zoom = stimuli[image].zoom
        zoomed = table.copy()
        zoomed[["area", "free_area"]] *= zoom**2
        zoomed["eccentricity"] *= zoom
        if len(table):
            on_screen[image] = Layout(regions, zoomed)
    return on_screen


def _mean_in_regions(map_: Tensor, layout: Layout) -> np.ndarray:
    means = pool(map_, layout.regions, "mean")[0].cpu().numpy()
    return means[layout.table.region.to_numpy() - 1].astype(float)


def measure_regions(layouts: dict[int, Layout], map_of: Callable[[int], Tensor], workspace: Workspace) -> pd.DataFrame:
    """A row a region: its layout's columns, its `image` as a position, its `saliency` and its `typical_saliency`.

    Saliency is the mean over the region of its image's map, scaled to 0–1. Typical saliency is the same for the mean
    of all the images' maps: it is what the region would get from its place and shape alone.

    Args:
        map_of: from an image's position to its map `(1, 1, H, W)`.
    """
    [(common_size, _)] = Counter(layout.regions.size for layout in layouts.values()).most_common(1)

    def measure(image: int) -> tuple[np.ndarray, Tensor]:
        map_ = unit_range(map_of(image).float(), 0)
        return _mean_in_regions(map_, layouts[image]), resize(map_, common_size, "linear")

    saliencies = []
    mean_map = torch.zeros(1, 1, *common_size, device=workspace.device)
    for means, map_ in workspace.map(measure, workspace.track(layouts, len(layouts), "regions")):
        saliencies.append(means)
        mean_map += map_ / len(layouts)

    def measure_typical(layout: Layout) -> np.ndarray:
        return _mean_in_regions(resize(mean_map, layout.regions.size, "linear"), layout)

    typical = list(workspace.map(measure_typical, layouts.values()))
    table = pd.concat([layout.table.assign(image=image) for image, layout in layouts.items()], ignore_index=True)
    return table.assign(saliency=np.concatenate(saliencies), typical_saliency=np.concatenate(typical))
