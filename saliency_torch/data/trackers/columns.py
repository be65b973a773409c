"""Which column of a table holds what."""

from collections.abc import Mapping, Sequence

from saliency_torch.data.tables import find_column, no_column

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
    {"x": ("location x", "location"), "y": ("location y", "location"), "event": ("name",)},  # pymovements' events
    {},
    {  # Raw samples
        **_TOBII,
        "x": ("gaze point x", "gaze x", "average gaze x", "pixel x"),
        "y": ("gaze point y", "gaze y", "average gaze y", "pixel y"),
    },
)

ROLES = tuple(_ANY_TABLE)

ID_NAMES = {role: _ANY_TABLE[role] for role in ("observer", "image", "trial")}
"""The headings by which side tables are joined."""


def pick_fixation_columns(header: Sequence[str], given: Mapping[str, str]) -> dict[str, int]:
    """Each role's column: the one `given` for it, or one with a known name."""
    roles = {}
    for role, name in given.items():
        if (position := find_column(header, [name])) is None:
            raise no_column(repr(name), header, f"Check data.columns.{role}.")
        roles[role] = position
    known = (layout for layout in _LAYOUTS if find_column(header, (_ANY_TABLE | layout)["x"]) is not None)
    layout = next(known, {})
    for role in (role for role in ROLES if role not in given):
        position = find_column(header, layout.get(role, ()) + _ANY_TABLE[role])
        if position is not None and (role == "y" or position not in roles.values()):
            roles[role] = position
    for role in ("x", "y", "image"):
        if role not in roles:
            raise no_column(f"for the {role}", header, f"Name it with data.columns.{role}=NAME.")
    return roles
