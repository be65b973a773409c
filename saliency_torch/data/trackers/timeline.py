"""For recordings that run on between images: which showing each fixation or sample belongs to."""

import numpy as np
import pandas as pd

from saliency_torch.data.trackers.format import Request


def place_in_showings(rows: pd.DataFrame, showings: pd.DataFrame, request: Request) -> pd.DataFrame:
    """Give each row the columns of its showing, and drop the rows that have none.

    A fixation belongs to the image that was shown when it began. If there was none, or one that is not among the
    images, such as a cross, it belongs to the image that appeared while it lasted. It is never cut short, so its
    onset may be earlier than `appeared`.

    Args:
        rows: with `onset`. Events also have `end` and `event`.
        showings: with `appeared` and `removed` on the same clock, and any roles. No two share a number in the index.
        request: tells which images are known, and takes the count of what is dropped.

    Returns:
        The rows in order of time, each indexed as its showing is. `recording` tells the showings apart.
    """
    if showings.empty:
        return rows.iloc[:0]
    rows = rows.sort_values("onset", kind="stable")
    showings = showings.sort_values("appeared", kind="stable")
    onset = rows.onset.to_numpy()

    # The NaN at the end stands for both the time before the first showing and that after the last.
    appeared = np.append(showings.appeared, np.nan)
    removed = np.append(showings.removed, np.nan)
    position = appeared[:-1].searchsorted(onset, side="right") - 1
    is_shown = onset < removed[position]

    if "end" in rows:
        is_fixation = (rows.event == "fixation").to_numpy()
        is_known = np.ones(len(appeared), bool)
        if "image" in showings:
            is_known[:-1] = showings.image.map(request.is_image)
        lasts_into_next = is_fixation & (rows.end.to_numpy() > appeared[position + 1])
        starts_next = lasts_into_next & ~(is_shown & is_known[position])
        position = position + starts_next
        is_shown |= starts_next
        request.log.drop("Fixations while no image was shown", (is_fixation & ~is_shown).sum())

    labels = showings.drop(columns="removed").assign(recording=showings.index.astype(str))
    labels = labels.iloc[position[is_shown]]
    rows = rows[is_shown].drop(columns=labels.columns, errors="ignore").set_axis(labels.index)
    return rows.assign(**{role: labels[role].array for role in labels})
