"""Finding the images of a data set that show one picture."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from saliency_torch.runtime.images import Stimulus


def picture_numbers(stimuli: Sequence[Stimulus]) -> np.ndarray:
    """A number for each image that its copies share. They count from 0, in the order of the first copies."""
    numbers, _ = pd.factorize(pd.Index([stimulus.digest for stimulus in stimuli]))
    return numbers
