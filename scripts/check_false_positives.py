"""How often does each experiment find a difference where there is none, and how often one that was planted?

It fails if a test's false findings pass the binomial 99% bound. Designs that shuffle real data run only where
SALIENCY_TORCH_TEST_DATA names its folder.
"""

import argparse
import importlib
import os
import sys

from false_positives.design import DATA_VARIABLE, Design, count_findings
from tqdm import trange

EXPERIMENTS = ("evaluate", "objects", "observers", "personalize", "conditions", "regions", "compare")


def check(experiment: str, design: Design, seeds: int) -> bool:
    """Print a design's counts, and say whether they are within the bound."""
    title = f"{experiment}: {design.name}"
    if design.real and DATA_VARIABLE not in os.environ:
        print(f"{title}: not run, for want of real data\n")
        return True

    counts = count_findings(design, trange(seeds, desc=title, leave=False, disable=None))
    if design.planted:
        print(f"{title} (planted)\n{counts.drop(columns='most').to_string()}\n", flush=True)
        return True
    print(f"{title} (nothing to find)\n{counts.to_string()}\n", flush=True)
    return bool((counts.findings <= counts.most).all())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="?", default=200)
    parser.add_argument("--experiments", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS)
    parser.add_argument("--matching", default="", help="only the designs with this in their names")
    arguments = parser.parse_args()

    failed = []
    for experiment in arguments.experiments:
        for design in importlib.import_module(f"false_positives.{experiment}").DESIGNS:
            if arguments.matching in design.name and not check(experiment, design, arguments.seeds):
                failed.append(f"{experiment}: {design.name}")
    if failed:
        sys.exit(f"Too many false findings in {'; '.join(failed)}")


if __name__ == "__main__":
    main()
