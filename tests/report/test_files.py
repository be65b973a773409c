"""Figures and tables as files."""

import io
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from saliency_torch.data import load_files
from saliency_torch.report import charts, svg
from saliency_torch.report.files import paper_files, render, to_png
from saliency_torch.report.latex import escape, to_latex
from saliency_torch.report.page import Report, Table, gallery
from saliency_torch.studies.results import Results

AWKWARD = ["a_b & 50% #1 $x$ {y}", r"\input{secret} ~^", "[first]", "*second", "x < y -- “z” | `q`", "ρ ≥ −1 ± 2°, é"]


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), float)


def panel(colour, text=""):
    square = svg.Panel(96, 96, text)
    square.add("rect", width=96, height=96, fill=colour)
    return square


def photos(*captions):
    return [(caption, Image.linear_gradient("L").convert("RGB").resize((480, 120))) for caption in captions]


@pytest.fixture
def results():
    report = Report("Test")
    line = charts.curves({"a": pd.Series([1, 2])}, "x", "y")
    report.figures = [
        svg.figure("../Scores", "", [panel("red")], 1),
        charts.chart("scores", "", [line, line], (2, 1.5), 2),
        gallery("Best images", "", photos("a < b", "c\x00")),
        gallery("Empty", "", []),
    ]
    report.tables = [Table("Main", "", pd.DataFrame({"A": [1]}), latex="main"), Table("Other", "", pd.DataFrame())]
    return Results(lambda: report)


def test_every_figure_is_an_svg_and_a_png_of_that_size_at_300_dpi(results):
    files = paper_files(results.report)
    stems = ["figures/scores", "figures/scores-2", "figures/best-images"]
    assert set(files) == {f"{stem}.{kind}" for stem in stems for kind in ("svg", "png")} | {"tables/main.tex"}
    for stem in stems:
        root = ElementTree.fromstring(files[f"{stem}.svg"])
        inches = np.array([float(root.get("width")), float(root.get("height"))]) / 96
        picture = Image.open(io.BytesIO(files[f"{stem}.png"]))
        assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.01)
        assert picture.size == pytest.approx(300 * inches, abs=1.5)


def test_panels_keep_their_places_and_their_size_on_paper():
    image = pixels(to_png(svg.figure("", "", [panel("red"), panel("lime"), panel("blue")], 2)))
    centres = []
    for colour in 255 * np.eye(3):
        rows, columns = (image == colour).all(-1).nonzero()
        assert len(rows) == pytest.approx(300**2, rel=0.02)
        centres.append((rows.mean() > len(image) / 2, columns.mean() > image.shape[1] / 2))
    assert centres == [(False, False), (False, True), (True, False)]


def test_text_is_drawn_without_the_system_s_fonts():
    def blank(axes):
        axes.axis("off")

    def written(axes):
        axes.axis("off")
        axes.text(0.2, 0.5, "Größe ρ −1")

    assert pixels(to_png(charts.chart("", "", [blank], (2, 1)))).min() == 255
    assert pixels(to_png(charts.chart("", "", [written], (2, 1)))).min() == 0
    assert pixels(to_png(svg.figure("", "", [panel("white", "Größe")], 1))).min() == 0


def test_a_gallery_s_png_shows_what_its_svg_does():
    figure = gallery("", "", photos("A caption that is too long for a single line of its picture", "b", "c"), columns=2)
    pasted = pixels(to_png(figure))
    rendered = pixels(render(figure.drawing))
    rows = min(len(pasted), len(rendered))
    assert np.abs(pasted[:rows] - rendered[:rows]).mean() < 3
    assert (pasted[170:205, :400] == 0).any()


def test_a_repeat_changes_nothing_and_the_figures_are_not_taken_for_stimuli(results, tmp_path):
    (tmp_path / "figures").mkdir()
    Image.new("RGB", (64, 48)).save(tmp_path / "figures/mine.png")
    results.save(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file()}
    results.save(tmp_path)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file()}
    assert [stimulus.name for stimulus in load_files(tmp_path).stimuli] == ["figures/mine.png"]


@pytest.mark.parametrize("name", ["figures/scores.png", "tables/main.tex", "figures"])
def test_a_user_s_file_in_the_way_stops_all_writing(results, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(FileExistsError, match=name):
        results.save(tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def test_latex_escapes_a_user_s_text():
    assert escape(AWKWARD[0]) == r"a\_b \& 50\% \#1 \$x\$ \{y\}"
    assert escape(AWKWARD[1]) == r"\textbackslash{}input\{secret\} \textasciitilde{}\textasciicircum{}"
    assert escape("[a]--λ\nb") == r"{[}a{]}-{}-$\lambda$ b"


def test_a_long_table_is_continued_and_loses_no_row():
    rows = pd.DataFrame({"Name": [f"row{number}" for number in range(90)], "Value": -0.5})
    latex = to_latex(Table("Long", "", rows), "long")
    assert latex.count(r"\begin{tabular}{lr}") == 3
    assert latex.count(r"& $-$0.500 \\") == 90
    assert latex.count(r"\label") == 1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_latex_compiles(tmp_path, packages):
    rows = pd.DataFrame({"50% [of] it": AWKWARD, "A long heading_here": 0.5})
    table = Table(AWKWARD[0], AWKWARD[1], rows, groups=AWKWARD[:2] * 3, footnotes=AWKWARD)
    document = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}" + "\n"
    (tmp_path / "paper.tex").write_text(document + to_latex(table, "a_b") + r"\end{document}", "utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)
