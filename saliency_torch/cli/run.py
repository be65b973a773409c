"""One run, from its settings to its files. torch and the rest of the package are imported here, when it starts."""

import contextlib
import gc
import inspect
import logging
import random
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import hydra
from hydra.errors import InstantiationException

from saliency_torch.cli import errors
from saliency_torch.cli.request import Request
from saliency_torch.cli.unused import UnusedSettings
from saliency_torch.cli.wording import Wording
from saliency_torch.conf import NEEDED

if TYPE_CHECKING:
    import torch

    from saliency_torch.data.dataset import Dataset
    from saliency_torch.runtime.workspace import Workspace

_ARGUMENT_OF_GROUP = {"data": "dataset", "model": "model", "fit": "fit"}
"""An experiment uses a group if its function has this argument."""

_UNNAMED_MODELS = ("custom", "folder")
"""Other models are called by their choice's name in the scores."""


def _start(request: Request) -> tuple[Callable[..., Any], "Future[torch.device]"]:
    """Import the experiment's function, while another thread starts the device."""
    gc.disable()  # Imports make a million objects that live to the end, and the collector would go over them in vain.
    try:
        from saliency_torch.runtime.devices import start_device

        with ThreadPoolExecutor(1) as pool:
            device = pool.submit(start_device, request.config.device, request.job_number)
            experiment = hydra.utils.get_object(request.config.experiment._target_)
        if not gc.get_freeze_count():
            gc.freeze()
    finally:
        gc.enable()
    return experiment, device


@contextlib.contextmanager
def _speaking_of_settings(wording: Wording) -> Iterator[None]:
    """Within this, errors and logged warnings name the command's settings."""
    from saliency_torch.runtime.devices import is_out_of_memory

    def rewrite_record(record: logging.LogRecord) -> bool:
        record.msg = wording.rewrite(record.getMessage())
        record.args = ()
        return True

    handlers = list(logging.getLogger().handlers)
    for handler in handlers:
        handler.addFilter(rewrite_record)
    try:
        yield
    except Exception as error:
        is_explained = type(error) is MemoryError and bool(str(error))
        if is_out_of_memory(error) and not is_explained:
            detail = str(error).partition("\n")[0] or "an allocation failed"
            raise MemoryError(f"Out of memory ({detail}). Free some, or reduce the images.") from error
        if isinstance(error, errors.MENDABLE) and wording.rewrite(str(error)) != str(error):
            raise ValueError(wording.rewrite(str(error))) from error
        raise
    finally:
        for handler in handlers:
            handler.removeFilter(rewrite_record)


def _seed_everything(seed: int) -> None:
    import numpy as np
    import torch

    from saliency_torch.checks import require_count

    require_count("seed", seed, 0)
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def _make_workspace(request: Request, device: "torch.device") -> "Workspace":
    import platformdirs

    from saliency_torch.runtime.workspace import Workspace

    cache = request.config.cache
    if request.cache_is_off:
        cache = None
    elif cache == "auto":
        cache = platformdirs.user_cache_path("saliency_torch")
    return Workspace(device, cache, request.config.progress)


def _call(request: Request, wording: Wording, group: str, **offered: Any) -> Any:
    """Call a group's function or class with its settings, and with what it takes of the `offered` arguments."""
    wording.group = group
    try:
        function = hydra.utils.instantiate(request.config[group], _partial_=True, _convert_="all")
    except InstantiationException as error:
        raise ValueError(f"{group}: {error.__cause__ or error}") from error
    try:
        inspect.signature(function.func).bind_partial(**function.keywords)  # Hydra lets + add any setting.
    except TypeError as error:
        raise ValueError(f"{group} {error}. See its settings with --cfg job.") from error

    taken = inspect.signature(function).parameters.keys() - function.keywords.keys()
    return function(**{name: value for name, value in offered.items() if name in taken})


def _load_data(request: Request, wording: Wording, workspace: "Workspace") -> "Dataset":
    dataset = _call(request, wording, "data", workspace=workspace)
    dataset.log.notes[:] = map(wording.rewrite, dataset.log.notes)  # Now, while `seed` still means the data's.
    return dataset


def run(request: Request) -> float | None:
    """Run an experiment, write its files, and print its findings.

    Returns:
        Its headline score, if it has one.
    """
    experiment, device = _start(request)

    from saliency_torch.studies.record import recorded_run

    parameters = inspect.signature(experiment).parameters
    groups = ["experiment", *(group for group, argument in _ARGUMENT_OF_GROUP.items() if argument in parameters)]
    settings = request.settings(groups)
    own_texts = [str(request.out), *(value for value in settings.values() if isinstance(value, str))]
    wording = Wording({group: request.choices[group] for group in groups}, own_texts)
    unused = UnusedSettings(request, groups)

    shard = request.config.experiment.get("shard", 0)
    with recorded_run(request.out, settings, shard) as record, _speaking_of_settings(wording):
        unused.check_settings()
        for key, value in settings.items():
            if value == NEEDED:
                raise ValueError(f"{key} is needed. Add {key}=... to the command.")

        _seed_everything(request.config.seed)
        workspace = _make_workspace(request, device.result())
        arguments = {"workspace": workspace, "seed": request.config.seed, "out": request.out}
        for group in ("model", "fit"):
            if group in groups:
                arguments[group] = _call(request, wording, group)
        if "model" in groups and settings["model"] not in _UNNAMED_MODELS and "model._target_" not in settings:
            arguments["name"] = settings["model"]
        dataset = None
        if "data" in groups:
            dataset = _load_data(request, wording, workspace)
            unused.check_side_tables(dataset)

        results = _call(request, wording, "experiment", dataset=dataset, **arguments)
        lines = unused.notices
        if results is not None:
            results.report = results.report.reworded(wording.rewrite)
            results.report.notices += unused.notices
            results.save(request.out, settings)
            record["headline"] = results.headline and results.headline._asdict()
            lines = [*results.report.notices, *results.report.findings]

    print(*lines, f"Results are in {request.out}", sep="\n")
    workspace.cache.trim(request.config.cache_gb * 1e9)
    if dataset is not None and dataset.log.unreadable:
        heading = "These images were left out, and the rest were done:"
        raise ValueError("\n".join([heading, *sorted(dataset.log.unreadable)]))
    if results is None or results.headline is None:
        return None
    return float(results.headline.value)
