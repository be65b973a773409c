"""Whose gaze each row is."""

import re
import unicodedata

import numpy as np
import pandas as pd

from saliency_torch.data.paths import some_of
from saliency_torch.data.trackers.sequence import showing_ids, value_codes

_OF_A_PERSON = re.compile(
    r"(?i)subj(?!ective)|particip|observer|respondent|viewer|proband|volunteer|patient|session name"
    r"|\b(sub|ppt?|pid|sid|vpn?|user|worker)\b"
)
"""Words in the heading of a column that tells people apart, such as `subj_code` or `Participant age`."""

_OF_ONE_PERSON = re.compile(r"(?i)block|sess|\brun\b|trial|phase|repe|cond|task|\beye\b|\bday\b|part\b")
"""Words in the heading of a column that tells one person's showings of an image apart."""

_FEWEST_VIEWERS = 4
"""One person hardly sees each image this often, and with another value each time."""

_MOST_SESSIONS = 3
"""Labs also call each person's visit a session. One person hardly sees the same images in more than these."""

_LONGEST_STEP_MS = 2000
"""Within one showing, the next row comes sooner than this."""

_WAY_OUT = "Name their column with `columns={'observer': NAME}`. If it is one person, set `columns={'observer': ''}`."


def one_spelling(observers: pd.Series, spellings: dict[str, str]) -> pd.Series:
    """Ids that differ only in letter case or width, as the first was spelled. `spellings` remembers across files."""
    respelled = {}
    for observer in observers.unique():
        narrow = unicodedata.normalize("NFKC", observer)  # East Asian keyboards type full-width letters and digits.
        spelling = spellings.setdefault(narrow.casefold(), observer)
        if spelling != observer:
            respelled[observer] = spelling
    return observers.replace(respelled) if respelled else observers


def _goes_on(rows: pd.DataFrame, image: pd.Series) -> pd.Series:
    """Whether each row carries on the count or the clock of the last row on its image."""
    if "order" in rows:
        return rows.order.groupby(image).diff().isin([0, 1])
    if "onset" in rows:
        return rows.onset.groupby(image).diff().between(0, _LONGEST_STEP_MS, inclusive="right")
    return pd.Series(False, rows.index)


def _is_in_one_piece(values: pd.Series) -> bool:
    """Whether each value's rows are all together."""
    return (values.diff() != 0).sum() == values.nunique()


def _could_be_people(values: pd.Series, image: pd.Series, goes_on: pd.Series) -> bool:
    """For a column that is named like a person's, which a `Participant response` is too."""
    is_change = values.groupby(image).diff().fillna(0) != 0
    return not goes_on[is_change].any() and (is_change.any() or _is_in_one_piece(values))


def _splits_like_people(values: pd.Series, image: pd.Series, goes_on: pd.Series) -> bool:
    """Whether a column's values each have their own scanpath on the same images."""
    is_change = values.groupby(image).diff().fillna(0) != 0
    if not is_change.any() or goes_on[is_change].mean() > 0.5:
        return False
    pairs = len(pd.DataFrame({"image": image, "value": values}).drop_duplicates())
    runs = is_change.sum() + image.nunique()
    if runs > 1.5 * pairs or len(values) < 2 * pairs:
        return False

    # A trial's response or score differs between two showings too, but does not go with every image.
    images_each = pairs / values.nunique()
    is_shared_widely = _is_in_one_piece(values) or pairs >= _FEWEST_VIEWERS * image.nunique()
    return images_each >= 0.8 * image.nunique() or (is_shared_widely and images_each >= 2)


def _is_of_a_person(words: str, values: pd.Series, image: pd.Series) -> bool:
    """Whether a heading names a person. A bare `ID` may be a trial's, but then each goes with one image."""
    if words.strip().lower() == "id":
        return image.groupby(values).nunique().mean() > 1
    return _OF_A_PERSON.search(words) is not None


def require_distinct_ids(rows: pd.DataFrame, own: pd.DataFrame) -> None:
    """Raise if each group's people were numbered anew, so that one id sees the same images in several groups."""
    heading = next((heading for heading in own.columns if str(heading).lower() == "group"), None)
    if heading is None:
        return
    groups = pd.Series(value_codes(own[heading])[own.index.get_indexer(rows.row)], rows.index)
    if groups.groupby(rows.observer).nunique().max() < 2:
        return
    ids = showing_ids(rows.filter(["observer", "image"]))
    changes_within = groups.groupby(ids).diff().fillna(0) != 0
    has_two_scanpaths = changes_within.groupby(ids).sum() == groups.groupby(ids).nunique() - 1
    is_shared = has_two_scanpaths & changes_within.groupby(ids).any()
    if is_shared.mean() > 0.5 and not _goes_on(rows, ids)[changes_within].any():
        raise ValueError(
            f"its observers' ids recur under several values of {heading!r}, with the same images. If those are "
            "different people, give each their own id. If not, rename that column."
        )


def require_one_person(rows: pd.DataFrame, own: pd.DataFrame, are_samples: bool) -> None:
    """Raise if rows that have no column for the observer plainly hold several people.

    Args:
        rows: in the file's order.
        own: the user's columns, by the rows' `row`.
        are_samples: whether a fixation has many rows.
    """
    image = showing_ids(rows.filter(["image"]))
    goes_on = _goes_on(rows, image)
    positions = own.index.get_indexer(rows.row)
    suspects: list[object] = []
    has_own_reason = False
    for heading, column in own.items():
        values = pd.Series(value_codes(column)[positions], rows.index)
        words = str(heading).replace("_", " ")
        if not 1 < values.nunique() <= len(values) / 2:
            continue
        if _is_of_a_person(words, values, image) and _could_be_people(values, image, goes_on):
            suspects.insert(0, heading)
        elif _splits_like_people(values, image, goes_on):
            are_many_sessions = "sess" in words.lower() and values.nunique() > _MOST_SESSIONS
            if _OF_ONE_PERSON.search(words) and not are_many_sessions:
                has_own_reason = True
            else:
                suspects.append(heading)
    if suspects:
        raise ValueError(f"it seems to hold several people, whom {some_of(suspects)} would tell apart. {_WAY_OUT}")

    clock = next((name for name in ("order", "onset") if name in rows), None)
    if clock is None or has_own_reason or are_samples or "event" in rows:
        return
    ids = showing_ids(rows)
    by_id = rows[clock].groupby(ids)
    starts = (by_id.diff() < 0).groupby(ids).sum() + 1
    # One person may see an image twice, but hardly with one trial id, or every image three times.
    is_shuffled = starts.sum() > len(rows) / 2 or not rows.assign(id=ids).duplicated(["id", clock]).any()
    if not is_shuffled and np.median(starts) >= (2 if "trial" in rows else 3):
        raise ValueError(f"its {clock} starts again and again on each image, as for several people. {_WAY_OUT}")
