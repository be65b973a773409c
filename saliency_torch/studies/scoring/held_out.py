"""Keeping the deep model away from the images that it is scored on."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from saliency_torch.checks import require
from saliency_torch.data.dataset import Dataset
from saliency_torch.layers.deep import DeepFeatures, DeepSaliency, fingerprints, to_size
from saliency_torch.layers.readout import Readout
from saliency_torch.models.training import train_readout
from saliency_torch.ops.maps import unit_range
from saliency_torch.runtime.images import order_by_size
from saliency_torch.runtime.pipeline import stored_dtype
from saliency_torch.runtime.workspace import Model, Reader, Request, Workspace, one_map
from saliency_torch.studies.results import points_of
from saliency_torch.studies.scoring.held_maps import full_size, request_maps


class HeldOutDeep:
    """Gives, for any test images, a deep model that has not seen them.

    That is the model itself where it was trained on other images. Otherwise its readout is
    trained anew on the rest of the data set.

    Args:
        needs_tokens: get the `tokens` in the pass that recognises the images, and not in a pass of their own.

    Attributes:
        seen: a mask of the images that trained the model.
    """

    def __init__(
        self, model: DeepSaliency, dataset: Dataset, workspace: Workspace, seed: int, needs_tokens: bool = False
    ) -> None:
        self.model = model.to(workspace.device)
        self.dataset = dataset
        self.workspace = workspace
        self.seed = seed
        self._tokens = workspace.hold()
        self._fingerprints: dict[int, str] = {}
        self.seen = np.zeros(len(dataset.stimuli), bool)
        self._recognise_images(needs_tokens)

    def _recognise_images(self, with_tokens: bool) -> None:
        """One pass over the images, which fills `_fingerprints` and `seen`, and may fill `_tokens`."""
        backbone = self.model.features
        stimuli = self.dataset.stimuli
        order = order_by_size(stimuli)
        requests = [Request(backbone, None)] if with_tokens else []
        batches = self.workspace.stream(requests, [stimuli[image] for image in order], images=True)
        for batch in self.workspace.track_batches(batches, len(stimuli), "deep"):
            assert batch.images is not None
            images = [order[position] for position in batch.positions]
            for image, fingerprint in zip(images, fingerprints(batch.images), strict=True):
                self._fingerprints[image] = fingerprint.text
                self.seen[image] = self.model.has_seen(fingerprint)
            if with_tokens:
                self._tokens.put(images, batch.outputs[0].to(stored_dtype(backbone)))

    @property
    def tokens(self) -> Reader:
        """The images' backbone features."""
        if not self._tokens:
            [self._tokens] = self.workspace.readers([Request(self.model.features, None)], self.dataset.stimuli)
        return self._tokens

    def train(self, images: np.ndarray) -> DeepSaliency:
        """A model with a new readout, trained on the images in a mask."""
        dataset = self.dataset
        device = self.workspace.device
        training_images = np.flatnonzero(images).tolist()
        readout = Readout(self.model.features.channels, seed=self.seed).to(device)

        def fit() -> np.ndarray:
            points = points_of(dataset.scored, device, ("unit_x", "unit_y"))
            by_image = [points[rows] for rows in dataset.slices(dataset.scored)]
            train_readout(readout, self.tokens, by_image, training_images, self.seed, track=self.workspace.track)
            return parameters_to_vector(readout.parameters()).cpu().numpy()

        key = ("readout", self.model.features, dataset.digest, training_images, self.seed)
        weights = self.workspace.remember(key, fit)
        vector_to_parameters(torch.from_numpy(weights).to(device), readout.parameters())
        return self.model.with_readout(readout, [self._fingerprints[image] for image in training_images])

    def without(self, test: np.ndarray) -> DeepSaliency:
        """A model that has seen none of the images in a mask."""
        if self.seen[test].any():
            return self.train(~test)
        return self.model

    def log_density(self, model: DeepSaliency, images: Sequence[int]) -> Tensor:
        """`model`'s log-density for images of one size, `(B, 1, H, W)`."""
        return to_size(model.readout(self.tokens.batch(images)), self.dataset.stimuli[images[0]].size)

    def notice(self) -> list[str]:
        """What the report must say."""
        if not self.seen.any():
            return []
        return [
            f"The deep model's weights were trained on {self.seen.sum()} of these images. Wherever one of them is "
            "scored, the readout was refitted without it, on the other images of this data."
        ]


