"""The `saliency-torch` command. It loads torch only once there is a job to run."""

import contextlib
import gc
import inspect
import logging
import os
import random
import re
import sys
import traceback
import typing
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, InstantiationException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

_GROUPS = ("experiment", "data", "model", "fit")
_KINDS = {bool: "true or false", int: "a whole number", float: "a number"}
_EXPECTED = (ValueError, OSError, MemoryError, ModuleNotFoundError, HydraException, OmegaConfBaseException)

_SHOW_TRACEBACK = os.environ.get("HYDRA_FULL_ERROR") == "1"

_OWN_GPUS = "SALIENCY_TORCH_VISIBLE_DEVICES"
"""Takes the command's CUDA_VISIBLE_DEVICES to its jobs."""

log = logging.getLogger("saliency_torch")


class JobFailed(ValueError):
    """What a sweep keeps of a job's error. The error itself would keep the job's tensors alive."""

    def __init__(self, message: str, sweep: Path) -> None:
        super().__init__(message, sweep)
        self.message, self.sweep = message, sweep

    def __str__(self) -> str:
        return self.message


def _is_sweep() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN


def _flatten(node: Any, prefix: str) -> dict[str, Any]:
    if not isinstance(node, dict):
        return {prefix: node}
    return {key: value for name, item in node.items() for key, value in _flatten(item, f"{prefix}.{name}").items()}


def _settings(config: DictConfig, groups: list[str]) -> dict[str, Any]:
    """What decides a run's results, by the names that the command takes."""
    choices, settings = HydraConfig.get().runtime.choices, {"seed": config.seed}
    for group in groups:
        settings |= {group: choices[group], **_flatten(OmegaConf.to_container(config[group], resolve=True), group)}
    ours = [key for key, value in settings.items() if key.endswith("._target_") and value.startswith("saliency_torch.")]
    return {key: value for key, value in settings.items() if key not in (*ours, "experiment.shard")}


def _mismatch(annotation: Any, value: Any) -> str | None:
    """What a setting should have been, if it is not the number, flag or list of numbers that is asked for."""
    if typing.get_origin(annotation) is Sequence:
        kind = typing.get_args(annotation)[0]
        fits = isinstance(value, list) and not any(_mismatch(kind, item) for item in value)
        return None if fits else f"a list in brackets, each {_KINDS.get(kind, 'an entry')}"
    fits = type(value) is annotation or (annotation is float and type(value) is int)
    return None if fits else _KINDS.get(annotation)


def _prepare(config: DictConfig, group: str) -> Any:
    """A group's function or class with its settings bound, or a message for a setting of the wrong kind."""
    try:
        bound = hydra.utils.instantiate(config[group], _partial_=True, _convert_="all")
    except InstantiationException as error:
        raise ValueError(f"{group}: {error.__cause__ or error}") from error
    try:
        parameters = inspect.signature(bound.func).bind_partial(**bound.keywords).signature.parameters
    except TypeError as error:
        raise ValueError(f"{group} {error}. See its settings with --cfg job.") from error
    for name, value in bound.keywords.items():
        if name in parameters and (expected := _mismatch(parameters[name].annotation, value)):
            raise ValueError(f"expected {group}.{name} to be {expected}, got {value!r}")
    return bound


def _build(config: DictConfig, group: str, **available: Any) -> Any:
    bound = _prepare(config, group)
    wanted = inspect.signature(bound).parameters
    return bound(**{name: value for name, value in available.items() if name in wanted and name not in bound.keywords})


def _folder(config: DictConfig) -> Path:
    """The job's own folder; but the shards of a sweep share one."""
    runtime = HydraConfig.get()
    own = Path(runtime.runtime.output_dir)
    if not _is_sweep() or config.experiment.get("shards", 1) == 1:
        return own
    with contextlib.suppress(OSError):
        own.rmdir()
    return Path(runtime.sweep.dir).absolute()


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """Imports make a million objects that live to the end, and the garbage collector would go over them in vain."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _start(config: DictConfig) -> tuple[Any, Future[Any]]:
    """Import the experiment's function, while another thread starts the device."""
    with _without_collection():
        from saliency_torch.runtime.devices import start_device

        with ThreadPoolExecutor(1) as pool:
            device = pool.submit(start_device, config.device, HydraConfig.get().job.num if _is_sweep() else 0)
            experiment = hydra.utils.get_object(config.experiment._target_)
        if not gc.get_freeze_count():
            gc.freeze()
    return experiment, device


