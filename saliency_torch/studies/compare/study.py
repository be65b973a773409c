"""Finished runs in one table and report."""

import functools
from collections.abc import Sequence

from saliency_torch.checks import require_choice
from saliency_torch.metrics import HIGHER_IS_BETTER
from saliency_torch.storage import PathLike
from saliency_torch.studies.compare.analysis import analyse
from saliency_torch.studies.compare.report import write_report
from saliency_torch.studies.compare.runs import read_runs
from saliency_torch.studies.results import Results


def compare(runs: PathLike | Sequence[PathLike], metric: str | None = None) -> Results:
    """Gather the command's runs, and rank the headline models of those that scored the same data.

    Args:
        runs: a folder, a glob or a list of them. Each is searched to any depth.
        metric: to rank by, in place of each run's own headline metric.

    Returns:
        The tables `leaderboard`, `metrics` (every entry and baseline by every metric), `tests` (over observers and
        images) and `runs`. The last lists failed runs too.

    Example:
        >>> compare("sweep", metric="auc").tables["leaderboard"]  # doctest: +SKIP
    """
    if metric is not None:
        require_choice("metric", metric, tuple(HIGHER_IS_BETTER))
    found = read_runs(runs, metric)
    if not found:
        raise ValueError(f"There is no run below {runs}. Set `runs` to a sweep's folder.")
    comparison = analyse(found)
    return Results(functools.partial(write_report, comparison), dict(comparison.tables))
