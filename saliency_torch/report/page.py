"""The report: one self-contained page."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from PIL import Image

from saliency_torch.data.dataset import Dataset
from saliency_torch.report.pictures import encode


class Figure(NamedTuple):
    """A chart, or a gallery of captioned pictures, as data URIs."""

    title: str
    caption: str
    chart: str = ""
    least_width: int = 0
    pictures: Sequence[tuple[str, str]] = ()


class Table(NamedTuple):
    """A captioned table."""

    title: str
    caption: str
    rows: pd.DataFrame


def data_uri(kind: str, content: bytes) -> str:
    """An image that a page can hold."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def gallery(title: str, caption: str, pictures: Sequence[tuple[str, Image.Image]], least_width: int = 224) -> Figure:
    """Pictures with their captions, each at least `least_width` pixels wide where the page has room."""
    encoded = [
        (text, data_uri("jpeg", encode(picture, "JPEG", quality=85, subsampling=0))) for text, picture in pictures
    ]
    return Figure(title, caption, least_width=least_width, pictures=encoded)


def say_p(p: float) -> str:
    """A p-value in a sentence.

    >>> say_p(0.0312), say_p(1e-9)
    ('p = 0.031', 'p < 0.001')
    """
    return "too few to test" if pd.isna(p) else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    if pd.isna(value):
        return "–"
    return f"{value:.0f}" if value.is_integer() else f"{value:.1e}" if abs(value) < 5e-4 else f"{value:.3f}"


def _pairs(mapping: Mapping[str, Any], names: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame([(key, str(value)) for key, value in mapping.items()], columns=list(names))


@dataclass
class Report:
    """What a study has to say, in the order in which the page says it."""

    title: str
    notices: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    data: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @staticmethod
    def about(title: str, dataset: Dataset) -> "Report":
        """A report that carries the data's counts."""
        report = Report(f"{title}: {dataset.name}", notes=[*dataset.log.notes, *dataset.log.unreadable])
        report.data.append(Table("Read", "", _pairs(dataset.summary(), ("what", "count"))))
        report.data.append(Table("Left out", "", _pairs(dataset.log.dropped or {"Nothing": 0}, ("what", "count"))))
        if dataset.simulated:
            report.notices.append("This data is simulated. It shows how the method works, and nothing about people.")
        if dataset.log.unreadable:
            report.notices.append(f"Unreadable images were left out: {len(dataset.log.unreadable)}, named under Data.")
        return report

    def add_tests(self, tests: pd.DataFrame, caption: str) -> None:
        """Show `tests.csv`."""
        if len(tests):
            caption += " p_corrected is by Holm's method within each family; intervals are 95%, for the difference."
            self.tables.append(Table("Tests", caption, tests.dropna(axis=1, how="all")))

    def reworded(self, rewrite: Callable[[str], str]) -> "Report":
        """A copy in which `rewrite` has been applied to every sentence. The cells of tables stay as they are."""
        return replace(
            self,
            notices=[rewrite(notice) for notice in self.notices],
            findings=[rewrite(finding) for finding in self.findings],
            figures=[figure._replace(caption=rewrite(figure.caption)) for figure in self.figures],
            tables=[table._replace(caption=rewrite(table.caption)) for table in self.tables],
            notes=[rewrite(note) for note in self.notes],
        )

    def html(self, settings: Mapping[str, Any]) -> str:
        """The page. All text in it is escaped."""
        environment = jinja2.Environment(loader=jinja2.PackageLoader("saliency_torch.report", "."), autoescape=True)
        environment.filters["cell"] = _cell
        used = [Table("As run", "", _pairs(settings, ("setting", "value")))] if settings else []
        sections = {"Tables": self.tables, "Data": self.data, "Settings": used}
        return environment.get_template("page.html").render(report=self, sections=sections.items())
