"""One image's map in one call."""

import torch
from torch import Tensor, nn

from saliency_torch.checks import require
from saliency_torch.layers.gbvs import GBVS
from saliency_torch.runtime.devices import start_device
from saliency_torch.runtime.images import ImageLike, Stimulus, read_pixels, to_images
from saliency_torch.runtime.models import Request, Runner, are_finite, lent_to, one_map, require_finite


def predict(image: ImageLike, model: nn.Module | None = None, device: str | torch.device = "auto") -> Tensor:
    """Predict where people look in one image. For batches and gradients, call the layer itself.

    Args:
        image: a path, a PIL image, a NumPy array or a tensor, as `data.read_image` takes them.
        model: a layer, or any module from `(B, 3, H, W)` images to one map each; by default `GBVS()`.
            It runs in evaluation mode, and is left on its device and in its mode.
        device: `auto`, which is the GPU if there is one, `cpu`, `cuda` or `cuda:N`.

    Returns:
        The map `(H, W)` at the upright image's size, in float32 on the CPU. This package's layers give 0–1.

    Example:
        >>> import numpy as np
        >>> predict(np.zeros((60, 80, 3), np.uint8)).shape
        torch.Size([60, 80])
    """
    if model is None:
        model = GBVS()
    require(isinstance(model, nn.Module), "`model` to be a module, such as GBVS()", model)
    pixels = read_pixels(image)
    stimuli = [Stimulus("the image", pixels)]
    device = start_device(device)
    images = to_images(torch.from_numpy(pixels)[None].to(device))

    runner = Runner(Request(model))
    with lent_to(device, model):
        maps = one_map(runner(stimuli, images), model).cpu()
    require_finite(are_finite(maps).numpy(), model, stimuli)
    return maps[0, 0]
