"""Time a command once its libraries are imported and its device has started. Takes the command's arguments.

It runs twice, each time with an empty feature cache. The first run still loads and tries the kernels, plans the
FFTs and builds the filters. The second is what a later job of a sweep takes.
"""

import importlib
import json
import sys
import tempfile
import time

import torch

from saliency_torch import cli


def main(arguments: list[str]) -> None:
    settings = dict(argument.split("=", 1) for argument in arguments)
    importlib.import_module(f"saliency_torch.studies.{settings['experiment']}")
    if settings["device"].startswith("cuda"):
        torch.zeros(1, device=settings["device"])
    seconds = {}
    for name in ("after_start_up_s", "again_s"):
        with tempfile.TemporaryDirectory() as folder:
            sys.argv[1:] = [*arguments, f"out={folder}/out", f"cache={folder}/cache"]
            start = time.perf_counter()
            cli.main()
            seconds[name] = time.perf_counter() - start
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(sys.argv[1:])
