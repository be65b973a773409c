"""The observer study."""

import pandas as pd

from saliency_torch.data import simulate
from saliency_torch.studies.observers import study_observers

from .design import Design, workspace


def identical_observers(seed: int) -> pd.Series:
    dataset = simulate(images=40, people=10, difference=0, seed=seed, scene_seed=seed // 10, workspace=workspace())
    dataset = dataset.replace(side_tables={"observers": dataset.table("observers").assign(group=list("ab" * 5))})
    tests = study_observers(dataset, workspace=workspace(), seed=seed).tests.set_index("comparison")
    return tests.p[tests.index.str.contains("weights|generic|swapped")]


DESIGNS = [Design("identical observers", identical_observers)]
