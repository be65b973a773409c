"""Run the benchmarks, and write results.json, results.md and results.png."""

import contextlib
import importlib
import itertools
import json
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import hydra
import matplotlib.figure
import numpy as np
import pandas as pd
import threadpoolctl
import torch
from omegaconf import DictConfig, OmegaConf

import saliency_torch as st
from benchmarks.cases import Case, layer_cases, nnls_case, pretrained_cases
from benchmarks.commands import time_commands
from benchmarks.metric_cases import metric_cases
from benchmarks.timing import ceilings, machine, measure
from saliency_torch.data.paths import find_images
from saliency_torch.runtime.devices import choose_device
from saliency_torch.runtime.images import to_images


def _bundled_photos() -> list[np.ndarray]:
    import skimage.data

    return [skimage.data.astronaut(), skimage.data.coffee(), skimage.data.chelsea(), skimage.data.rocket()]


@contextlib.contextmanager
def _passing_over(what: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        print(f"Passed over {what}: {error}")


def _batches(folder: str | None, size: tuple[int, int], batch: int, device: torch.device) -> list[torch.Tensor]:
    count = batch * max(2, 8 // batch)
    photos = [stimulus.pixels() for stimulus in find_images(folder, "images")[:count]] if folder else _bundled_photos()
    images = [st.ops.resize(to_images(torch.from_numpy(photo)[None].to(device)), size).clamp(0, 1) for photo in photos]
    return list(torch.cat(list(itertools.islice(itertools.cycle(images), count))).split(batch))


def _time(
    case: Case, config: DictConfig, device: torch.device, rates: dict[str, float], peers: dict[Any, Any]
) -> dict[str, Any]:
    result = {"name": case.name, "forward": measure(case.call, case.items, device, config.seconds), "peers": {}}
    arithmetic = sum(amount / rates[unit] for unit, amount in case.floor.items() if unit != "bytes")
    result["floor_ms"] = 1000 * max(case.floor["bytes"] / rates["bytes"], arithmetic)
    if config.backward and case.backward:
        result["forward_and_backward"] = measure(case.backward, case.items, device, config.seconds)
    if case.one_image and case.items > 1:
        result["one_image"] = measure(case.one_image, 1, device, config.seconds)
    if config.compile and case.compiled:
        result["compiled"] = measure(case.compiled, case.items, device, config.seconds)
    if config.peers:
        for name, peer in case.peers.items():
            with _passing_over(name):
                if peer not in peers:
                    peers[peer] = measure(*peer, device, config.seconds)
                result["peers"][name] = peers[peer]
        if case.check:
            with _passing_over(f"the check of {case.name}"):
                what, gap, limit = case.check()
                result["agreement"] = {"measure": what, "value": gap, "limit": limit, "agrees": bool(gap <= limit)}
    return result


def _row(result: dict[str, Any]) -> dict[str, Any]:
    own = result["forward"]
    row = {
        "case": result["name"],
        "ms": own["ms"],
        "± ms": (own["quartiles_ms"][1] - own["quartiles_ms"][0]) / 2,
        "a second": 1000 / own["ms"],
    }
    row |= {
        "× floor": own["ms"] / result["floor_ms"],
        "with backward ms": result.get("forward_and_backward", {}).get("ms"),
    }
    for key in ("one_image", "compiled"):
        if key in result:
            row[f"{key.replace('_', ' ')} ms"] = result[key]["ms"]
    row |= {"first call ms": own["first_call_ms"], "peak MB": own["peak_mb"]}
    if result["peers"]:
        name, best = min(result["peers"].items(), key=lambda peer: peer[1]["ms"])
        row |= {
            "best peer": name,
            "peer ms": best["ms"],
            "speed-up": best["ms"] / own["ms"],
            "gap": result.get("agreement", {}).get("value"),
        }
    return row


def _plot(table: pd.DataFrame, title: str, path: Path) -> None:
    figure = matplotlib.figure.Figure((8, 1.2 + 0.4 * len(table)), layout="constrained")
    axes = figure.add_subplot()
    times = table.set_index("case").reindex(columns=["peer ms", "ms"]).set_axis(["best peer", "saliency_torch"], axis=1)
    times[::-1].plot.barh(ax=axes, logx=True, color=["#8c8c8c", "#0072b2"], title=title)
    axes.set(xlabel="Milliseconds an item", ylabel="")
    figure.savefig(path, dpi=120)


@hydra.main("conf", "config", version_base="1.3")
def main(config: DictConfig) -> None:
    logging.disable(logging.INFO)
    device, threads = choose_device(config.device), config.threads or torch.get_num_threads()
    torch.set_num_threads(threads)
    with _passing_over("OpenCV"):
        importlib.import_module("cv2").setNumThreads(threads)
    threadpoolctl.threadpool_limits(threads)
    batches = _batches(config.images, tuple(config.size), config.batch or (64 if device.type == "cuda" else 1), device)

    def wanted(name: str) -> bool:
        return config.only is None or name in config.only

    def cases() -> Iterator[Case]:
        yield from (case for case in layer_cases(batches) if wanted(case.name))
        yield from pretrained_cases(batches, wanted)
        yield from [nnls_case(device), nnls_case(device, skewed=True)] if wanted("nnls") else []
        yield from metric_cases(batches) if wanted("metrics") else []

    out, described, rates = Path(config.out), machine(device), ceilings(device)
    peers, results, commands = {}, [], []
    record = {"machine": described, "ceilings": rates, "settings": OmegaConf.to_container(config, resolve=True)}

    def keep(rows: list[dict[str, Any]], row: dict[str, Any]) -> None:
        """Save as the run goes, so that one that is cut short is not lost."""
        rows.append(row)
        (out / "results.json").write_text(json.dumps(record | {"cases": results, "commands": commands}, indent=1))
        print("Timed", next(iter(row.values())), flush=True)

    for case in cases():
        keep(results, _time(case, config, device, rates, peers))
    peers_ms = {name: peer["ms"] for result in results for name, peer in result["peers"].items()}
    deep = any(result["name"] == "DeepSaliency" for result in results)
    for row in time_commands(config.osie, config.clarke, device, peers_ms, deep) if wanted("commands") else ():
        keep(commands, row)

    tables = [pd.DataFrame(rows) for rows in ([_row(result) for result in results], commands) if rows]
    count, _, height, width = batches[0].shape
    title = f"{described['gpu'] or described['cpu']}, {threads} threads, batch {count}, {width}×{height}"
    text = "\n\n".join(
        [title, *(table.to_markdown(index=False, floatfmt=".4g").replace(" nan ", "     ") for table in tables)]
    )
    (out / "results.md").write_text(text + "\n", encoding="utf-8")
    if results:
        _plot(tables[0], title, out / "results.png")
    print(f"\n{text}\n\nResults are in {out}")
    if wrong := [result["name"] for result in results if not result.get("agreement", {"agrees": True})["agrees"]]:
        sys.exit(f"These do not agree with their peers: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
