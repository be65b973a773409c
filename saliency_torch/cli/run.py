"""One run, from its settings to its files. torch and the rest of the package are imported here, when it starts."""

import gc
import inspect
import random
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import hydra
from hydra.errors import InstantiationException

from saliency_torch.cli import errors
from saliency_torch.cli.request import Request
from saliency_torch.cli.schemas import GROUP_OF_ARGUMENT
from saliency_torch.cli.unused import UnusedSettings
from saliency_torch.cli.wording import Wording
from saliency_torch.conf import NEEDED

if TYPE_CHECKING:
    import torch

    from saliency_torch.runtime.workspace import Workspace
    from saliency_torch.studies.record import RecordedRun
    from saliency_torch.studies.results import Results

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


class _Job:
    """A request, with what follows from the arguments of its experiment's function.

    Attributes:
        groups: those that the experiment uses.
        settings: of those groups.
    """

    def __init__(self, request: Request, experiment: Callable[..., Any]) -> None:
        parameters = inspect.signature(experiment).parameters
        self.request = request
        self.groups = ["experiment", *(group for name, group in GROUP_OF_ARGUMENT.items() if name in parameters)]
        self.settings = request.settings(self.groups)
        self.unused = UnusedSettings(request, self.groups)

        own_texts = [value for value in self.settings.values() if isinstance(value, str)]
        choices = {group: request.choices[group] for group in self.groups}
        self.wording = Wording(choices, [*own_texts, str(request.out)])

    def call(self, group: str, **offered: Any) -> Any:
        """Call a group's function or class with its settings, and with what it takes of the `offered` arguments."""
        self.wording.group = group
        try:
            function = hydra.utils.instantiate(self.request.config[group], _partial_=True, _convert_="all")
        except InstantiationException as error:
            raise ValueError(f"{group}: {error.__cause__ or error}") from error
        try:
            inspect.signature(function.func).bind_partial(**function.keywords)  # Hydra lets + add any setting.
        except TypeError as error:
            raise ValueError(f"{group} {error}. See its settings with --cfg job.") from error

        taken = inspect.signature(function).parameters.keys() - function.keywords.keys()
        return function(**{name: value for name, value in offered.items() if name in taken})


def _arguments(job: _Job, device: "Future[torch.device]") -> dict[str, Any]:
    """Check the settings, and make what an experiment may take: the workspace, the model, the data and so on."""
    job.unused.check_settings()
    for key, value in job.settings.items():
        if value == NEEDED:
            raise ValueError(f"{key} is needed. Add {key}=... to the command.")

    seed = job.request.config.seed
    _seed_everything(seed)
    workspace = _make_workspace(job.request, device.result())
    arguments: dict[str, Any] = {"workspace": workspace, "seed": seed, "out": job.request.out}
    if "model" in job.groups:
        arguments["model"] = job.call("model")
        if job.settings["model"] not in _UNNAMED_MODELS and "model._target_" not in job.settings:
            arguments["name"] = job.settings["model"]
    if "fit" in job.groups:
        arguments["fit"] = job.call("fit")
    if "data" in job.groups:
        dataset = job.call("data", workspace=workspace)
        dataset.log.notes[:] = map(job.wording.rewrite, dataset.log.notes)  # Now, while `seed` means the data's.
        job.unused.check_side_tables(dataset)
        arguments["dataset"] = dataset
    return arguments


def _save(job: _Job, recorded: "RecordedRun", results: "Results | None", arguments: dict[str, Any]) -> None:
    if results is None:  # The experiment has written its own files.
        recorded.start_saving(digest=None)
        return

    from saliency_torch.studies.details import details_of

    dataset = arguments.get("dataset")
    if job.settings["experiment"] != "compare":  # That quotes other runs' settings and errors as they are.
        results.report = results.report.reworded(job.wording.rewrite)
    results.report.notices += job.unused.notices
    digest = None
    if results.headline is not None:
        recorded.headline = results.headline._asdict()
        digest = None if dataset is None else dataset.digest
    recorded.start_saving(digest)
    results.save(job.request.out, job.settings)
    recorded.details = details_of(results, dataset, arguments.get("model"), job.request.out)


def run(request: Request) -> float | None:
    """Run an experiment, write its files, and print its findings.

    Returns:
        Its headline score, if it has one.
    """
    experiment, device = _start(request)

    from saliency_torch.studies.record import RecordedRun

    job = _Job(request, experiment)
    shard = request.config.experiment.get("shard", 0)
    recorded = RecordedRun(request.out, job.settings, request.defaults(job.groups), shard)
    with recorded.running(), errors.speaking_of_settings(job.wording):
        arguments = _arguments(job, device)
        dataset = arguments.get("dataset")
        results = job.call("experiment", **arguments)
        _save(job, recorded, results, arguments)

    # The run is done by now, whatever becomes of its output.
    lines = job.unused.notices if results is None else [*results.report.notices, *results.report.findings]
    print(*lines, f"Results are in {request.out}", sep="\n")
    arguments["workspace"].cache.trim(request.config.cache_gb * 1e9)
    if dataset is not None and dataset.log.unreadable:
        heading = "These images were left out, and the rest were done:"
        raise ValueError("\n".join([heading, *sorted(dataset.log.unreadable)]))
    return None if recorded.headline is None else float(recorded.headline["value"])
