"""The report: one self-contained page."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from PIL import Image

from saliency_torch.data.dataset import Dataset
from saliency_torch.report.methods import describe_data
from saliency_torch.report.pictures import encode
from saliency_torch.report.references import cited_in
from saliency_torch.report.sheets import Drawing, Picture, contact_sheet, in_grid, lay_out
from saliency_torch.report.software import CORE_SOFTWARE, describe_software
from saliency_torch.report.table import Table
from saliency_torch.report.tested import main_tests, replications

_PAGE_WIDTH = 992
"""Of the text, in CSS pixels, on a wide screen."""


class Figure(NamedTuple):
    """A chart of `panels`, or a gallery of `pictures`.

    Attributes:
        columns: how many stand side by side in the figure's file, and on the page where it has room.
        least_width: of a picture on the page, in CSS pixels.
    """

    title: str
    caption: str
    columns: int
    panels: Sequence[Drawing] = ()
    pictures: Sequence[Picture] = ()
    least_width: int = 0

    @property
    def drawing(self) -> Drawing:
        """All of the figure as one SVG document."""
        if self.panels:
            return in_grid(self.panels, self.columns)
        return contact_sheet(lay_out(self.pictures, self.columns))


def gallery(
    title: str,
    caption: str,
    pictures: Sequence[tuple[str, Image.Image]],
    least_width: int = 224,
    columns: int | None = None,
) -> Figure:
    """Pictures with their captions.

    Args:
        least_width: each is at least this many pixels wide where the page has room.
        columns: of a gallery whose rows mean something. By default, as many as fit.
    """
    encoded = []
    for text, picture in pictures:
        jpeg = encode(picture, "JPEG", quality=85, subsampling=0)
        encoded.append(Picture(text, jpeg, *picture.size))
    if columns is None:
        columns = max(1, _PAGE_WIDTH // least_width)
    least_width = min(least_width, _PAGE_WIDTH // columns)
    return Figure(title, caption, columns, pictures=encoded, least_width=least_width)


def _counts(counts: Mapping[str, int]) -> pd.DataFrame:
    return pd.DataFrame(counts.items(), columns=["What", "Count"])


def _settings_table(settings: Mapping[str, Any]) -> Table:
    rows = pd.DataFrame({"Setting": list(settings), "Value": [str(value) for value in settings.values()]})
    return Table("As run", "", rows)


@dataclass
class Report:
    """What a study has to say, in the order in which the page says it.

    Attributes:
        methods: the sentences of the methods paragraph.
        software: the packages whose versions end that paragraph.
        data, notes: what was read, left out and decided.
    """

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
        """A report that carries the data's counts, and whose methods start with them."""
        report = Report(f"{title}: {dataset.name}", notes=[*dataset.log.notes, *dataset.log.unreadable])
        report.methods = describe_data(dataset)
        report.data.append(Table("Read", "", _counts(dataset.summary())))
        report.data.append(Table("Left out", "", _counts(dataset.log.dropped or {"Nothing": 0})))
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
            names: words for the ids in `family`, `comparison` and `metric`, beyond those of the models and metrics.
            paper: the key of the reference whose own tests are in the columns `paper_p` and so on.
        """
        if tests.empty:
            return
        self.tables.append(main_tests(title, caption, tests, names or {}, latex))
        replicated = replications(paper, tests, names or {}, latex)
        if replicated is not None:
            self.tables.append(replicated)

    @property
    def methods_paragraph(self) -> str:
        """The `methods`, and the versions of the software."""
        return " ".join([*self.methods, describe_software(self.software)])

    @property
    def references(self) -> list[str]:
        """The works that the report cites."""
        captions = [f"{figure.title} {figure.caption}" for figure in self.figures]
        captions += [" ".join([table.title, table.caption, *table.footnotes]) for table in self.tables]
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
        used = _settings_table(settings) if settings else None
        return environment.get_template("page.html").render(report=self, settings=used)
