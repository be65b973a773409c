"""What Hydra calls for a single run, and for each job of a sweep."""

import gc
import logging
import sys
import traceback
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from saliency_torch.cli import errors
from saliency_torch.cli.request import Request
from saliency_torch.cli.run import run
from saliency_torch.cli.streams import surviving_closed_pipes
from saliency_torch.cli.sweeps import show_gpus

log = logging.getLogger("saliency_torch")


class JobFailed(ValueError):
    """What a sweep keeps of a job's error. The error itself would keep the job's tensors alive."""

    def __init__(self, message: str, sweep: Path) -> None:
        super().__init__(message, sweep)
        self.message = message
        self.sweep = sweep

    def __str__(self) -> str:
        return self.message


def _free_memory() -> None:
    gc.collect()
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def _run_in_sweep(request: Request) -> float | None:
    """Run a job so that the next one finds its memory free, whatever happens."""
    try:
        score = run(request)
    except Exception as error:
        is_clear = isinstance(error, errors.MENDABLE) and not errors.SHOW_TRACEBACK
        log.error("Job %s failed: %s", request.job_number, str(error) if is_clear else traceback.format_exc())
        message = f"Job {request.job_number} failed: {error}"
    else:
        _free_memory()
        return score
    _free_memory()  # Past the handler, the error no longer holds the job's frames.
    raise JobFailed(message, Path(HydraConfig.get().sweep.dir).absolute())


def run_job(config: DictConfig) -> float | None:
    """Run one experiment, and return its headline score to Hydra's sweepers."""
    if str(Path.cwd()) not in sys.path:  # A user's own model may be in the folder where the command is run.
        sys.path.append(str(Path.cwd()))
    show_gpus()
    request = Request.of_this_job(config)
    with surviving_closed_pipes():  # A launcher's worker has streams of its own.
        if request.is_sweep:
            return _run_in_sweep(request)
        try:
            return run(request)
        except errors.MENDABLE as error:
            if errors.SHOW_TRACEBACK:
                raise
            sys.exit(errors.message(error, request.overrides))  # Hydra would print a line of its own first.
