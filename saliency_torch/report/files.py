"""A report's figures and main tables as files for a paper."""

import importlib.metadata
import io
import re
import unicodedata
from collections.abc import Iterable

import resvg_py
from PIL import Image, ImageDraw, ImageFont

from saliency_torch.report.encoding import with_resolution
from saliency_torch.report.latex import to_latex
from saliency_torch.report.page import Figure, Report
from saliency_torch.report.pictures import encode
from saliency_torch.report.sheets import CAPTION_SIZE, CSS_DPI, DPI, Drawing, Layout, lay_out
from saliency_torch.runtime.threads import in_threads

_FONT = "DejaVu Sans"

_OTHER_SCRIPTS = re.compile("[\u0530-\u1dff\u2c00-\U0010ffff]")
"""Beyond Latin, Greek, Cyrillic and the signs of mathematics. Only for these are the system's fonts searched."""

_LONGEST_NAME = 60


def file_names(titles: Iterable[str]) -> list[str]:
    """A name for each title that is safe on every file system, and that no other one has.

    >>> file_names(["Best images for Itti–Koch", "Âge / task", "âge, task", "年齢"])
    ['best-images-for-itti-koch', 'age-task', 'age-task-2', 'untitled']
    """
    names: list[str] = []
    for title in titles:
        letters = [letter for letter in unicodedata.normalize("NFKD", title) if not unicodedata.combining(letter)]
        words = re.findall("[a-z0-9_]+", "".join(letters).lower())
        stem = "-".join(words)[:_LONGEST_NAME].rstrip("-") or "untitled"
        name = stem
        number = 1
        while name in names:
            number += 1
            name = f"{stem}-{number}"
        names.append(name)
    return names


def _font_file() -> str:
    """The font comes with matplotlib, and so is the same on every machine."""
    return str(
        importlib.metadata.distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    )


def render(drawing: Drawing) -> bytes:
    """A drawing as a PNG file at `DPI`."""
    svg = drawing.svg.decode()
    png = resvg_py.svg_to_bytes(
        svg_string=svg,
        width=round(drawing.width * DPI / CSS_DPI),
        dpi=CSS_DPI,
        background="white",
        image_rendering="optimize_speed",  # Pictures in charts are cells, or already fine. Smoothing them is slow.
        font_files=[_font_file()],
        font_family=_FONT,
        sans_serif_family=_FONT,
        skip_system_fonts=not _OTHER_SCRIPTS.search(svg),
    )
    return with_resolution(png, DPI)


def _paste(layout: Layout) -> bytes:
    """A gallery as a PNG file. resvg takes several times as long to compress photographs, and holds Python's lock."""
    sheet = Image.new("RGB", (layout.width, layout.height), "white")
    for picture, corner in layout.pictures:
        sheet.paste(Image.open(io.BytesIO(picture.jpeg)), corner)
    font = ImageFont.truetype(_font_file(), CAPTION_SIZE)
    for line, start in layout.lines:
        ImageDraw.Draw(sheet).text(start, line, "black", font, anchor="ls")
    return encode(sheet, "PNG", compress_level=1, dpi=(DPI, DPI))


def to_png(figure: Figure) -> bytes:
    """A figure at `DPI`. The file says so, and so has the figure's size on paper."""
    captions = "".join(picture.caption for picture in figure.pictures)
    if figure.panels or _OTHER_SCRIPTS.search(captions):
        return render(figure.drawing)
    return _paste(lay_out(figure.pictures, figure.columns))


def paper_files(report: Report) -> dict[str, bytes]:
    """The content of `figures/` and `tables/`, by each file's path."""
    contents = {}
    figures = [figure for figure in report.figures if figure.panels or figure.pictures]
    names = file_names(figure.title for figure in figures)
    for name, figure, png in zip(names, figures, in_threads(to_png, figures), strict=True):
        contents[f"figures/{name}.svg"] = figure.drawing.svg
        contents[f"figures/{name}.png"] = png

    tables = [table for table in report.tables if table.latex]
    for name, table in zip(file_names(table.latex for table in tables), tables, strict=True):
        contents[f"tables/{name}.tex"] = to_latex(table, name).encode()
    return contents