def _run(config: DictConfig) -> float | None:
    experiment, device = _start(config)

    import numpy as np
    import platformdirs
    import torch

    from saliency_torch.checks import require, require_count
    from saliency_torch.runtime.workspace import Workspace
    from saliency_torch.studies.record import recorded_run

    needs = inspect.signature(experiment).parameters
    groups = [group for group in _GROUPS if group == "experiment" or {"data": "dataset"}.get(group, group) in needs]
    for override in HydraConfig.get().overrides.task:
        if (group := override.lstrip("+").split("=")[0].split(".")[0]) in _GROUPS and group not in groups:
            log.warning("This experiment does not use %s, so %s has no effect.", group, override)
    settings, out = _settings(config, groups), _folder(config)
    with recorded_run(out, settings, config.experiment.get("shard", 0)) as record:
        if missing := [key for key, value in settings.items() if value == "???"]:
            raise ValueError(f"{missing[0]} is needed. Add {missing[0]}=... to the command.")
        require(isinstance(config.cache_gb, int | float), "cache_gb to be a number", config.cache_gb)
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(require_count("seed", config.seed, 0))
        cache = platformdirs.user_cache_path("saliency_torch") if config.cache == "auto" else config.cache or None
        available = {"workspace": Workspace(device.result(), cache, config.progress), "seed": config.seed, "out": out}
        available |= {group: _build(config, group) for group in ("model", "fit") if group in groups}
        if "data" in groups:
            available["dataset"] = _build(config, "data", workspace=available["workspace"])
        if settings.get("model") not in (None, "custom", "folder") and "model._target_" not in settings:
            available["name"] = settings["model"]
        results = _build(config, "experiment", **available)
        if results is not None:
            results.save(out, settings)
            record["headline"] = results.headline and results.headline._asdict()
            print("\n".join([*results.report.notices, *results.report.findings]))
        available["workspace"].cache.trim(config.cache_gb * 1e9)
    print(f"Results are in {out}")
    if "dataset" in available and (unreadable := available["dataset"].log.unreadable):
        raise ValueError("\n".join(["These images were left out, and the rest were done:", *sorted(unreadable)]))
    return float(results.headline.value) if results and results.headline else None


def _message(error: Exception) -> str:
    text = str(error).split("Config search path:")[0].strip()
    text = re.sub(r"Could not override ('.*')\.\n.*", r"\1 is not a setting here. --cfg job lists the settings.", text)
    return f"saliency-torch: {text}"


def _quote_if_needed(argument: str) -> str:
    """Hydra's grammar refuses a bare value with accents or brackets, which paths and column names often have."""
    key, _, value = argument.partition("=")
    if value and not key.startswith("-"):
        try:
            OverridesParser.create().parse_overrides([argument])
        except HydraException:
            return f"{key}={QuotedString(value, Quote.single).with_quotes()}"
    return argument


def _show_gpus() -> None:
    """submitit's local executor hides every GPU from a job that reserved none. Show it those of the command."""
    if os.environ.get("SUBMITIT_EXECUTOR") == "local" and os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        del os.environ["CUDA_VISIBLE_DEVICES"]
        if _OWN_GPUS in os.environ:
            os.environ["CUDA_VISIBLE_DEVICES"] = os.environ[_OWN_GPUS]


def _run_within_memory(config: DictConfig) -> float | None:
    """`_run`, with torch's failures to allocate as one message."""
    try:
        return _run(config)
    except (RuntimeError, MemoryError) as error:
        from saliency_torch.runtime.devices import is_out_of_memory

        if not is_out_of_memory(error) or (type(error) is MemoryError and str(error)):
            raise
        detail = str(error).partition("\n")[0] or "an allocation failed"
        raise MemoryError(f"Out of memory ({detail}). Free some, or reduce the images.") from error


def _run_in_sweep(config: DictConfig) -> float | None:
    number = HydraConfig.get().job.num
    try:
        score = _run_within_memory(config)
    except Exception as error:
        is_clear = isinstance(error, _EXPECTED) and not _SHOW_TRACEBACK
        log.error("Job %s failed: %s", number, str(error) if is_clear else traceback.format_exc())
        message = f"Job {number} failed: {error}"
    else:
        _free_memory()
        return score
    _free_memory()  # Past the handler, the error no longer holds the job's frames.
    raise JobFailed(message, Path(HydraConfig.get().sweep.dir).absolute())


def _free_memory() -> None:
    gc.collect()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()


@hydra.main("pkg://saliency_torch.conf", "config", version_base="1.3")
def job(config: DictConfig) -> float | None:
    """Run one experiment, and return its headline score to Hydra's sweepers."""
    if str(Path.cwd()) not in sys.path:  # A user's own model may be in the folder where the command is run.
        sys.path.append(str(Path.cwd()))
    _show_gpus()
    if _is_sweep():
        return _run_in_sweep(config)
    try:
        return _run_within_memory(config)
    except _EXPECTED as error:
        if not _SHOW_TRACEBACK:
            sys.exit(_message(error))
        raise


def _failures(first: JobFailed) -> str:
    """Hydra raises only a sweep's first failure, and a cluster's jobs print to files. Their records have the rest."""
    from saliency_torch.studies.record import failed_runs

    return "\n".join([_message(first), *(f"{folder}: {status}" for folder, status in failed_runs(first.sweep))])


def main() -> None:
    """Turn what a user can mend into one message. HYDRA_FULL_ERROR=1 shows the traceback."""
    sys.argv[1:] = map(_quote_if_needed, sys.argv[1:])
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, and does not print.
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if Path("/sys/kernel/mm/transparent_hugepage").exists():  # Page faults are half of the time on large images.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        os.environ[_OWN_GPUS] = os.environ["CUDA_VISIBLE_DEVICES"]
    try:
        job()
    except JobFailed as error:
        sys.exit(_failures(error))
    except _EXPECTED as error:
        if _SHOW_TRACEBACK:
            raise
        sys.exit(_message(error))
    except KeyboardInterrupt:
        sys.exit("saliency-torch: stopped. The same command resumes.")


if __name__ == "__main__":
    main()
