"""Which runs scored the same data. A file's name says nothing of that, since the file may have been edited.

A record has a hash of its data's content. One of format 1 has none, so its tables must speak: they have counts of
fixations, and scores that two runs on the same data share.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from saliency_torch.studies.compare.runs import EVALUATIONS, Run

_EQUAL_WITHIN = 1e-3
"""A trial's score differs by less than this between devices."""

_Evidence = dict[tuple[str, str], pd.Series]
"""Numbers for each observer and image, under what they are and the settings that decide them beside the data."""


def _sums(rows: pd.DataFrame) -> pd.DataFrame:
    """Format 1 has one row for all of an observer's showings of an image, and later formats one for each."""
    rows = rows.assign(value=rows.value * rows.fixations)
    return rows.groupby(["observer", "image"])[["value", "fixations"]].sum()


def _evidence(run: Run) -> _Evidence:
    metric = "nss" if len(run.rows("nss")) else str(run.metric)
    own = _sums(run.rows(metric))
    center = _sums(run.rows(metric, "center"))

    protocol = run.settings_of("seed", "experiment")
    protocol.pop("experiment.metric", None)
    evidence = {("center", str(protocol)): center.value / center.fixations}
    if run.settings["experiment"] not in EVALUATIONS:
        return evidence | {("counts", str(protocol)): own.fixations}

    evidence["counts", ""] = own.fixations
    if run.settings["model"] != "deep":  # Only the deep model may be trained on folds, which the seed draws.
        evidence["model", str(run.settings_of("model"))] = own.value / own.fixations
    return evidence


def _agree(first: pd.Series, second: pd.Series) -> bool:
    return first.index.equals(second.index) and np.allclose(first, second, rtol=0, atol=_EQUAL_WITHIN, equal_nan=True)


@dataclass
class _Group:
    runs: list[Run]
    evidence: _Evidence = field(default_factory=dict)

    def could_hold(self, run: Run, evidence: _Evidence) -> bool:
        """Whether a run of format 1 names the same files as one of these, and none of its numbers says otherwise."""
        if not any(member.settings_of("data") == run.settings_of("data") for member in self.runs):
            return False
        return all(_agree(self.evidence[key], evidence[key]) for key in evidence if key in self.evidence)


def group_by_data(runs: list[Run]) -> list[list[Run]]:
    """Divide the scored runs of one experiment into those on the same data."""
    by_digest: dict[str, _Group] = {}
    for run in runs:
        if run.digest is not None:
            by_digest.setdefault(run.digest, _Group([])).runs.append(run)
    groups = list(by_digest.values())

    without_digest = [run for run in runs if run.digest is None]
    if without_digest:
        for group in groups:
            for run in group.runs:
                group.evidence |= _evidence(run)

    for run in without_digest:
        evidence = _evidence(run)
        matches = [group for group in groups if group.could_hold(run, evidence)]
        if len(matches) == 1:
            matches[0].runs.append(run)
            matches[0].evidence |= evidence
        else:  # Where several versions of the data fit, it is not ranked with any.
            groups.append(_Group([run], evidence))
    return [group.runs for group in groups]
