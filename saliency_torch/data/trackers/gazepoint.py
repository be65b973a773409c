"""Gazepoint Analysis's `NAME_all_gaze.csv`, a row a sample, and `NAME_fixations.csv`, each fixation's last row.

Positions are fractions of the screen, whose size the files do not give. Times are in seconds.
"""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from saliency_torch.data.screen import Screen
from saliency_torch.data.trackers.common import number_runs, numbers_of, one_row_a_fixation, without_columns
from saliency_torch.data.trackers.format import Request, Source, TableFormat
from saliency_torch.data.trackers.recording import Recording, Rows
from saliency_torch.data.trackers.steps.observers import require_one_person

_FILE_KIND = re.compile(r"_(all_gaze|fixations)$", re.IGNORECASE)

_SAME_CLOCK_MS = 100

_TRACKER_COLUMNS = (
    r"(MEDIA_ID|CNT|C[XYS]|KBS?|IBI|PIX[SVXY]|VID_FRAME|HR[VP]?|DIALV?|TTL[\dV]|BK(ID|DUR|PMIN))$"
    r"|TIME(TICK)?(\(|$)|[FBLR]POG|[LR]P(C[XY]|[DSV]|MMV?|UPIL[DV])$|[LR]EYE|GSR|SACCADE_|WEB_"
)


def _flag(source: Source, heading: str, request: Request, default: bool) -> pd.Series:
    values = numbers_of(source, [heading], request)
    return pd.Series(default, source.cells.index) if values is None else values > 0


def _time(source: Source, request: Request) -> pd.Series | None:
    """Each row's time in ms. Its heading holds the date of the recording."""
    headings = [heading for heading in source.cells.columns if re.match(r"TIME\b", heading, re.IGNORECASE)]
    seconds = numbers_of(source, headings, request)
    return None if seconds is None else seconds * 1000


def _samples(rows: pd.DataFrame, time: pd.Series | None, source: Source, request: Request) -> pd.DataFrame:
    """The best point of gaze of each sample."""
    x = numbers_of(source, ["BPOGX"], request, "x")
    y = numbers_of(source, ["BPOGY"], request, "y")
    if time is None or x is None or y is None:
        raise ValueError("it lacks TIME, BPOGX or BPOGY, so its samples cannot be read. Leave out `samples=True`.")
    is_valid = _flag(source, "BPOGV", request, default=True)
    rows = rows.drop(columns=["duration", "event_index"], errors="ignore")
    return rows.assign(onset=time, x=x.where(is_valid), y=y.where(is_valid))


def _finish(recording: Recording, source: Source, request: Request) -> Recording:
    rows = recording.rows
    if "observer" not in source.headings and source.path is not None:
        rows = rows.assign(observer=_FILE_KIND.sub("", request.name))

    time = _time(source, request)
    if time is not None and "duration" in rows:
        # A fixation that began before its image may still have its start on the last image's clock.
        began = time - rows.duration
        rows = rows.assign(onset=rows.onset.mask((rows.onset - began).abs() > _SAME_CLOCK_MS, began))

    # Analysis starts its clock again with each image. The tracker's own log runs on.
    in_fixation = _flag(source, "FPOGV", request, default=True)
    clock = rows.onset.where(in_fixation).ffill() if time is None else time
    restarts = clock.diff() < 0
    showing = number_runs(rows, ["observer", "image", "trial"])
    is_shown_again = restarts & (showing.diff() == 0)
    rows = rows.assign(recording=(showing + is_shown_again.cumsum()).astype(str))
    if "MEDIA_ID" in source.cells and (restarts.any() or showing.max() == 1):
        rows["appeared"] = 0.0

    own = without_columns(recording.own, _TRACKER_COLUMNS)
    if "observer" not in source.headings and "observer" not in request.columns and own is not None:
        # A lab may have merged its files. Gazepoint's USER holds messages, and is no person.
        added = own.drop(columns=["USER", "AOI"], errors="ignore")
        require_one_person(rows.filter(["image", "onset"]).assign(row=rows.index), added, are_samples=True)
    if request.samples is True:
        return dataclasses.replace(
            recording, rows=_samples(rows, time, source, request), kind=Rows.RAW_SAMPLES, own=own
        )
    is_lost = _flag(source, "BKID", request, default=False) | ~_flag(source, "BPOGV", request, default=True)
    return dataclasses.replace(recording, rows=one_row_a_fixation(rows, in_fixation, is_lost), own=own)


EXPORT = TableFormat(
    name="Gazepoint's export",
    signatures=[["FPOGX", "FPOGY", "FPOGID"]],
    columns={
        "image": ("MEDIA_NAME",),
        "x": ("FPOGX",),
        "y": ("FPOGY",),
        "onset": ("FPOGS",),
        "duration": ("FPOGD",),
        "event_index": ("FPOGID",),
    },
    time_units={"onset": "s", "duration": "s"},
    axes=Screen(units="fractions", y_up=False),
    on_screen=True,
    needs=("x", "y", "onset"),
    finish=_finish,
)


def companions(files: Sequence[Path]) -> set[Path]:
    """The shorter export beside each `_all_gaze` file, which holds the same fixations, and the summaries."""
    passed_over = set()
    for file in files:
        if file.stem.lower().endswith("_all_gaze"):
            passed_over.add(file.with_stem(_FILE_KIND.sub("_fixations", file.stem)))
    if any(_FILE_KIND.search(file.stem) for file in files):
        passed_over |= {file for file in files if file.name.startswith("Data_Summary_export")}
    return passed_over & set(files)
