"""The choices of `experiment=`. Each study's docstring describes its settings."""

from dataclasses import dataclass
from typing import Any

from saliency_torch.conf import NEEDED, listed


@dataclass
class Maps:
    _target_: str = "saliency_torch.studies.maps.write_maps"
    overlays: bool = True
    arrays: bool = False  # Also write each map as a float32 array.
    to_cache: bool = False  # Fill the feature cache, and write no maps.
    shard: int = 0
    shards: int = 1


@dataclass
class Inspect:
    _target_: str = "saliency_torch.studies.inspect.inspect_data"
    shown: int = 12  # Images to draw.


@dataclass
class Evaluate:
    _target_: str = "saliency_torch.studies.evaluate.evaluate"
    folds: int = 5
    metric: str = "nss"  # The headline score.


@dataclass
class Observers:
    _target_: str = "saliency_torch.studies.observers.study_observers"
    features: list[Any] = listed({"_target_": "saliency_torch.GBVSFeatures"}, {"_target_": "saliency_torch.FaceMap"})
    rings: int = 6
    subsets: int = 10  # Of the images, for the MANOVA.
    generic_share: float = 0.2  # Of the other observers' trials.
    alpha: float = 0.05
    cells: int = 64  # Of the grid, along the longer side.


@dataclass
class Objects:
    _target_: str = "saliency_torch.studies.objects.study_objects"
    stop: float = 0.5  # The share of the image at which selection ends.
    folds: int = 10
    deep: bool = False  # Give the combined model the deep model's map too.


@dataclass
class Personalize:
    _target_: str = "saliency_torch.studies.personalize.personalize"
    features: Any = "auto"  # deep, classical, auto (deep if installed), or a list of layers by _target_.
    repeats: int = 5  # Draws of the calibration images.
    cells: int = 64  # Of the grid, along the longer side.


@dataclass
class Conditions:
    _target_: str = "saliency_torch.studies.conditions.study_conditions"
    by: str = NEEDED  # A column of the observers, trials, images or fixations.
    split: Any = None  # A number, or a list of them, at which to cut that column into levels.
    continuous: bool | None = None  # By default, numbers with more than six values give a slope.
    measures: Any = None  # A list of the measures to test. By default, all.
    faces: bool = True  # Measure the share of fixations on faces.
    labels: int = 15  # The most kinds of region to measure.
    folds: int = 5


@dataclass
class Regions:
    _target_: str = "saliency_torch.studies.regions.study_regions"
    grid: list[int] | None = None  # Columns and rows. By default the regions are the data's outlines.
    by: str | None = None  # A column of the observers, trials or images.
    folds: int = 5  # For a deep model that has seen the images.


@dataclass
class Train:
    _target_: str = "saliency_torch.studies.train.train"
    folds: int = 5


@dataclass
class Compare:
    _target_: str = "saliency_torch.studies.compare.compare"
    runs: Any = NEEDED  # A folder, a glob or a list of them.
    metric: str | None = None  # By default, each run's headline metric.


CHOICES = {
    "maps": Maps,
    "inspect": Inspect,
    "evaluate": Evaluate,
    "observers": Observers,
    "objects": Objects,
    "personalize": Personalize,
    "conditions": Conditions,
    "regions": Regions,
    "train": Train,
    "compare": Compare,
}

MODELS = {"objects": "torralba", "train": "deep"}
"""The experiments whose default model is not that of config.yaml."""
