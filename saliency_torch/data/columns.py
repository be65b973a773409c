"""Which column of a table holds what."""

import re
from collections.abc import Mapping, Sequence

from saliency_torch.data.paths import some_of
from saliency_torch.data.tables import NotAHeader

Layout = dict[str, tuple[str, ...]]
"""For each role, the names that its column may have, the likeliest first."""

_ANY_TABLE: Layout = {
    "observer": (
        "observer", "participant", "participant name", "subject", "observer id", "participant id", "subject id",
        "subj", "recording session label",
    ),
    "image": (
        "image", "stimulus", "image name", "stimulus name", "image file", "img", "picture", "filename", "image id",
        "stimulus id",
    ),
    "x": ("x", "fix x", "fixation x", "x position", "pos x"),
    "y": ("y", "fix y", "fixation y", "y position", "pos y"),
    "order": ("order", "fixation number", "fixation index", "fix index", "fix number", "fixation order"),
    "onset": ("onset", "start", "start time", "time", "timestamp", "t"),
    "duration": ("duration", "dur", "fix duration", "fixation duration"),
    "trial": ("trial", "trial index", "trial id", "trial number"),
    "event": ("event type",),
    "event_index": (),
    "blink": (),
}  # fmt: skip

_TOBII: Layout = {
    "image": ("presented media name", "presented stimulus name"),
    "onset": ("recording timestamp",),
    "trial": ("recording name",),
}

_LAYOUTS: tuple[Layout, ...] = (
    {  # EyeLink Data Viewer's fixation report
        "x": ("current fix x",),
        "y": ("current fix y",),
        "order": ("current fix index",),
        "onset": ("current fix start",),
        "duration": ("current fix duration",),
        "trial": ("trial index", "trial label"),
        "blink": ("previous sac contains blink", "current fix blink around"),
    },
    {  # Tobii Pro Lab, with its own fixations
        **_TOBII,
        "x": ("fixation point x",),
        "y": ("fixation point y",),
        "duration": ("gaze event duration", "eye movement event duration"),
        "event": ("eye movement type",),
        "event_index": ("eye movement type index",),
    },
    {"x": ("xpos",), "y": ("ypos",), "onset": ("startT",), "image": (*_ANY_TABLE["image"], "trial")},  # Titta
    {"x": ("location x",), "y": ("location y",), "event": ("name",)},  # pymovements' events
    {},
    {  # Raw samples
        **_TOBII,
        "x": ("gaze point x", "gaze x", "average gaze x", "pixel x"),
        "y": ("gaze point y", "gaze y", "average gaze y", "pixel y"),
    },
)

ROLES = tuple(_ANY_TABLE)


def _plain(name: str) -> str:
    """`name` less its case, spacing and unit. Tobii's normalised coordinates keep their unit."""
    bare = re.sub(r"[\[(]\s*(\w+ )?(px|pixels?|ms|[µμu]s|s)\s*[\])]\s*$|[_ ](px|ms)$", "", name.strip().casefold())
    return re.sub(r"[\W_]", "", bare)


def _spaced(name: str) -> str:
    return name.strip().casefold().replace("_", " ")


def find_column(header: Sequence[str], names: Sequence[str]) -> int | None:
    """The position of the first of `names` that is in `header`."""
    plain = [_plain(cell) for cell in header]
    for name in names:
        matches = [i for i, cell in enumerate(plain) if cell and cell == _plain(name)]
        # Data Viewer writes both TRIAL_INDEX and Trial_Index_, so the closest spelling wins.
        for spelling in (_spaced, str.strip):
            matches = [i for i in matches if spelling(header[i]) == spelling(name)] or matches
        if len(matches) > 1:
            raise ValueError(f"the columns {some_of([header[i] for i in matches])} share a name. Rename one.")
        if matches:
            return matches[0]
    return None


def _missing(what: str, header: Sequence[str], mend: str) -> NotAHeader:
    return NotAHeader(f"there is no column {what} among {some_of([c for c in header if c.strip()], 40)}. {mend}")


def pick_fixation_columns(header: Sequence[str], given: Mapping[str, str]) -> dict[str, int]:
    """Each role's column: the one `given` for it, or one with a known name."""
    roles = {}
    for role, name in given.items():
        if (position := find_column(header, [name])) is None:
            raise _missing(repr(name), header, f"Check data.columns.{role}.")
        roles[role] = position
    known = (layout for layout in _LAYOUTS if find_column(header, (_ANY_TABLE | layout)["x"]) is not None)
    layout = next(known, {})
    for role in (role for role in ROLES if role not in given):
        position = find_column(header, layout.get(role, ()) + _ANY_TABLE[role])
        if position is not None and position not in roles.values():
            roles[role] = position
    for role in ("x", "y", "image"):
        if role not in roles:
            raise _missing(f"for the {role}", header, f"Name it with data.columns.{role}=NAME.")
    return roles


def pick_group_columns(header: Sequence[str]) -> dict[str, int]:
    """The columns of a table of observers and their groups."""
    observer, group = find_column(header, _ANY_TABLE["observer"]), find_column(header, ["group"])
    if observer is None or group is None:
        raise _missing("'observer' or 'group'", header, "Give the table those two headings.")
    return {"observer": observer, "group": group}
