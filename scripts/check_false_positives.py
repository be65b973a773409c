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

TRUE_DIFFERENCES = ("personal vs no_face", "personal vs undivided", "personal vs rings_only")
"""These compare forms of the model, which differ for identical observers too."""


def null_tests(seed: int, workspace: Workspace) -> pd.DataFrame:
    """The tests of differences between observers, on ten identical ones in two groups."""
    dataset = simulate(images=40, people=10, difference=0, seed=seed, scene_seed=seed // 10, workspace=workspace)
    observers = dataset.table("observers").assign(group=["a", "b"] * 5)
    dataset = dataset.replace(side_tables={"observers": observers})
    tests = study_observers(dataset, workspace=workspace, seed=seed).tests
    return tests[~tests.comparison.isin(TRUE_DIFFERENCES)]


def main(seeds: int) -> bool:
    """Print how often each test finds a difference, and return whether all are within the bound."""
    workspace = Workspace(progress=False)
    tests = pd.concat([null_tests(seed, workspace) for seed in trange(seeds)]).set_index("comparison")
    found = (tests.p <= ALPHA).groupby("comparison", sort=False).sum()
    found_by_chi2 = (tests.p_chi2.dropna() <= ALPHA).groupby("comparison", sort=False).sum()
    bound = int(scipy.stats.binom.ppf(0.99, seeds, ALPHA))
    print(f"Differences found at α = {ALPHA} in {seeds} seeds; the 99% bound is {bound}.\n{found.to_string()}")
    print(f"\nBy the paper's χ² test, for comparison:\n{found_by_chi2.to_string()}")
    return bool(found.max() <= bound)


if __name__ == "__main__":
    seed_count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    sys.exit(0 if main(seed_count) else 1)
