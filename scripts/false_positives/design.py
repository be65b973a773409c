"""A design whose true answer is known, and how often an experiment's tests find a difference in it."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import scipy.stats

from saliency_torch.data import Workspace

ALPHA = 0.05

DATA_VARIABLE = "SALIENCY_TORCH_TEST_DATA"


@dataclass(frozen=True)
class Design:
    """Data that is drawn anew for each seed, and analysed as the experiment does.

    Attributes:
        name: what the data is like, in a few words.
        p_values: from a seed to the p of each test that a finding rests on. NaN means that the test was refused.
        planted: whether there is a real effect, so that findings show the power and are not false.
        real: whether it draws from the real data in `real_data()`.
    """

    name: str
    p_values: Callable[[int], Mapping[str, float]]
    planted: bool = False
    real: bool = False


def real_data() -> Path:
    """The folder with `osie`, `clarke` and `taskvis`."""
    return Path(os.environ[DATA_VARIABLE])


@functools.cache
def workspace() -> Workspace:
    """One for all designs."""
    return Workspace(progress=False)


def count_findings(design: Design, seeds: Iterable[int]) -> pd.DataFrame:
    """A row for each test: the seeds on which it `ran`, its `findings`, and the `most` that chance would give."""
    p_values = pd.DataFrame([dict(design.p_values(seed)) for seed in seeds], dtype=float)
    counts = pd.DataFrame({"ran": p_values.count(), "findings": (p_values < ALPHA).sum()})
    counts["most"] = scipy.stats.binom.ppf(0.99, counts.ran, ALPHA).astype(int)
    return counts.rename_axis("test")
