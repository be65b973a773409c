"""Everything that the object study's models say about each image."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from saliency_torch.data.dataset import Dataset, Outline
from saliency_torch.layers import GBVS, IttiKoch, Liu, Torralba
from saliency_torch.layers.color_clusters import ColorLabels
from saliency_torch.objects import Regions, object_overlay, pool, proto_objects
from saliency_torch.objects.scores import center_bias, color_divergence, liu_features
from saliency_torch.ops.maps import fit_size
from saliency_torch.ops.resample import resize
from saliency_torch.runtime.workspace import Workspace

COMBINED_CELLS = 64


class Evidence(NamedTuple):
    """For one image.

    Attributes:
        scores: each object model's `(1, K)`.
        features: Liu's three for each object, `(1, K, 3)`.
        maps: `saliency`, and `proto_objects` painted on the image, `(1, 1, H, W)`.
        planes: the `combined` model's inputs, `(C, h, w)`.
    """

    outlines: list[Outline]
    regions: Regions
    scores: dict[str, Tensor]
    features: Tensor
    maps: dict[str, Tensor]
    planes: Tensor


def log_ratio(maps: Tensor, floor: float = 0.1) -> Tensor:
    """The log of each plane relative to its mean, which puts all kinds of evidence on one scale."""
    return (maps / maps.mean((-2, -1), keepdim=True).clamp(min=1e-20) + floor).log()


def _planes(regions: Regions, scores: dict[str, Tensor], features: Tensor, pixel_maps: list[Tensor]) -> Tensor:
    grid = fit_size(regions.size, COMBINED_CELLS)
    rows, columns = (((torch.arange(m) + 0.5) * n / m).long() for m, n in zip(grid, regions.size, strict=True))
    cover = regions.smallest_cover()[0, 0, rows[:, None], columns]
    share = regions.areas.clamp(min=1) / (regions.size[0] * regions.size[1])
    by_object = [torch.ones_like(share), share.log() / 2 + 2, scores["color_histogram"].log1p(), *features.unbind(-1)]
    painted = torch.cat(by_object)[:, cover] * (cover >= 0)
    overlays = [object_overlay(regions.boxes, regions.size, factor, COMBINED_CELLS) for factor in (0.1, 0.2, 0.4, 0.8)]
    return torch.cat(
        [painted, log_ratio(torch.cat([resize(x, grid, "linear") for x in (*overlays, *pixel_maps)], 1))[0]]
    )


def gather_evidence(
    dataset: Dataset, pooled_maps: Iterator[Tensor] | None, workspace: Workspace, seed: int
) -> Iterator[Evidence]:
    """Each image in turn. The converted models pool `pooled_maps`, or else Torralba's."""
    liu, colours, stimuli = Liu(), ColorLabels(), dataset.stimuli
    # One layer goes over all the images before the next starts, so that their scratch memory does not add up.
    full = [workspace.reader(layer, stimuli) for layer in (Torralba(), liu.contrast, liu.color_distribution, colours)]
    coarse = [workspace.reader(layer, stimuli, COMBINED_CELLS) for layer in (GBVS(), IttiKoch(blur=0.01))]
    decoded = (image[None] for _, images in workspace.batches(stimuli) for image in images)
    generator = torch.Generator().manual_seed(seed)
    for i, (stimulus, image) in enumerate(workspace.track(zip(stimuli, decoded, strict=True), len(stimuli), "objects")):
        saliency, contrast, distribution, labels, *others = (read(i)[None] for read in full + coarse)
        shapes, peaks = proto_objects(image)
        proto = Regions(shapes, stimulus.size, image.device)
        if dataset.outlines:
            outlines = dataset.outlines.get(stimulus.name, [])
            regions = Regions([[outline.shape for outline in outlines]], stimulus.size, image.device)
        else:
            outlines, regions = [Outline("proto-object", shape) for shape in shapes[0]], proto
        pooled = saliency if pooled_maps is None else next(pooled_maps)
        features = liu_features(image, regions, contrast, distribution)
        scores = {f"converted_{how}": pool(pooled, regions, how) for how in ("max", "mean", "median", "mode")}
        scores["liu"] = liu.combine(*features.unbind(-1))
        scores["liu_sum"] = scores["liu"] * regions.areas
        scores["color_histogram"] = color_divergence(labels.long(), regions, colours.components)
        scores["center_bias"] = center_bias(regions)
        scores["random_order"] = torch.rand(regions.shape, generator=generator).to(image.device)
        scores["smallest_first"] = -regions.areas.float()
        planes = _planes(regions, scores, features, [saliency, contrast, distribution, *others])
        yield Evidence(
            outlines, regions, scores, features, {"saliency": saliency, "proto_objects": proto.paint(peaks)}, planes
        )
