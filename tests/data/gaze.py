"""Made-up gaze with known fixations, for the tests of readers."""

import numpy as np
import pandas as pd

IMAGES = ("café.png", "007.jpg")
"""Those of the fixture `images`, which are 80×60."""


def scanpaths(observers=("p1", "p2"), length=6, seed=0):
    """Each observer's fixations on both images. Times are multiples of 20 ms, with 40 ms between fixations."""
    generator = np.random.default_rng(seed)
    trials = []
    for observer in observers:
        for trial, image in enumerate(IMAGES, 1):
            durations = 20.0 * generator.integers(6, 16, length)
            rows = {
                "observer": observer,
                "image": image,
                "trial": trial,
                "order": np.arange(length) + 1,
                # Consecutive fixations lie in opposite halves, so that no detector merges them.
                "x": generator.integers(4, 32, length) + 42.0 * (np.arange(length) % 2),
                "y": generator.integers(4, 56, length).astype(float),
                "onset": np.cumsum(durations + 40) - durations - 40,
                "duration": durations,
            }
            trials.append(pd.DataFrame(rows))
    return pd.concat(trials, ignore_index=True)


def samples_of(fixations):
    """A row every 20 ms, with the `event`, the `gaze_x` and `gaze_y`, and the `time` on a clock that runs on.

    A saccade's samples have no `x`, `y` or `order`.
    """
    rows = []
    for fixation in fixations.to_dict("records"):
        start = 10_000 * fixation["trial"] + fixation["onset"]
        for step in range(int(fixation["duration"] / 20)):
            wobble = 0.1 * (-1) ** step
            gaze = {"gaze_x": fixation["x"] + wobble, "gaze_y": fixation["y"], "time": start + 20 * step}
            rows.append(fixation | gaze | {"event": "Fixation"})
        for step in range(2):
            gaze = {"gaze_x": 40.0, "gaze_y": 58.0 * step, "time": start + fixation["duration"] + 20 * step}
            rows.append(fixation | gaze | {"event": "Saccade", "duration": 40, "x": None, "y": None, "order": None})
    return pd.DataFrame(rows).astype({"x": float, "y": float, "order": float})


def assert_reads_as(dataset, expected, columns=("order", "x", "y", "onset", "duration"), tolerance=1e-6):
    """Check that a data set holds just the `expected` fixations."""
    ids = ["observer", "image"]
    table = dataset.table().sort_values(ids, kind="stable")
    expected = expected.sort_values(ids, kind="stable")
    assert table[ids].to_numpy().tolist() == expected[ids].to_numpy().tolist()
    np.testing.assert_allclose(table[list(columns)].astype(float), expected[list(columns)], atol=tolerance)