def refuse_if_seen(model: Model, dataset: Dataset, workspace: Workspace) -> None:
    """Stop if a deep model inside another module, where it cannot be refitted, was trained on this data."""
    if not isinstance(model, nn.Module):
        return
    for part in model.modules():
        if isinstance(part, DeepSaliency) and HeldOutDeep(part, dataset, workspace, 0).seen.any():
            raise ValueError(
                f"{type(model).__name__} holds a DeepSaliency that was trained on some of these images, so its scores "
                "would be too good. Use other images, or give it `weights` that were trained on other images."
            )


def unseen_layer(
    layer: nn.Module, dataset: Dataset, test: np.ndarray, workspace: Workspace, seed: int
) -> tuple[nn.Module, list[str]]:
    """`layer`, or a refitted one if it has seen an image in the mask `test`, and what the report must say."""
    require(isinstance(layer, nn.Module), "`features` to be a list of layers", layer)
    if isinstance(layer, DeepSaliency):
        held_out = HeldOutDeep(layer, dataset, workspace, seed)
        return held_out.without(test), held_out.notice()
    if isinstance(layer, DeepFeatures):
        held_out = HeldOutDeep(layer.deep, dataset, workspace, seed)
        return DeepFeatures(held_out.without(test)), held_out.notice()
    refuse_if_seen(layer, dataset, workspace)
    return layer, []


class HeldOutMaps:
    """A model's map for each image, from weights that the image's fold did not train.

    Args:
        folds: each image's.
        refit: train a deep model's readout for every fold, even where it has seen none of the images.

    Attributes:
        deep: set if the model is a deep one, whose maps may need a readout for each fold.
        refitted: whether the maps are densities that were fitted to this data.
        notices: what the report must say.
    """

    def __init__(
        self, model: Model, dataset: Dataset, workspace: Workspace, folds: np.ndarray, seed: int, refit: bool = False
    ) -> None:
        self._request = request_maps(model, workspace.device)
        self._stimuli = dataset.stimuli
        self._workspace = workspace
        self._folds = folds
        self.deep: HeldOutDeep | None = None
        self.refitted = False
        self.notices: list[str] = []
        if not isinstance(model, DeepSaliency):
            refuse_if_seen(model, dataset, workspace)
            return

        self.deep = HeldOutDeep(model, dataset, workspace, seed, needs_tokens=True)
        self.refitted = refit or bool(self.deep.seen.any())
        tests = [folds == fold for fold in range(folds.max() + 1)]
        if refit:
            self._for_fold = [self.deep.train(~test) for test in tests]
        else:
            self._for_fold = [self.deep.without(test) for test in tests]
            self.notices = self.deep.notice()

    @functools.cached_property
    def _outputs(self) -> Reader:
        if self.deep is not None:
            return self.deep.tokens
        [reader] = self._workspace.readers([self._request], self._stimuli)
        return reader

    def prepare(self) -> None:
        """Run the model on every image now, and not in the first `batch`. Call it before threads share the maps."""
        _ = self._outputs

    @staticmethod
    def prepare_together(several: "Sequence[HeldOutMaps]") -> None:
        """`prepare` for several models on one data set. All but the deep ones share a pass over the images."""
        waiting = [maps for maps in several if maps.deep is None]
        if waiting:
            first = waiting[0]
            readers = first._workspace.readers([maps._request for maps in waiting], first._stimuli)
            for maps, reader in zip(waiting, readers, strict=True):
                maps._outputs = reader
        for maps in several:
            maps.prepare()

    def batch(self, images: Sequence[int] | np.ndarray) -> Tensor:
        """The maps `(B, 1, H, W)` of images of one size."""
        chosen = list(map(int, images))
        if self.deep is None:
            outputs = one_map(self._outputs.batch(chosen), self._request.model)
            return full_size(outputs, self._request, self._stimuli[chosen[0]].size)

        log_densities = []
        for fold, same_fold in itertools.groupby(chosen, lambda image: self._folds[image]):
            log_densities.append(self.deep.log_density(self._for_fold[fold], list(same_fold)))
        densities = torch.cat(log_densities).exp()
        return densities if self.refitted else unit_range(densities, 0)
