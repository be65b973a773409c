"""The findings and figures on personal models."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.report import charts, svg
from saliency_torch.report.intervals import interval_chart
from saliency_torch.report.page import Report, Table, say_p
from saliency_torch.report.pictures import PALETTE

_TERMS_SHOWN = 6
_PROFILE_WIDTH = 220


class Recognition(NamedTuple):
    """How often an observer is picked out of a line-up of this many, by the number of new images."""

    rates: pd.Series
    line_up: int


def _findings(
    gain: pd.DataFrame, tests: pd.DataFrame, reliability: pd.DataFrame, recognition: Recognition
) -> list[str]:
    mean, p = gain.mean(), tests[tests.metric == "ig"].set_index("comparison").p_corrected
    findings = [
        f"Knowing the current fixation, a generic model gains {mean.generic:.2f} bits a fixation over the centre bias. "
        f"Saccade geometry alone, without the image, gains {mean.geometry_only:.2f}."
    ]
    for name, words in (
        ("personal_10", "10 images"),
        ("personal_50", "50 images"),
        ("personal_all", "all training images"),
    ):
        change = gain[name] - gain.generic
        findings.append(
            f"Calibrating on {words} changes that by {change.mean():+.3f} bits, and helps {(change > 0).sum()} of "
            f"{len(change)} observers ({say_p(p[f'{name} vs generic'])})."
        )
    findings.append(f"Another observer's 10 images change it by {mean.swapped_10 - mean.generic:+.3f} bits.")
    rates, line_up = recognition
    count = int(rates.index[rates.index <= 10][-1])
    findings.append(
        f"From their gaze on {count} new image{'s' * (count > 1)}, an observer is picked out of {line_up} in "
        f"{rates[count]:.0%} of cases; chance is {1 / line_up:.0%}."
    )
    if reliability.reliability.notna().any():
        top = ", ".join(f"{row.term} ({row.reliability:.2f})" for row in reliability.head(3).itertuples())
        findings.append(
            f"The weights' median split-half reliability is {reliability.reliability.median():.2f}. "
            f"The most reliable: {top}."
        )
    return findings


def _profile(rows: pd.DataFrame, term: str) -> svg.Panel:
    """Each observer's weight less the generic one, with its 95% credible interval."""
    differences = (rows.weight - rows.generic).to_numpy()
    margins = 1.96 * rows.sd.to_numpy()
    estimates = np.stack([differences, differences - margins, differences + margins], 1)
    axis = svg.Axis.covering(np.append(estimates, 0), _PROFILE_WIDTH)
    panel = svg.Panel(_PROFILE_WIDTH, svg.LINE_HEIGHT * len(rows), term)
    panel.draw_axis(axis, "Weight less the generic one")
    panel.name_rows(rows.observer, "Observer")
    panel.add("line", x1=axis.position(0), x2=axis.position(0), y1=0, y2=panel.height, stroke="#999999")
    for row, estimate in enumerate(estimates):
        y = svg.LINE_HEIGHT * (row + 0.5)
        mode, low, high = map(axis.position, estimate)
        panel.add("line", x1=low, x2=high, y1=y, y2=y, stroke=PALETTE[0], stroke_width=1.5)
        panel.add("circle", cx=mode, cy=y, r=2.5, fill=PALETTE[0])
    return panel


def describe_personal(
    report: Report,
    means: Mapping[str, pd.DataFrame],
    tests: pd.DataFrame,
    profiles: pd.DataFrame,
    reliability: pd.DataFrame,
    recognition: Recognition,
    all_images: int,
) -> None:
    """Fill `report`. `means` holds, for `ig` and `nss`, a table by observer and model."""
    gain = means["ig"]
    reliability = reliability.sort_values("reliability", ascending=False)
    report.findings = _findings(gain, tests, reliability, recognition)
    change = gain.drop(columns=["geometry_only", "generic"]).sub(gain.generic, axis=0)
    sizes = {
        name: min(int(name[9:].replace("all", str(all_images))), all_images) for name in change if name != "swapped_10"
    }
    curve = change[list(sizes)].mean().rename(sizes)
    label = "Gain over generic (bits a fixation)"
    panels = [
        charts.curves(
            {"mean": curve}, "Calibration images", label, xscale="log", xticks=curve.index, xticklabels=curve.index
        ),
    ]
    report.figures.append(charts.chart("What calibration gains", "The mean on test images.", panels, (4.4, 3)))
    caption = "On test images. Dots are observers, with their mean and its 95% interval."
    report.figures.append(interval_chart("Each observer's gain", caption, {label: change}, dots=True))
    by_term = [_profile(profiles[profiles.term == term], term) for term in reliability.term[:_TERMS_SHOWN]]
    caption = (
        "The most reliable weights, from all training images, with 95% credible intervals. profiles.csv has them all."
    )
    report.figures.append(svg.figure("Each observer's profile", caption, by_term, columns=3))
    lines = {
        "recognised": 100 * recognition.rates,
        "chance": pd.Series(100 / recognition.line_up, recognition.rates.index),
    }
    panel = charts.curves(lines, "New images", "Observers recognised (%)", ylim=(0, 102))
    report.figures.append(
        charts.chart(
            "Recognising an observer", "By whose personal model makes the gaze likeliest.", [panel], (4.6, 2.8)
        )
    )
    summary = pd.DataFrame({metric: table.mean() for metric, table in means.items()}).reset_index(names="model")
    report.tables.append(
        Table("Scores", "The mean over observers, for the next fixation given the current one.", summary)
    )
    caption = "Each weight's agreement over observers between two halves of the training images (Spearman–Brown)."
    report.tables.append(Table("Split-half reliability", caption, reliability))
    report.add_tests(tests, "Paired over observers.")
