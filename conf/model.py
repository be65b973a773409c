"""The choices of `model=`. Each layer's docstring describes its settings."""

from dataclasses import dataclass

from saliency_torch.conf import NEEDED, listed


@dataclass
class GBVS:
    _target_: str = "saliency_torch.GBVS"
    channels: str = "DIO"
    levels: list[int] = listed(2, 3, 4)
    weights: str = "difference"  # Or log_ratio, as in the paper.
    normalization: str = "power"  # Or graph, as in the paper.
    map_size: int = 32


@dataclass
class IttiKoch:
    _target_: str = "saliency_torch.IttiKoch"
    channels: str = "CIO"
    blur: float = 0.03  # As a share of the longer side.


@dataclass
class Torralba:
    _target_: str = "saliency_torch.Torralba"
    scales: int = 4
    orientations: int = 6
    blur: float = 0.03  # As a share of the longer side.
    wrap: bool = False


@dataclass
class Liu:
    _target_: str = "saliency_torch.Liu"
    weights: list[float] = listed(0.24, 0.54, 0.22)  # Of the next three models' maps.


@dataclass
class Contrast:
    _target_: str = "saliency_torch.MultiscaleContrast"
    levels: int = 6
    window: int = 3


@dataclass
class CenterSurround:
    _target_: str = "saliency_torch.CenterSurroundHistogram"
    bins: int = 4
    cells: int = 50


@dataclass
class ColorDistribution:
    _target_: str = "saliency_torch.ColorSpatialDistribution"
    components: int = 6
    center_weighted: bool = False


@dataclass
class Faces:
    _target_: str = "saliency_torch.FaceMap"
    threshold: float = 0.8
    spread: float = 0.5


@dataclass
class Deep:
    _target_: str = "saliency_torch.DeepSaliency"
    weights: str | None = "shipped"  # Or a file from experiment=train, or null for a new backbone.
    backbone: str | None = None  # A hub name or a folder; by default, the one that the weights were trained with.
    patches: int | None = None


@dataclass
class Folder:
    _target_: str = "saliency_torch.data.MapFolder"
    path: str = NEEDED  # Ready-made maps, named after the images.
    stretched: bool = False  # The maps were made from images stretched to another shape, such as 224×224.
    values: str = "auto"  # linear or log
    variable: str | None = None  # The map's name in .mat files that hold several arrays.


@dataclass
class Custom:
    """Any `nn.Module`: model._target_=my_file.MyModel +model.argument=value"""

    _target_: str = NEEDED


CHOICES = {
    "gbvs": GBVS,
    "itti_koch": IttiKoch,
    "torralba": Torralba,
    "liu": Liu,
    "contrast": Contrast,
    "center_surround": CenterSurround,
    "color_distribution": ColorDistribution,
    "faces": Faces,
    "deep": Deep,
    "folder": Folder,
    "custom": Custom,
}
