"""Simulated observers with known preferences."""

import itertools

import numpy as np
import pandas as pd
import torch

from saliency_torch.checks import require, require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.data.side_tables import join_and_select
from saliency_torch.data.simulated.scenes import draw_scene
from saliency_torch.models.grid import GRID_CELLS, cell_centres
from saliency_torch.models.rings import default_features
from saliency_torch.ops.maps import unit_range
from saliency_torch.runtime.workspace import Request, Workspace
from saliency_torch.storage import PathLike

SIZE = (240, 320)
PIXELS_PER_DEGREE = 10.0
REACH_PX = 90.0
"""A place's pull falls by a factor of e over this distance from the current fixation."""

FAVOURITES = ("colour", "intensity", "orientation", "faces")


def planted_weights(observer: int, difference: float) -> np.ndarray:
    """An observer's weights for C1–3, I1–3, O1–3 and F. Observers favour the four kinds in turn."""
    kind = np.repeat(np.arange(4), [3, 3, 3, 1])
    return np.where(kind == 3, 3.0, 1.0) * (1 + 8 * difference * (kind == observer % 4))


def simulate(
    images: int = 60,
    people: int = 12,
    fixations: int = 12,
    difference: float = 1.0,
    seed: int = 0,
    observers: PathLike | None = None,
    workspace: Workspace | None = None,
    scene_seed: int | None = None,
) -> Dataset:
    """Generate scenes, and scanpaths that start on a central cross.

    Each next fixation is drawn in proportion to the observer's `planted_weights` times the
    observer study's features, times exp(−distance / `REACH_PX`).

    Args:
        images: scenes.
        people: observers, with the ids `1`, `2`, ...
        fixations: scored fixations a trial.
        difference: how strongly each observer favours one kind of feature; at 0 all are the same.
        seed: of the scanpaths, and of the scenes unless `scene_seed` is given.
        observers: a table of the observers' groups.
        workspace: computes the features.
    """
    for name, count in (("images", images), ("people", people), ("fixations", fixations)):
        require_count(f"{name}", count)
    require(isinstance(difference, int | float) and difference >= 0, "data.difference from 0", difference)
    rng = np.random.default_rng([require_count("seed", seed, 0) if scene_seed is None else scene_seed, 0])
    scenes = [draw_scene(f"scene_{i + 1:03}.png", SIZE, rng) for i in range(images)]
    stimuli, workspace = [stimulus for stimulus, _ in scenes], workspace or Workspace("cpu", progress=False)
    weights = np.stack([planted_weights(observer, difference) for observer in range(people)])
    rng, paths = np.random.default_rng([seed, 1]), []
    batches = workspace.stream([Request(layer, GRID_CELLS) for layer in default_features()], stimuli)
    stacks = (unit_range(torch.cat(batch.outputs, 1)).cpu() for batch in batches)
    for features in itertools.chain.from_iterable(stacks):
        cells = cell_centres(features, SIZE).numpy()
        pull, path = (weights @ features.flatten(1).numpy() + 1e-9, [np.tile(np.array(SIZE[::-1]) / 2, (people, 1))])
        for _ in range(fixations):
            distance = np.hypot(cells[:, 0] - path[-1][:, :1], cells[:, 1] - path[-1][:, 1:])
            cumulative = (pull * np.exp(-distance / REACH_PX)).cumsum(1)
            chosen = (cumulative < rng.random((people, 1)) * cumulative[:, -1:]).sum(1)
            path.append(cells[chosen] + rng.uniform(-0.5, 0.5, (people, 2)) * SIZE[1] / GRID_CELLS)
        paths.append(np.stack(path, 1))
    image, observer, order = np.indices((images, people, fixations + 1)).reshape(3, -1)
    x, y = np.reshape(paths, (-1, 2)).T
    table = pd.DataFrame({"observer": observer + 1, "image": image, "x": x, "y": y, "scored": order > 0})
    outlines = {stimulus.name: objects for stimulus, objects in scenes}
    dataset = Dataset("simulated data", stimuli, table, PIXELS_PER_DEGREE, outlines, simulated=True)
    dataset.log.note(
        f"Observers 1, 2, 3, 4, 5, ... were made to favour {', '.join(FAVOURITES)}, colour, ..."
        if difference
        else "All observers were made the same."
    )
    return join_and_select(dataset, observers=observers)
