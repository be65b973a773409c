"""From the command line to Hydra, and from an error to one message."""

import os
import sys
from pathlib import Path

import hydra

from saliency_torch.cli import errors, schemas
from saliency_torch.cli.arguments import as_typed
from saliency_torch.cli.help import help_text
from saliency_torch.cli.job import JobFailed, run_job
from saliency_torch.cli.streams import surviving_closed_pipes


def _set_environment() -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors, and does not print them.
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if Path("/sys/kernel/mm/transparent_hugepage").exists():  # Page faults are half of the time on large images.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def _list_failures(first: JobFailed) -> str:
    """Hydra raises only a sweep's first failure, and a cluster's jobs print to files. Their records have the rest."""
    from saliency_torch.studies.record import failed_runs

    lines = [f"saliency-torch: {first}"]
    lines += [f"{folder}: {status}" for folder, status in failed_runs(first.sweep)]
    return "\n".join(lines)


def main() -> None:
    """Run the command. What a user can mend gets one message; HYDRA_FULL_ERROR=1 shows its traceback."""
    arguments = sys.argv[1:]
    if "--help" in arguments or "-h" in arguments:
        with surviving_closed_pipes():
            print(help_text())
        return

    sys.argv[1:] = as_typed(arguments)
    _set_environment()
    schemas.register()
    start = hydra.main("pkg://saliency_torch.conf", "config", version_base="1.3")(run_job)
    try:
        with surviving_closed_pipes():
            start()
    except JobFailed as error:
        sys.exit(_list_failures(error))
    except errors.MENDABLE as error:
        if errors.SHOW_TRACEBACK:
            raise
        sys.exit(errors.message(error, arguments))
    except KeyboardInterrupt:
        sys.exit("saliency-torch: stopped. The same command resumes.")
