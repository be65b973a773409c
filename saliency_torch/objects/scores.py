"""Object-based saliency (Dziemianko, Clarke and Keller, 2013). Scores are `(B, K)`, and higher is more salient."""

import enum
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from saliency_torch.checks import check_images, require, require_choice
from saliency_torch.layers import Liu, Torralba
from saliency_torch.layers.color_clusters import ColorLabels
from saliency_torch.layers.values import require_image_values
from saliency_torch.objects.boxes import box_contrast
from saliency_torch.objects.pooling import histograms, pool, pool_several
from saliency_torch.objects.regions import Regions
from saliency_torch.ops.resample import size_of


class ObjectModel(enum.StrEnum):
    """The models that give each object a score. docs/objects.md describes them."""

    CONVERTED_MAX = "converted_max"
    CONVERTED_MEAN = "converted_mean"
    CONVERTED_MEDIAN = "converted_median"
    CONVERTED_MODE = "converted_mode"
    LIU = "liu"
    LIU_SUM = "liu_sum"
    COLOR_HISTOGRAM = "color_histogram"
    CENTER_BIAS = "center_bias"


_POOLINGS = {
    ObjectModel.CONVERTED_MAX: "max",
    ObjectModel.CONVERTED_MEAN: "mean",
    ObjectModel.CONVERTED_MEDIAN: "median",
    ObjectModel.CONVERTED_MODE: "mode",
}
"""How each of the converted models turns a saliency map into an object's score."""


class LiuFeatures(NamedTuple):
    """Liu's three features for each object, each `(B, K)` in 0–1."""

    contrast: Tensor
    center_surround: Tensor
    color_distribution: Tensor


class ObjectScores(NamedTuple):
    """Each model's `(B, K)`, and the features behind Liu's models if one of those was asked for."""

    by_model: dict[str, Tensor]
    features: LiuFeatures | None


def liu_features(images: Tensor, regions: Regions, contrast: Tensor, color_distribution: Tensor) -> LiuFeatures:
    """Two of Liu's maps averaged over each object, with `box_contrast` between them.

    Like the maps, that is scaled so that each image's highest is 1.
    """
    boxes = box_contrast(images, regions).to(contrast.dtype)
    boxes = boxes / boxes.amax(1, keepdim=True).clamp(min=1e-4)
    return LiuFeatures(pool(contrast, regions), boxes, pool(color_distribution, regions))


def color_divergence(labels: Tensor, regions: Regions, components: int) -> Tensor:
    """KL(object ‖ image) in nats, between histograms of colour labels `(B, 1, H, W)`."""
    of_object = histograms(labels, regions, components) / regions.areas.clamp(min=1)[..., None]
    # Each image gets its own range of bins, so that one count serves the batch.
    first_bins = components * torch.arange(len(labels), device=labels.device)
    bins = first_bins[:, None] + labels.flatten(1)
    counts = bins.flatten().bincount(minlength=len(labels) * components)
    of_image = counts.view(-1, 1, components).clamp(min=1) / regions.image_area
    return torch.xlogy(of_object, of_object / of_image).sum(-1)


def center_bias(regions: Regions) -> Tensor:
    """Minus each object's area times its distance from the image's centre, as shares of the image."""
    height, width = regions.size
    x, y = regions.centroids.unbind(-1)
    distance = torch.hypot(x - width / 2, y - height / 2)
    return -distance / max(height, width) * regions.areas / regions.image_area


class ObjectScorer:
    """Computes the `ObjectModel`s from the maps of a few layers.

    Attributes:
        layers: those that Liu's models and the colour histogram read, by name.
    """

    def __init__(self) -> None:
        self._liu = Liu()
        self._color_labels = ColorLabels()
        self.layers: dict[str, nn.Module] = {
            "contrast": self._liu.contrast,
            "color_distribution": self._liu.color_distribution,
            "color_labels": self._color_labels,
        }

    def score(
        self, images: Tensor, regions: Regions, models: Collection[ObjectModel], maps_of: Callable[[str], Tensor]
    ) -> ObjectScores:
        """The scores of several models, with the work that they share done once.

        Args:
            images: `(B, 3, H, W)`.
            regions: their objects.
            models: which to compute.
            maps_of: gives these images' maps by one of `layers`, or for `pooled` those that the converted models
                pool. It is asked only for those that are needed.
        """
        scores: dict[ObjectModel, Tensor] = {}
        poolings = {model: how for model, how in _POOLINGS.items() if model in models}
        if poolings:
            pooled = pool_several(maps_of("pooled"), regions, tuple(poolings.values()))
            scores = {model: pooled[how] for model, how in poolings.items()}

        features = None
        if ObjectModel.LIU in models or ObjectModel.LIU_SUM in models:
            features = liu_features(images, regions, maps_of("contrast"), maps_of("color_distribution"))
            scores[ObjectModel.LIU] = self._liu.combine(*features)
            scores[ObjectModel.LIU_SUM] = scores[ObjectModel.LIU] * regions.areas

        if ObjectModel.COLOR_HISTOGRAM in models:
            labels = maps_of("color_labels").long()
            scores[ObjectModel.COLOR_HISTOGRAM] = color_divergence(labels, regions, self._color_labels.components)
        if ObjectModel.CENTER_BIAS in models:
            scores[ObjectModel.CENTER_BIAS] = center_bias(regions)
        return ObjectScores({model.value: scores[model] for model in models}, features)


def score_objects(
    images: Tensor,
    outlines: Sequence[Sequence[Any]] | Regions,
    model: str = "converted_mean",
    layer: Callable[[Tensor], Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """Score each outlined object by how likely it is to be looked at.

    Args:
        images: `(B, 3, H, W)` in 0–1.
        outlines: each image's objects, as `Regions` takes them.
        model: the name of an `ObjectModel`, such as `converted_max`, `liu` or `color_histogram`.
        layer: whose map the converted models pool; `Torralba()` by default.

    Returns:
        The scores `(B, K)`, of which higher is more salient, and the mask of those that are not padding.

    Example:
        >>> scores, mask = score_objects(torch.rand(1, 3, 40, 40), [[[(5, 5), (20, 8), (9, 30)]]], "liu")
        >>> scores.shape
        torch.Size([1, 1])
    """
    require_choice("model", model, tuple(ObjectModel))
    check_images(images)
    if images.is_cpu:
        require_image_values(images)
    size = size_of(images)
    regions = outlines if isinstance(outlines, Regions) else Regions(outlines, size, images.device)
    outlined = (regions.shape[0], regions.size)
    require(outlined == (len(images), size), f"`outlines` for {len(images)} images of size {size}", outlined)

    scorer = ObjectScorer()
    layers: dict[str, Callable[[Tensor], Tensor]] = {"pooled": layer or Torralba(), **scorer.layers}
    scores = scorer.score(images, regions, [ObjectModel(model)], lambda name: layers[name](images))
    return torch.where(regions.mask, scores.by_model[model], 0).to(images.dtype), regions.mask
