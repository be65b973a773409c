"""Keeping the deep model away from the images that it is scored on."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from saliency_torch.data.dataset import Dataset
from saliency_torch.layers.base import require
from saliency_torch.layers.deep import DeepFeatures, DeepSaliency, fingerprint, to_size
from saliency_torch.layers.readout import Readout
from saliency_torch.models.training import train_readout
from saliency_torch.ops.maps import unit_range
from saliency_torch.runtime.workspace import Model, Workspace
from saliency_torch.studies.results import points_of

_VERSION = 1


class HeldOutDeep:
    """Gives, for any test images, a deep model that has not seen them.

    That is the model itself where it was trained on other images. Otherwise its readout is
    trained anew on the rest of the data set.
    """

    def __init__(self, model: DeepSaliency, dataset: Dataset, workspace: Workspace, seed: int) -> None:
        self.model, self.dataset, self.workspace, self.seed = (model.to(workspace.device), dataset, workspace, seed)
        self._fingerprints = [
            fingerprint(image) for _, images in workspace.batches(dataset.stimuli) for image in images
        ]
        self.seen = np.array([model.has_seen(print_) for print_ in self._fingerprints])
        self._identity = model.features.identity(), model.features.patches

    @functools.cached_property
    def tokens(self) -> Callable[[int], Tensor]:
        """Gives an image's backbone features."""
        return self.workspace.reader(self.model.features, self.dataset.stimuli, cells=None)

    def train(self, images: np.ndarray) -> DeepSaliency:
        """A model with a new readout, trained on the images in a mask."""
        dataset, chosen = self.dataset, np.flatnonzero(images).tolist()
        readout = Readout(self.model.features.channels, seed=self.seed).to(self.workspace.device)

        def fit() -> np.ndarray:
            points = points_of(dataset.scored, self.workspace.device, ("u", "v"))
            by_image = [points[rows] for rows in dataset.slices(dataset.scored)]
            train_readout(readout, self.tokens, by_image, chosen, self.seed, track=self.workspace.track)
            return parameters_to_vector(readout.parameters()).cpu().numpy()

        flat = self.workspace.remember(("readout", _VERSION, self._identity, dataset.digest, chosen, self.seed), fit)
        vector_to_parameters(torch.from_numpy(flat).to(self.workspace.device), readout.parameters())
        return self.model.with_readout(readout, [self._fingerprints[image] for image in chosen])

    def without(self, test: np.ndarray) -> DeepSaliency:
        """A model that has seen none of the images in a mask."""
        return self.train(~test) if (self.seen & test).any() else self.model

    def log_density(self, model: DeepSaliency, image: int) -> Tensor:
        """`model`'s log-density for an image, `(1, 1, H, W)`."""
        return to_size(model.readout(self.tokens(image)[None]), self.dataset.stimuli[image].size)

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
    for part in model.modules() if isinstance(model, nn.Module) else ():
        if isinstance(part, DeepSaliency) and HeldOutDeep(part, dataset, workspace, 0).seen.any():
            raise ValueError(
                f"{type(model).__name__} holds a DeepSaliency that was trained on some of these images, so its scores "
                "would be too good. Use other images, or give it weights from experiment=train on other images."
            )


def unseen_layer(
    layer: nn.Module, dataset: Dataset, test: np.ndarray, workspace: Workspace, seed: int
) -> tuple[nn.Module, list[str]]:
    """`layer`, or a refitted one if it has seen an image in the mask `test`, and what the report must say."""
    require(isinstance(layer, nn.Module), "features to be a list of layers", layer)
    if not isinstance(layer, DeepFeatures | DeepSaliency):
        refuse_if_seen(layer, dataset, workspace)
        return layer, []
    held_out = HeldOutDeep(layer.deep if isinstance(layer, DeepFeatures) else layer, dataset, workspace, seed)
    deep = held_out.without(test)
    return DeepFeatures(deep) if isinstance(layer, DeepFeatures) else deep, held_out.notice()


class HeldOutMaps:
    """A model's map for each image, from weights that the image's fold did not train."""

    def __init__(
        self, model: Model, dataset: Dataset, workspace: Workspace, folds: np.ndarray, seed: int, refit: bool = False
    ) -> None:
        self._model, self._dataset, self._workspace, self._folds = model, dataset, workspace, folds
        self.deep = HeldOutDeep(model, dataset, workspace, seed) if isinstance(model, DeepSaliency) else None
        if self.deep is None:
            refuse_if_seen(model, dataset, workspace)
        self.refitted = self.deep is not None and (refit or bool(self.deep.seen.any()))
        self.notices = self.deep.notice() if self.deep and not refit else []
        if self.deep:
            self._for_fold = [
                self.deep.train(folds != k) if refit else self.deep.without(folds == k) for k in range(folds.max() + 1)
            ]

    def __call__(self, images: list[int] | None = None) -> Iterator[Tensor]:
        """Maps `(1, 1, H, W)` of some images, or all. If `refitted`, they are densities."""
        images = list(range(len(self._folds))) if images is None else images
        if self.deep is None:
            yield from self._workspace.maps(self._model, [self._dataset.stimuli[image] for image in images])
            return
        for image in self._workspace.track(images, len(images), "deep"):
            density = self.deep.log_density(self._for_fold[self._folds[image]], image).exp()
            yield density if self.refitted else unit_range(density, 0)
