"""How often does the observer study find a difference between identical simulated observers?

Usage: python scripts/check_false_positives.py [SEEDS]. It fails if a test exceeds the binomial 99% bound.
"""

import sys

import pandas as pd
import scipy.stats
from tqdm import trange

from saliency_torch.data import Workspace, simulate
from saliency_torch.studies.observers import study_observers

ALPHA = 0.05


def p_values(seed: int, workspace: Workspace) -> pd.Series:
    dataset = simulate(images=40, people=10, difference=0, seed=seed, scene_seed=seed // 10, workspace=workspace)
    dataset = dataset.replace(side_tables={"observers": dataset.table("observers").assign(group=list("ab" * 5))})
    tests = study_observers(dataset, workspace=workspace, seed=seed).tests.set_index("comparison")
    about_people = tests[tests.index.str.contains("weights|generic|swapped")]
    return pd.concat([about_people.p, about_people.p_chi2.dropna().add_suffix(" (χ², for comparison)")])


def main(seeds: int) -> bool:
    workspace = Workspace(progress=False)
    found = (pd.DataFrame([p_values(seed, workspace) for seed in trange(seeds)]) <= ALPHA).sum()
    bound = int(scipy.stats.binom.ppf(0.99, seeds, ALPHA))
    print(f"Differences found at α = {ALPHA} in {seeds} seeds; the 99% bound is {bound}.\n{found.to_string()}")
    return bool(found[~found.index.str.contains("χ²")].max() <= bound)


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if len(sys.argv) > 1 else 100) else 1)
