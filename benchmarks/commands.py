"""Whole commands, from start-up to the written report."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch


def run_python(arguments: list[str], folder: str) -> tuple[float, float]:
    """Seconds, and peak MB of main memory."""
    threads = dict.fromkeys(
        ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(torch.get_num_threads())
    )
    # A child's peak would include this process's, which it is forked from, so a small go-between reads it.
    watcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-c", watcher, sys.executable, *arguments], cwd=folder, env=os.environ | threads
    )
    return time.perf_counter() - start, int(output) / (1e6 if sys.platform == "darwin" else 1e3)


def _after_start_up(arguments: list[str], folder: str) -> dict[str, float]:
    script = Path(__file__).with_name("after_start_up.py")
    output = subprocess.check_output([sys.executable, script, *arguments], cwd=folder, text=True)
    return json.loads(output.splitlines()[-1])


def time_commands(
    osie: str | None, clarke: str | None, device: torch.device, peers_ms: dict[str, float], deep: bool
) -> Iterator[dict[str, Any]]:
    """Each experiment from a cold cache and again from a warm one.

    `peers_ms` is each peer's time for one image, and `deep` whether the deep model's backbone is at hand.
    """
    command = ["-m", "saliency_torch.cli"]
    with tempfile.TemporaryDirectory() as folder:
        starts = {
            "import torch": ["-c", "import torch"],
            "import torch, and the layers": ["-c", "import torch, saliency_torch as st; st.GBVS, st.metrics"],
            "--help": [*command, "--help"],
        }
        for name, arguments in starts.items():
            yield {"command": name, "cold_s": min(run_python(arguments, folder)[0] for _ in range(3))}

    runs: dict[str, tuple[list[str], str, int]] = {"evaluate, simulated": ([], "", 0)}
    runs["compare, four such runs"] = (["experiment=compare", "experiment.runs=sweep"], "", 0)
    if deep:
        runs["train, simulated"] = (["experiment=train"], "", 0)
    if osie:
        data, pyramid = ["data=osie", f"data.root='{Path(osie).resolve()}'"], "plenoptic's pyramid"
        runs |= {
            f"{name}, OSIE": ([f"experiment={name}", *data], pyramid, 400) for name in ("maps", "evaluate", "observers")
        }
        runs["inspect, OSIE"] = (["experiment=inspect", *data], "", 0)
        runs["personalize (classical), OSIE"] = (
            ["experiment=personalize", "experiment.features=classical", *data],
            "",
            0,
        )
    if clarke:
        data = ["data=clarke", f"data.root='{Path(clarke).resolve()}'"]
        periods = ["experiment.by=onset", "experiment.split=1000"]
        runs["objects, Clarke"] = (["experiment=objects", *data], "scikit-learn", 10)
        runs["regions, Clarke"] = (["experiment=regions", *data], "", 0)
        runs["conditions, Clarke"] = (["experiment=conditions", *periods, *data], "", 0)
    for name, (arguments, peer, images) in runs.items():
        with tempfile.TemporaryDirectory() as folder:
            common = [f"device={device}", "cache=cache", "progress=false"]
            if "experiment=compare" in arguments:
                sweep = ["-m", "model=gbvs,itti_koch", "seed=0,1", "hydra.sweep.dir=sweep"]
                run_python([*command, *sweep, *common], folder)
            (cold, peak), (warm, _) = (run_python([*command, *arguments, *common], folder) for _ in range(2))
            row = {"command": name, "cold_s": cold, "warm_s": warm, "peak_mb": peak}
            if name in ("maps, OSIE", "evaluate, OSIE"):
                row |= _after_start_up([*arguments, f"device={device}", "progress=false"], folder)
        yield row | (
            {"peer": f"{peer}, {images} images", "peer_s": peers_ms[peer] * images / 1000} if peer in peers_ms else {}
        )
