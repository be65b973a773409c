import base64
import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.cluster import hierarchy

from saliency_torch.report import svg
from saliency_torch.report.heatmaps import ColourScale, heatmap
from saliency_torch.studies.observers.figures import dendrogram
from saliency_torch.studies.personalize.report import _profile


def content(uri):
    return base64.b64decode(uri.partition(",")[2])


def reading_of(panel):
    """The function from x to a value, by the ticks along the bottom."""
    ticks = [text for text in panel.element.iter("text") if float(text.get("y")) == panel.height + 1.5 * svg.FONT_SIZE]
    values = [float(tick.text.replace("−", "-")) for tick in ticks]
    return np.polynomial.Polynomial.fit([float(tick.get("x")) for tick in ticks], values, 1)


@pytest.mark.parametrize("signed", [False, True])
def test_a_heatmaps_cells_have_the_colours_of_their_values_on_its_bar(signed):
    table = pd.DataFrame([[8.0, 0 if signed else 2], [-8 if signed else 0, np.nan]])
    panel = heatmap(table, "", ColourScale("weight", 8, signed))
    cells, bar = (np.array(Image.open(io.BytesIO(content(image.get("href"))))) for image in panel.element.iter("image"))
    cells = cells[[0, -1]][:, [0, -1]]
    labels = {text.text: float(text.get("y")) for text in panel.element.iterfind("text[@text-anchor='start']")}
    for value, colour in zip(table.to_numpy().ravel()[:3], cells.reshape(4, 3), strict=False):
        share = (labels[f"{value:g}".replace("-", "−")] - svg.FONT_SIZE / 3) / panel.height
        np.testing.assert_allclose(colour, bar[round(share * (len(bar) - 1)), 0].astype(int), atol=8)
    assert len(np.unique(cells.reshape(4, 3), axis=0)) == 4


def test_a_heatmaps_row_title_keeps_clear_of_the_row_names():
    panel = heatmap(pd.DataFrame([[1.0], [2]], index=[1, 20]), "", ColourScale("weight", 2, False), y="Ring")
    x = {text.text: float(text.get("x")) for text in panel.element.iter("text")}
    assert x["Ring"] + 0.75 * svg.FONT_SIZE < x["20"] - svg.text_width("20")
    assert -panel.left < x["Ring"] - svg.FONT_SIZE


def test_a_dendrogram_is_scipys():
    linkage, names = hierarchy.linkage(np.random.default_rng(0).normal(size=(7, 3)), "average"), list("abcdefg")
    panel = dendrogram(linkage, names, "")
    expected = hierarchy.dendrogram(linkage, labels=names, no_plot=True)
    assert [text.text for text in panel.element.iter("text") if text.text in names] == expected["ivl"]
    links = [path.get("d").split() for path in panel.element.iter("path")][1:]
    read = reading_of(panel)
    drawn = [[read(float(x)) for x in (start[1:].split(",")[0], top[1:], end[1:])] for start, top, _, end in links]
    heights = [[first, top, second] for first, top, _, second in expected["dcoord"]]
    np.testing.assert_allclose(drawn, sorted(heights, key=lambda link: link[1]), atol=0.01)


def test_a_profile_shows_differences_and_their_intervals_under_any_names():
    rows = pd.DataFrame({"observer": ["<b>", "a&b"], "weight": [1.0, 3], "generic": [2.0, 1], "sd": [0.1, 0.5]})
    panel = _profile(rows, "</svg>")
    read = reading_of(panel)
    bars = [line for line in panel.element.iter("line") if line.get("y1") == line.get("y2")]
    ends = [[read(float(bar.get(end))) for end in ("x1", "x2")] for bar in bars]
    np.testing.assert_allclose(ends, [[-1.196, -0.804], [1.02, 2.98]], atol=0.01)
    page = ElementTree.fromstring(svg.figure("", "", [panel], columns=3).drawing.svg)
    assert {"<b>", "a&b", "</svg>"} <= {element.text for element in page.iter()}
