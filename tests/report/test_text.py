"""Users' text stays text."""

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
        "single": pd.Series([0.1, 2.5, 1 / 3, 0.1], dtype="float32"),
        "whole": pd.array([1, None, 10**12, 1], "Int64"),
        "mixed": [1, True, "1", None],
    })  # fmt: skip
    for rows in (table, table[:0]):
        assert to_csv(rows).decode() == rows.to_csv(index=False, lineterminator="\n")


def test_csv_keeps_every_digit_and_guards_only_text():
    table = pd.DataFrame({
        "=SUM(A1)": [1700000000123.456, 200.0, None],
        "id": pd.array([2**60 + 1, -1, None], "Int64"),
        "level": pd.Categorical([-1, 1, None]),
        "boxed": pd.Series([-0.5, 2, None], dtype=object),
        "flag": [True, False, None],
        "word": ["-a", "b", None],
    })  # fmt: skip
    assert to_csv(table).decode().splitlines() == [
        "'=SUM(A1),id,level,boxed,flag,word",
        "1700000000123.456,1152921504606846977,-1,-0.5,TRUE,'-a",
        "200,-1,1,2,FALSE,b",
        ",,,,,",
    ]


@pytest.mark.parametrize(
    "trials",
    [
        pd.array([1, -2, None], "Int64"),
        pd.array([1, 2**60 + 1, None], "Int64"),
        pd.array([1.5, 2, None], "Float64"),
        [1, 2, 3],
        ["007", "8", None],
        ["NA", "=b", None],
        ["1.0", "2.0", "nan"],
    ],
)
def test_scores_read_back_with_their_trials(tmp_path, trials):
    table = pd.DataFrame({"model": "m", "observer": "01", "image": "1", "metric": "nss", "trial": trials})
    table["value"] = [0.1 + 0.2, 1 / 3, 2]
    (tmp_path / "scores.csv").write_bytes(to_csv(table))
    pd.testing.assert_frame_equal(read_scores(tmp_path / "scores.csv"), table, check_exact=True)


def line_chart(title, caption, tables):
    [table] = tables.values()
    return charts.chart(title, caption, [charts.curves(dict(table.items()), "x", "y")], (6, 3))


@pytest.mark.parametrize("draw", [line_chart, interval_chart])
def test_pages_and_charts_escape_names(draw):
    table = pd.DataFrame([[1.0] * len(NAMES), [2.0] * len(NAMES)], columns=NAMES)
    figure = draw(NAMES[8], NAMES[8], {"x": table})
    svg = ElementTree.fromstring(figure.drawing.svg)
    assert set(NAMES) <= {element.text for element in svg.iter()}
    page = Report(NAMES[8], NAMES, NAMES, [figure], [Table("", "", table)]).html({NAMES[8]: NAMES[8]})
    assert "<script" not in page
    assert "http" not in page.replace(figure.drawing.source, "")
