"""What was read, before anyone trusts a result."""

import functools

from saliency_torch.checks import require_count
from saliency_torch.data.assemble import keep_readable
from saliency_torch.data.dataset import Dataset
from saliency_torch.data.levels import TABLE_COLUMNS
from saliency_torch.studies.inspect.report import write_report
from saliency_torch.studies.results import Results


def inspect_data(dataset: Dataset, shown: int = 12) -> Results:
    """Show a data set as the experiments see it.

    Args:
        shown: how many images to draw scanpaths and outlines on.

    Returns:
        A report of the counts, and of what was dropped and why. The table `fixations` is `dataset.table()` with
        the column `follows`, which says that a saccade led there from the row above.
    """
    require_count("shown", shown)
    readable = keep_readable(list(dataset.stimuli), dataset.log)
    if len(readable) < len(dataset.stimuli):
        dataset = dataset.replace(stimuli=readable)

    fixations = dataset.table()
    fixations.insert(len(TABLE_COLUMNS), "follows", dataset.fixations.follows)
    return Results(functools.partial(write_report, dataset, shown), {"fixations": fixations})
