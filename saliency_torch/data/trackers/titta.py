"""Titta's `allfixations.txt`: the fixations that I2MC found, timed from the start of each trial."""

from saliency_torch.data.trackers import plain
from saliency_torch.data.trackers.format import TableFormat

FIXATIONS = TableFormat(
    name="Titta's fixations",
    signatures=[["xpos", "ypos", "startT"]],
    # `start` and `end` count samples, and `trial` names the image.
    columns={"onset": ("startT",), "end": ("endT",), "image": (*plain.HEADINGS["image"], "trial")},
)
