from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from saliency_torch.report.intervals import interval_chart


def drawn(table, dots=False):
    figure = interval_chart("", "", {"score": table}, dots)
    return ElementTree.fromstring(figure.drawing.svg)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (0.8, 1e-3), (-500, 300)])
def test_the_marks_read_against_the_ticks_give_the_means_and_intervals(offset, scale):
    table = pd.DataFrame(offset + scale * np.random.default_rng(0).normal(size=(9, 3)), columns=list("abc"))
    svg = drawn(table)
    ticks = [text for text in svg.iterfind(".//{*}text") if text.text not in ("a", "b", "c", "score")]
    read = np.polynomial.Polynomial.fit(
        [float(tick.get("x")) for tick in ticks], [float(tick.text.replace("−", "-")) for tick in ticks], 1
    )
    means = [read(float(circle.get("cx"))) for circle in svg.iterfind(".//{*}circle")]
    bars = [line for line in svg.iterfind(".//{*}line") if line.get("y1") == line.get("y2")]
    ends = [[read(float(bar.get(end))) for bar in bars] for end in ("x1", "x2")]
    np.testing.assert_allclose(means, table.mean(), atol=scale / 100)
    np.testing.assert_allclose(ends, scipy.stats.ttest_1samp(table, 0).confidence_interval(), atol=scale / 100)


@pytest.mark.parametrize(("values", "circles"), [([np.nan, np.nan], 0), ([0.5, np.nan], 2), ([0.0, 0.0], 3)])
def test_missing_and_equal_values_are_drawn_without_nan(values, circles):
    svg = drawn(pd.DataFrame({"a": values}), dots=True)
    assert len(svg.findall(".//{*}circle")) == circles
    assert b"nan" not in ElementTree.tostring(svg)
