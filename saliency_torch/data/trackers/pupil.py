"""Pupil Labs' fixations on a surface or a reference image, from Pupil Player, Neon Player or Pupil Cloud.

The glasses record positions in the scene camera's picture. Only those that were mapped to the image can be used.
"""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from saliency_torch.data.screen import Screen
from saliency_torch.data.trackers.common import numbers_of, without_columns
from saliency_torch.data.trackers.format import Request, Source, TableFormat
from saliency_torch.data.trackers.recording import Recording, Rows

_SURFACE_FILE = re.compile(r"fixations_on_surface_(?P<name>.+)")

_SURFACE_ID = re.compile(r"_\d{9,}\.\d+$")
"""Before version 1.13, the surface's name is followed by the time at which it was made."""

_EXPORT_FOLDERS = re.compile(r"(/|^)(exports/[^/]+/)?surfaces$")
"""Where a Player puts its files, below the recording's folder."""

_SHOWING = ("observer", "image", "trial", "recording")

_TRACKER_COLUMNS = (
    r"(world_\w+|dispersion|[xy]_scaled|(start|end)_frame|section id|recording id)$|(start|end) timestamp"
    r"|fixation [xy] |azimuth|elevation"
)

_OTHER_EXPORTS = re.compile(
    r"(gaze_positions|pupil_positions|surf_positions|surface_|marker_|world|export_info|enrichment_info|info\b|aoi_"
    r"|fixation_report|gaze\b|gaze_on_surface|blink|saccades|annotations|events|imu|sections|3d_eye_states|template"
    r"|head_pose|scene_camera|reference_image|eye\d_timestamps)"
)


def _on_surface(recording: Recording, source: Source, request: Request) -> Recording:
    """One row for each fixation that lies on the surface, with the observer and the image that the path gives."""
    rows = recording.rows
    surface = _SURFACE_FILE.match(source.path.stem) if source.path is not None else None
    if surface and "image" not in source.headings:
        rows = rows.assign(image=_SURFACE_ID.sub("", surface["name"]))
    if source.path is not None and "observer" not in source.headings:
        folder = _EXPORT_FOLDERS.sub("", PurePosixPath(request.name).parent.as_posix()).strip(".")
        whole_path = _EXPORT_FOLDERS.sub("", source.path.resolve().parent.as_posix())
        rows = rows.assign(observer=folder or PurePosixPath(whole_path).name)

    # Pupil Player maps a fixation anew in each frame of the scene camera.
    fixation = [rows[role] for role in (*_SHOWING, "order") if role in rows]
    is_inside = pd.Series(True, rows.index)
    if "inside" in rows:
        is_inside = ~rows.inside.str.lower().isin(["false", "0", "falsch", "faux", "falso"])
    rows = rows.assign(inside=is_inside)
    means = rows[["x", "y", "inside"]].groupby(fixation, dropna=False).transform("mean")
    is_first = rows.groupby(fixation, dropna=False).cumcount() == 0
    is_inside = means.inside >= 0.5
    request.log.drop("Fixations off the image", (is_first & ~is_inside).sum())
    rows = rows.assign(x=means.x, y=means.y)[is_first & is_inside]

    by_showing = rows.groupby([role for role in _SHOWING if role in rows] or np.zeros(len(rows)))
    rows = rows.assign(order=rows.order - by_showing.order.transform("min") + 1)
    if "onset" in rows and "appeared" not in rows:
        request.log.note("Pupil Labs' files do not say when an image appeared, so onsets count from the first look.")
        rows["appeared"] = by_showing.onset.transform("min")
    return dataclasses.replace(recording, rows=rows, own=without_columns(recording.own, _TRACKER_COLUMNS))


def _finish_neon(recording: Recording, source: Source, request: Request) -> Recording:
    nanoseconds = numbers_of(source, ["start timestamp [ns]"], request)
    rows = recording.rows
    if nanoseconds is not None and nanoseconds.duplicated().mean() > 0.5 and not rows.duplicated().any():
        request.log.note("A spreadsheet has rounded the timestamps, so onsets are unknown.")
        rows = rows.drop(columns="onset", errors="ignore")
    elif nanoseconds is not None:
        rows = rows.assign(onset=nanoseconds / 1e6)
    return _on_surface(dataclasses.replace(recording, rows=rows), source, request)


def _refuse_unmapped(recording: Recording, source: Source, request: Request) -> Recording:
    is_mapped_by_user = "x" in request.columns or source.headings.get("x") == "x"
    if is_mapped_by_user:
        return recording
    raise ValueError(
        "it is one of Pupil Labs' files that hold no fixations on a surface. Map the recording to a surface or a "
        "reference image, with fixations detected, and give that export's fixations_on_surface_NAME.csv or "
        "fixations.csv."
    )


PLAYER_SURFACE = TableFormat(
    name="Pupil Player's fixations on a surface",
    signatures=[["norm_pos_x", "start_timestamp", inside] for inside in ("on_surf", "on_srf", "x_scaled")],
    columns={
        "x": ("norm_pos_x",),
        "y": ("norm_pos_y",),
        "order": ("fixation_id", "id"),
        "onset": ("start_timestamp",),
        "inside": ("on_surf", "on_srf"),
    },
    time_units={"onset": "s", "duration": "ms"},
    axes=Screen(units="fractions", y_up=True),
    on_image=True,
    needs=("x", "y", "order"),
    finish=_on_surface,
)

_NEON_COLUMNS = {
    "observer": ("participant", "observer", "subject", "participant id", "subject id", "recording id"),
    "recording": ("section id",),
    "order": ("fixation id",),
    "inside": ("fixation detected on surface", "fixation detected in reference image"),
}

NEON_SURFACE = TableFormat(
    name="Pupil Labs' fixations on a surface",
    signatures=[["fixation id", "fixation x [normalized]"]],
    columns=_NEON_COLUMNS | {"x": ("fixation x [normalized]",), "y": ("fixation y [normalized]",)},
    axes=Screen(units="fractions", y_up=False),
    on_image=True,
    finish=_finish_neon,
)

REFERENCE_IMAGE = TableFormat(
    name="Pupil Cloud's fixations in a reference image",
    signatures=[["fixation id", "fixation detected in reference image"]],
    columns=_NEON_COLUMNS | {"x": ("fixation x",), "y": ("fixation y",)},
    on_image=True,
    finish=_finish_neon,
)

UNMAPPED = TableFormat(
    name="Pupil Labs' other files",
    signatures=[
        ["norm_pos_x", "norm_pos_y", "confidence"],
        ["gaze_timestamp", "x_norm", "y_norm"],
        ["start timestamp [ns]", "fixation x"],
        ["timestamp [ns]", "gaze x"],
    ],
    columns={},
    kind=Rows.UNKNOWN,
    needs=(),
    finish=_refuse_unmapped,
)


def companions(files: Sequence[Path]) -> set[Path]:
    """The other files of an export that has mapped fixations."""
    has_surfaces = any(_SURFACE_FILE.match(file.stem) for file in files)
    cloud_folders = {file.parent for file in files if file.name == "sections.csv"}
    passed_over = set()
    for file in files:
        is_other = _OTHER_EXPORTS.match(file.name) is not None
        if (has_surfaces and (is_other or file.name == "fixations.csv")) or (file.parent in cloud_folders and is_other):
            passed_over.add(file)
    return passed_over
