"""A table as `Dataset.table` gives it, or as `inspect` writes it. Every other column of it is the user's own."""

import dataclasses

from saliency_torch.data.levels import FIXATION_COLUMNS, TABLE_COLUMNS
from saliency_torch.data.screen import Screen
from saliency_torch.data.trackers import plain
from saliency_torch.data.trackers.format import Request, Source, TableFormat
from saliency_torch.data.trackers.recording import Recording
from saliency_torch.data.trackers.sequence import row_number
from saliency_torch.runtime.output_folder import RUN_RECORD


def _finish(recording: Recording, source: Source, request: Request) -> Recording:
    rows = recording.rows
    is_wrong = ~((rows.order >= 1) & (rows.order % 1 == 0))
    if is_wrong.any():
        raise ValueError(f"row {row_number(rows, is_wrong)}: with a column 'scored', 'order' must count from 1.")

    is_result = source.path is not None and "follows" in rows and (source.path.parent / RUN_RECORD).exists()
    if is_result and request.screen != Screen():
        raise ValueError(
            "it is a run's result, and in the images' pixels already, so `screen` would move its fixations a second "
            "time. Give the tracker's own file, or leave `screen` out."
        )
    return dataclasses.replace(recording, is_tidy=True)


TABLE = TableFormat(
    name="this program's own table",
    signatures=[TABLE_COLUMNS],
    columns=dict.fromkeys(plain.HEADINGS, ()) | {name: (name,) for name in FIXATION_COLUMNS},
    time_units={"onset": "ms", "duration": "ms"},
    finish=_finish,
)
