"""The report: one self-contained page."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from PIL import Image

from saliency_torch.data.dataset import Dataset
from saliency_torch.report.methods import CORE_SOFTWARE, describe_data, describe_software
from saliency_torch.report.pictures import encode
from saliency_torch.report.references import authors, cited_in
from saliency_torch.report.tested import main_tests, replications
from saliency_torch.report.words import say_p as say_p


class Figure(NamedTuple):
    """A chart, or a gallery of captioned pictures, as data URIs."""

    title: str
    caption: str
    chart: str = ""
    least_width: int = 0
    pictures: Sequence[tuple[str, str]] = ()


class Table(NamedTuple):
    """A captioned table. A main one has the name of its file in `tables/` as `latex`."""

    title: str
    caption: str
    rows: pd.DataFrame
    latex: str = ""


def data_uri(kind: str, content: bytes) -> str:
    """An image that a page can hold."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def gallery(title: str, caption: str, pictures: Sequence[tuple[str, Image.Image]], least_width: int = 224) -> Figure:
    """Pictures with their captions, each at least `least_width` pixels wide where the page has room."""
    encoded = [
        (text, data_uri("jpeg", encode(picture, "JPEG", quality=85, subsampling=0))) for text, picture in pictures
    ]
    return Figure(title, caption, least_width=least_width, pictures=encoded)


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
    methods: list[str] = field(default_factory=list)
    software: list[str] = field(default_factory=lambda: list(CORE_SOFTWARE))
    data: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @staticmethod
    def about(title: str, dataset: Dataset) -> "Report":
        """A report that carries the data's counts."""
        report = Report(f"{title}: {dataset.name}", notes=[*dataset.log.notes, *dataset.log.unreadable])
        report.methods = describe_data(dataset)
        report.data.append(Table("Read", "", _pairs(dataset.summary(), ("what", "count"))))
        report.data.append(Table("Left out", "", _pairs(dataset.log.dropped or {"Nothing": 0}, ("what", "count"))))
        if dataset.simulated:
            report.notices.append("This data is simulated. It shows how the method works, and nothing about people.")
        if dataset.log.unreadable:
            report.notices.append(f"Unreadable images were left out: {len(dataset.log.unreadable)}, named under Data.")
        return report

    def add_tests(
        self,
        tests: pd.DataFrame,
        caption: str,
        names: Mapping[str, str] | None = None,
        paper: str = "",
        title: str = "Tests",
        latex: str = "tests",
    ) -> None:
        """Show rows of `tests.csv`.

        Args:
            names: words for the ids in `comparison` and `metric`, beyond those of the models and metrics.
            paper: the key of the reference whose own tests are in the columns `paper_p` and so on.
        """
        if tests.empty:
            return
        self.tables.append(Table(title, caption, main_tests(tests, names or {}), latex))
        replicated = replications(tests, names or {})
        if len(replicated):
            caption = "The paper's own tests. No finding rests on them."
            self.tables.append(Table(f"Replication of {authors(paper)}", caption, replicated))

    @property
    def methods_paragraph(self) -> str:
        """The `methods`, and the versions of the software."""
        return " ".join([*self.methods, describe_software(self.software)])

    @property
    def references(self) -> list[str]:
        """The works that the report cites."""
        captions = [f"{part.title} {part.caption}" for part in (*self.figures, *self.tables)]
        return [str(work) for work in cited_in(" ".join([*self.notices, *self.findings, *captions, *self.methods]))]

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
