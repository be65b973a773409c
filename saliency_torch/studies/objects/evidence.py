"""What the object study's unfitted models say about each batch of images."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from saliency_torch.data.dataset import Dataset, Outline
from saliency_torch.layers import GBVS, IttiKoch, Torralba
from saliency_torch.objects import Regions
from saliency_torch.objects.proto import grow_proto_objects
from saliency_torch.objects.scores import LiuFeatures, ObjectModel, ObjectScorer
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.raster import Shape
from saliency_torch.ops.resample import resize, size_of
from saliency_torch.runtime.images import order_by_size
from saliency_torch.runtime.workspace import Batch, Model, Request, Workspace, one_map
from saliency_torch.studies.objects.models import Control
from saliency_torch.studies.scoring.held_out import HeldOutDeep, HeldOutMaps

COARSE_CELLS = 64
"""Cells along the longer side of the maps that the `combined` model reads."""

_COARSE_MAPS = ("saliency", "contrast", "color_distribution", "gbvs", "itti_koch")
"""The layers whose maps it reads."""


class Evidence(NamedTuple):
    """For a batch of images of one size.

    Attributes:
        positions: of the images in the data set.
        outlines, regions: each image's objects.
        scores: `(B, K)` for each `ObjectModel` and each control.
        features: Liu's three for each object.
        saliency: Torralba's maps, `(B, 1, H, W)`.
        coarse_maps: five layers' maps, `(B, 5, h, w)`.
        proto_regions, proto_scores: the proto-objects, and their peaks' heights.
    """

    positions: list[int]
    outlines: list[list[Outline]]
    regions: Regions
    scores: dict[str, Tensor]
    features: LiuFeatures
    saliency: Tensor
    coarse_maps: Tensor
    proto_regions: Regions
    proto_scores: Tensor


def shapes_of(outlines: Iterable[Outline]) -> list[Shape]:
    """One image's objects, as `Regions` takes them."""
    return [outline.shape for outline in outlines]


def _as_outlines(proto_objects: list[Shape]) -> list[Outline]:
    return [Outline("proto-object", shape) for shape in proto_objects]


def token_pieces(deep: HeldOutDeep, positions: list[int]) -> list[list[int]]:
    """Cut a batch into pieces whose backbone features, which are as large for small images, suit the device."""
    tokens = deep.tokens(positions[0])
    length = piece_length(tokens, tokens.nbytes)
    return [positions[start : start + length] for start in range(0, len(positions), length)]


class _Examiner:
    """Says which layers' maps it needs, and turns a batch of them into `Evidence`.

    Attributes:
        requests: the layers, by name.
        order: the images' positions, with those of one size together.
    """

    def __init__(self, dataset: Dataset, model: Model, held_out: HeldOutMaps) -> None:
        self.order = order_by_size(dataset.stimuli)
        self._outlines = dataset.outlines
        self._model = model
        self._held_out = held_out
        self._scorer = ObjectScorer()
        self._itti_koch = IttiKoch(blur=0.01)

        self.requests = {name: Request(layer) for name, layer in self._scorer.layers.items()}
        self.requests["saliency"] = Request(Torralba())
        self.requests["gbvs"] = Request(GBVS(), COARSE_CELLS)
        # A deep model's maps come from `held_out`, and Torralba's are there already.
        if held_out.deep is None and repr(model) != repr(Torralba()):
            self.requests["pooled"] = Request(model)

    def _maps_to_pool(self, positions: list[int], maps: dict[str, Tensor]) -> Tensor:
        deep = self._held_out.deep
        if deep is not None:
            return torch.cat([self._held_out.batch(piece) for piece in token_pieces(deep, positions)])
        return one_map(maps.get("pooled", maps["saliency"]), self._model)

    def __call__(self, batch: Batch) -> Evidence:
        images = batch.images
        assert images is not None
        size = size_of(images)
        positions = [self.order[place] for place in batch.positions]
        maps = dict(zip(self.requests, batch.outputs, strict=True))
        maps["pooled"] = self._maps_to_pool(positions, maps)

        early_features = self._itti_koch.feature_maps(images)
        maps["itti_koch"] = self._itti_koch.master_map(early_features, size)
        proto_shapes, proto_scores = grow_proto_objects(early_features, size)
        proto_regions = Regions(proto_shapes, size, images.device)

        if self._outlines:
            outlines = [list(self._outlines.get(stimulus.name, ())) for stimulus in batch.stimuli]
            regions = Regions([shapes_of(own) for own in outlines], size, images.device)
        else:
            outlines = [_as_outlines(shapes) for shapes in proto_shapes]
            regions = proto_regions
        scores, features = self._scorer.score(images, regions, list(ObjectModel), maps.__getitem__)
        assert features is not None

        grid = size_of(maps["gbvs"])
        coarse_maps = [resize(maps[name], grid, "linear") for name in _COARSE_MAPS]
        return Evidence(
            positions=positions,
            outlines=outlines,
            regions=regions,
            scores=scores,
            features=features,
            saliency=maps["saliency"],
            coarse_maps=torch.cat(coarse_maps, 1),
            proto_regions=proto_regions,
            proto_scores=proto_scores,
        )


def _controls(regions: Regions, generator: torch.Generator) -> dict[str, Tensor]:
    """Scores that know nothing of the image. An image's random ones do not depend on its batch."""
    draws = [torch.rand(max(1, count), generator=generator) for count in regions.counts]
    return {
        Control.RANDOM_ORDER.value: pad_sequence(draws, batch_first=True).to(regions.areas.device),
        Control.SMALLEST_FIRST.value: -regions.areas.float(),
    }


def gather_evidence(
    dataset: Dataset, model: Model, held_out: HeldOutMaps, workspace: Workspace, seed: int
) -> Iterator[Evidence]:
    """Go over the images once. The converted models pool `model`'s maps, or if it is deep those of `held_out`."""
    examiner = _Examiner(dataset, model, held_out)
    stimuli = [dataset.stimuli[image] for image in examiner.order]
    batches = workspace.stream(list(examiner.requests.values()), stimuli, images=True)
    generator = torch.Generator().manual_seed(seed)
    for evidence in workspace.map(examiner, workspace.track_batches(batches, len(stimuli), "objects")):
        yield evidence._replace(scores=evidence.scores | _controls(evidence.regions, generator))
