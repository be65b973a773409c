"""Users' text stays text."""

import base64
import csv
import io
from xml.etree import ElementTree

import pandas as pd
import pytest

from saliency_torch.report import charts, spreadsheets
from saliency_torch.report.intervals import interval_chart
from saliency_torch.report.page import Report, Table
from saliency_torch.report.spreadsheets import read_scores, to_csv

NAMES = ["=1+1", "-2", "@a", "+b", " =c", "'d", "007", "NA", "<script>alert(1)</script>", "$\\x$ & 猫"]


def test_csv_holds_no_formula_and_reads_back(tmp_path):
    table = pd.DataFrame(
        {"model": "m", "observer": NAMES, "image": NAMES, "metric": "nss", "value": -1.5, "fixations": 2}
    )
    (tmp_path / "scores.csv").write_bytes(content := to_csv(table))
    rows = list(csv.DictReader(io.StringIO(content.decode())))
    assert not any(row["observer"].lstrip()[0] in "=+-@" for row in rows)
    assert {row["value"] for row in rows} == {"-1.5"}
    pd.testing.assert_frame_equal(read_scores(tmp_path / "scores.csv"), table)


def test_csv_equals_pandas_own_for_harmless_values(monkeypatch):
    monkeypatch.setattr(spreadsheets, "_ROWS_AT_ONCE", 3)
    table = pd.DataFrame({
        "text": ["a,b", 'say "hi"', None, "two\nlines"],
        "float": [1 / 3, float("nan"), float("-inf"), 1e-20],
        "single": pd.Series([0.1, 2, 3e9, 0.1], dtype="float32"),
        "whole": pd.array([1, None, 10**12, 1], "Int64"),
        "flag": [True, False, True, True],
        "mixed": [1, True, "1", None],
    })  # fmt: skip
    for rows in (table, table[:0]):
        assert to_csv(rows).decode() == rows.to_csv(index=False, float_format="%.7g", lineterminator="\n")


def line_chart(title, caption, tables):
    [table] = tables.values()
    return charts.chart(title, caption, [charts.curves(dict(table.items()), "x", "y")], (6, 3))


@pytest.mark.parametrize("draw", [line_chart, interval_chart])
def test_pages_and_charts_escape_names(draw):
    table = pd.DataFrame([[1.0] * len(NAMES), [2.0] * len(NAMES)], columns=NAMES)
    figure = draw(NAMES[8], NAMES[8], {"x": table})
    svg = ElementTree.fromstring(base64.b64decode(figure.chart.partition(",")[2]))
    assert set(NAMES) <= {element.text for element in svg.iter()}
    page = Report(NAMES[8], NAMES, NAMES, [figure], [Table("", "", table)]).html({NAMES[8]: NAMES[8]})
    assert "<script" not in page
    assert "http" not in page.replace(figure.chart, "")
