"""The form in which a model's maps are held and cached for scoring."""

import copy

import torch
from torch import Tensor

from saliency_torch.layers import GBVS, DeepSaliency, IttiKoch
from saliency_torch.layers.early_features import enlarge_map
from saliency_torch.ops.resample import Size
from saliency_torch.runtime.keys import layer_key
from saliency_torch.runtime.workspace import Model, Request


def request_maps(model: Model, device: torch.device) -> Request:
    """The request for what is held of a model: a deep one's features, or what `full_size` turns into maps.

    GBVS and Itti–Koch end by enlarging a small map. The CPU does that again faster than a disk takes the large one.
    """
    if isinstance(model, DeepSaliency):
        return Request(model.features, cells=None)
    ends_by_enlarging = isinstance(model, GBVS | IttiKoch) and model.resize
    is_unaltered = layer_key(model) is not None
    if not (device.type == "cpu" and ends_by_enlarging and is_unaltered):
        return Request(model)
    small = copy.copy(model)
    vars(small)["resize"] = False
    return Request(small, cells=None)


def full_size(outputs: Tensor, request: Request, size: Size) -> Tensor:
    """The maps that the outputs of `request_maps` stand for, unless the model is a deep one."""
    if request.cells is not None:
        return outputs
    return enlarge_map(outputs, size)
