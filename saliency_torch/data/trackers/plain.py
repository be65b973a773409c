"""A lab's own table, of fixations or of gaze samples. Every other table falls back on these headings."""

from saliency_torch.data.trackers.format import Layout, TableFormat
from saliency_torch.data.trackers.recording import Rows


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


def _with_units(text: str) -> tuple[str, ...]:
    """The names, and then each with a unit such as in `onset_s`. `find_column` passes over `_ms` and `[s]` itself."""
    names = _names(text)
    return (*names, *(f"{name} {unit}" for name in names for unit in ("s", "sec", "msec") if len(name) > 1))


def _coordinate(axis: str) -> tuple[str, ...]:
    """The headings of a fixation's x or y."""
    names = """#, fix #, fixation #, # position, pos #, position #, # pos, # fix, # coordinate, # coord, loc #, # loc,
        # location, fix pos #, fix # pos, fixation position #, fixation location #, # avg, avg #, # mean,
        mean #, a#p, gav#"""
    return _names(names.replace("#", axis))


HEADINGS: Layout = {
    "observer": _names(
        """observer, participant, participant name, subject, observer id, participant id, subject id, subj,
        recording session label, respondent name, respondent, respondent id, subject number, subject nr, subject no,
        subject name, subject code, participant number, participant nr, participant no, participant code, subj id,
        observer name, observer number, worker id, ppt, ppt id, subject num, subject index, subj nr, subj num, sub id,
        participant num"""
    ),
    "image": _names(
        """image, stimulus, image name, stimulus name, image file, img, picture, filename, image id, stimulus id,
        stimulus label, stim file, media name"""
    ),
    "x": _coordinate("x"),
    "y": _coordinate("y"),
    "order": _names(
        """fixation number, fixation index, fix index, fix number, fixation order, fixation no, fixation nr, fix no,
        fix nr, fix num, fixation num, order, fix idx, fixation idx, count in trial, nth"""
    ),
    "onset": _with_units(
        """onset, start, start time, fixation start, fix start, fixation onset, time, timestamp, t, fix onset,
        fixation start time, fix start time, t start, stime, sttime"""
    ),
    "end": _with_units("fixation end, fix end, end time, end, offset, fixation end time, t end, etime, entime"),
    "duration": _with_units("fixation duration, fix duration, fix dur, duration, dur, fix d, fixation dur"),
    "trial": _names("trial, trial index, trial id, trial number, trial no, trial nr"),
    "eye": _names("eye, eye used"),
    "event": _names("event type"),
}

FIXATIONS = TableFormat(
    name="a plain table",
    signatures=list(zip(HEADINGS["x"], HEADINGS["y"], strict=True)),
    columns={},
    kind=Rows.UNKNOWN,
)

GAZE = TableFormat(
    name="a plain table",
    signatures=[["gaze x"], ["average gaze x"], ["pixel x"]],
    columns={"x": ("gaze x", "average gaze x", "pixel x"), "y": ("gaze y", "average gaze y", "pixel y")},
    kind=Rows.UNKNOWN,
)
