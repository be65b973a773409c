"""The one form into which every format is read, and from which one pipeline makes fixations."""

import enum
from dataclasses import dataclass, field

import pandas as pd

from saliency_torch.data.screen import Screen

TEXT_ROLES = ("observer", "image", "trial", "recording", "eye", "event", "event_index")

TIME_ROLES = ("onset", "end", "duration", "appeared")

GEOMETRY_ROLES = (
    "screen_width",
    "screen_height",
    "image_left",
    "image_top",
    "image_center_x",
    "image_center_y",
    "image_width",
    "image_height",
)

NUMBER_ROLES = ("x", "y", "order", *TIME_ROLES, *GEOMETRY_ROLES)

FLAG_ROLES = ("gap", "scored", "follows")

ROLES = (*TEXT_ROLES, *NUMBER_ROLES, *FLAG_ROLES)


class Rows(enum.Enum):
    """What a row of a recording is."""

    FIXATIONS = enum.auto()
    """A fixation; or, with an `event` column, an event of any kind."""

    FIXATION_SAMPLES = enum.auto()
    """A gaze sample that repeats the position of the tracker's fixation. A fixation's last sample gives its values."""

    LABELLED_SAMPLES = enum.auto()
    """A gaze sample at its own position, with the tracker's `event`. A fixation lies at the mean of its samples."""

    RAW_SAMPLES = enum.auto()
    """A gaze sample. Fixations are still to be detected."""

    POINTS = enum.auto()
    """A fixated place, in no order. No saccade joins two, and none is on a starting cross."""

    UNKNOWN = enum.auto()
    """Fixations or samples: the values must tell."""


@dataclass(frozen=True)
class Recording:
    """What one file holds.

    Only `x` and `y` are needed. Text is empty, and a number NaN, where the file says nothing. Columns of `rows`
    that are no role are ignored.

    | Role | Meaning |
    |---|---|
    | `observer` | By default the file's name |
    | `image` | Its name. Empty between images |
    | `trial` | The lab's id of the showing |
    | `recording` | Tells showings apart, but is not their id: a session, a run or a block |
    | `x`, `y` | As `axes` says. NaN where the gaze was lost |
    | `order` | The tracker's count of fixations, from any number |
    | `onset`, `end`, `duration` | In ms. For samples, `onset` is the sample's time and `duration` the fixation's |
    | `appeared` | When the image appeared, on the clock of `onset`; 0 if that clock starts with the image |
    | `eye` | `left` or `right`, or their first letters, in any letter case |
    | `event` | `fix...` is a fixation, and `sacc...` a saccade. `unclassified` is lost gaze only if it lasts |
    | | Any other word, such as `blink`, is lost gaze. A row with none is passed over |
    | `event_index` | The same on every sample of one fixation. Without `event`, empty outside fixations |
    | `gap` | True if gaze was lost just before this row |
    | `screen_width`, `screen_height` | In pixels. Alone, they place only an image of the same size |
    | `image_left`, `image_top` | The image's corner, in pixels from the screen's top-left corner |
    | `image_center_x`, `image_center_y` | Its centre, in place of the corner |
    | `image_width`, `image_height` | Its size as shown, in the screen's pixels |

    Attributes:
        rows: a column for each role that the file has, indexed by the row's or line's number in the file. Numbers
            may repeat, as when one cell holds many samples.
        kind: what a row is.
        own: the user's own columns, as text or typed. Each number in the index of `rows` is in its index once.
        axes: the `units`, `origin` and `y_up` of `x` and `y`, where the format fixes them. The user's settings win.
        on_image: whether `x` and `y` are measured on the image as it was shown, and not on the screen.
        on_screen: whether they are otherwise known to be the screen's. A lab's own table is taken as the image's.
        pixels_per_degree: on the screen, if the file states it. The user's wins.
        is_tidy: whether it is as `Dataset.table` gives it, so that its trials, order and onsets are kept as they are.
    """

    rows: pd.DataFrame
    kind: Rows = Rows.FIXATIONS
    own: pd.DataFrame | None = None
    axes: Screen = field(default_factory=Screen)
    on_image: bool = False
    on_screen: bool = False
    pixels_per_degree: float | None = None
    is_tidy: bool = False
