"""A simulated experiment, with known differences between its observers and conditions."""

import numbers
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from saliency_torch.checks import require, require_choice, require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.data.levels import IDS
from saliency_torch.data.log import Log
from saliency_torch.data.side_table import TableSource
from saliency_torch.data.side_tables import join_and_select
from saliency_torch.data.simulated import scanpaths
from saliency_torch.data.simulated.scenes import draw_scene
from saliency_torch.models.grid import GRID_CELLS
from saliency_torch.models.rings import default_features
from saliency_torch.ops.maps import unit_range
from saliency_torch.runtime.images import Stimulus
from saliency_torch.runtime.workspace import Request, Workspace

PIXELS_PER_DEGREE = 10.0

_SCENES, _PLACES, _TIMES, _DESIGN = range(4)
"""Each part has its own stream of random numbers, so that changing one leaves the others as they were."""


def _require_from_zero(name: str, value: float) -> None:
    require(isinstance(value, numbers.Real) and 0 <= value < np.inf, f"`{name}` to be a number from 0", value)


def _features(stimuli: Sequence[Stimulus], workspace: Workspace) -> Iterator[Tensor]:
    """The observer study's features of each scene, `(F, h, w)`."""
    requests = [Request(layer, GRID_CELLS) for layer in default_features()]
    for batch in workspace.stream(requests, stimuli):
        yield from unit_range(torch.cat(batch.outputs, 1)).cpu()


def _assign_treatment(images: int, observers: int, varies_by: str, rng: np.random.Generator) -> np.ndarray:
    """A mask `(images, observers)` of the trials in the treatment: half of the images, observers or trials."""
    image_halves = rng.permutation(images)[:, None] % 2 == 1
    observer_halves = rng.permutation(observers)[None] % 2 == 1
    masks = {
        "stimuli": image_halves,
        "observers": observer_halves,
        "trials": image_halves != observer_halves,  # Counterbalanced, as a lab would.
    }
    return np.broadcast_to(masks[varies_by], (images, observers))


def _fixation_table(points: np.ndarray, durations: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """From points `(images, observers, fixations, 2)`. Each observer sees the images in an order of their own."""
    images, observers, _ = durations.shape
    image, observer, place = np.indices(durations.shape).reshape(3, -1)
    trials = np.stack([rng.permutation(images) + 1 for _ in range(observers)], 1)
    steps = durations + scanpaths.SACCADE_MS
    columns = {
        "observer": observer + 1,
        "image": image,
        "trial": trials[image, observer],
        "order": place + 1,
        "x": points[..., 0].ravel(),
        "y": points[..., 1].ravel(),
        "onset": (steps.cumsum(2) - steps).ravel(),
        "duration": durations.ravel(),
        "scored": place > 0,
    }
    return pd.DataFrame(columns)


def _with_condition(dataset: Dataset, is_treated: np.ndarray, level: str) -> Dataset:
    """Add the own column `condition` to one level."""
    trials = dataset.table("trials")
    images = pd.Index(dataset.table("stimuli").image).get_indexer(trials.image)
    observers = pd.Index(dataset.observers).get_indexer(trials.observer)
    trials["condition"] = np.where(is_treated[images, observers], "treatment", "control")
    return dataset.replace(side_tables={level: trials[[*IDS[level], "condition"]].drop_duplicates()})


def _describe(difference: float, condition: float | None) -> Log:
    log = Log()
    if difference:
        log.note(f"Observers 1, 2, 3, 4, 5, ... were made to favour {', '.join(scanpaths.FAVOURITES)}, colour, ...")
    else:
        log.note("All observers were made the same.")
    if condition:
        log.note(f"In the treatment, fixations were made {1 + condition:g} times as long, and saccades shorter.")
    elif condition is not None:
        log.note("The control and the treatment were made the same.")
    return log


def simulate(
    images: int = 60,
    people: int = 12,
    fixations: int = 12,
    difference: float = 1.0,
    seed: int = 0,
    observers: TableSource | None = None,
    workspace: Workspace | None = None,
    scene_seed: int | None = None,
    *,
    condition: float | None = None,
    condition_by: str = "trials",
    trials: TableSource | None = None,
    stimuli: TableSource | None = None,
    select: str | None = None,
) -> Dataset:
    """Generate scenes, and scanpaths on them that start on a central cross.

    Each next fixation is drawn in proportion to the observer's `planted_weights` times the observer study's
    features, times exp(−distance / `REACH_PX`). Durations are log-normal, with a median of 250 ms.

    Args:
        images: how many scenes.
        people: how many observers. Their ids are `1`, `2`, ...
        fixations: scored fixations a trial.
        difference: how strongly each observer favours one kind of feature; at 0 all are the same.
        seed: of the scanpaths, and of the scenes unless `scene_seed` is given.
        workspace: computes the features.
        condition: adds the column `condition`, which is `control` or `treatment`. In the treatment, durations are
            multiplied by 1 + `condition`, and the reach is divided by it. At 0 there is nothing to find.
        condition_by: whether it varies between `trials`, `observers` or `stimuli`.
        trials, observers, stimuli, select: side tables and a selection, as for `load_files`.

    Returns:
        A `Dataset` with outlines and face boxes, marked as simulated.

    Example:
        >>> simulate(images=4, people=2, condition=0.5).select("condition == 'treatment'")
        <Dataset 'simulated data': 4 images, 2 observers, 4 trials, 52 fixations>
    """
    require_count("images", images)
    require_count("people", people)
    require_count("fixations", fixations)
    require_count("seed", seed, 0)
    _require_from_zero("difference", difference)
    _require_from_zero("condition", condition or 0)
    require_choice("condition_by", condition_by, tuple(IDS))
    workspace = workspace or Workspace("cpu", progress=False)

    scene_rng = np.random.default_rng([seed if scene_seed is None else scene_seed, _SCENES])
    scenes = [draw_scene(f"scene_{number:03}.png", scanpaths.SIZE, scene_rng) for number in range(1, images + 1)]
    pictures = [picture for picture, _ in scenes]
    outlines = {picture.name: objects for picture, objects in scenes}

    design_rng = np.random.default_rng([seed, _DESIGN])
    is_treated = _assign_treatment(images, people, condition_by, design_rng)
    slowing = 1 + (condition or 0) * is_treated

    place_rng = np.random.default_rng([seed, _PLACES])
    weights = np.stack([scanpaths.planted_weights(observer, difference) for observer in range(people)])
    points = [
        scanpaths.draw_scanpaths(features, weights, scanpaths.REACH_PX / slowing[image], fixations, place_rng)
        for image, features in enumerate(_features(pictures, workspace))
    ]

    time_rng = np.random.default_rng([seed, _TIMES])
    durations = scanpaths.draw_durations((images, people, fixations + 1), difference, time_rng)
    durations = (durations * slowing[..., None]).round()

    table = _fixation_table(np.stack(points), durations, design_rng)
    log = _describe(difference, condition)
    dataset = Dataset("simulated data", pictures, table, PIXELS_PER_DEGREE, outlines, simulated=True, log=log)
    if condition is not None:
        dataset = _with_condition(dataset, is_treated, condition_by)
    return join_and_select(dataset, trials, observers, stimuli, select, has_trial_ids=True)
