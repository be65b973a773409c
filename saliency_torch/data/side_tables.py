"""Joining a lab's tables of trials, observers and stimuli to a data set."""

from collections.abc import Mapping, Sequence

import pandas as pd

from saliency_torch.data import levels
from saliency_torch.data.dataset import Dataset
from saliency_torch.data.lifting import as_groups
from saliency_torch.data.paths import IMAGE_SUFFIXES, NameIndex, some_of
from saliency_torch.data.side_table import SideTable, TableSource
from saliency_torch.data.tables import find_column, to_text, to_values
from saliency_torch.data.trackers.columns import ID_NAMES
from saliency_torch.runtime.images import Stimulus

_FILE_NAMES = ("file", "filename", "image file", "image filename", "stimulus file", "path", "file path", "image path")
"""The headings of a stimuli table's column of files, where another column has the lab's ids."""

_ANY_ID = ("id", "name")
"""In a table of observers or of stimuli, these can only mean its own level."""


class SideTables:
    """A lab's tables of trials, observers and stimuli. Any of them may be missing.

    Args:
        headings: of the observer, image and trial in the table of fixations. A side table may use the same.
        decimal: `point`, `comma` or `auto`.
    """

    def __init__(
        self,
        trials: TableSource | None = None,
        observers: TableSource | None = None,
        stimuli: TableSource | None = None,
        headings: Mapping[str, str | None] | None = None,
        decimal: str = "auto",
    ) -> None:
        names = {}
        for role, known in ID_NAMES.items():
            heading = (headings or {}).get(role)
            names[role] = (str(heading), *known) if heading else tuple(known)
        self._image_names = (*names["image"], *_FILE_NAMES, *_ANY_ID, "item", "item id")

        self._gave_images: set[str] = set()
        self._trials = self._observers = self._stimuli = None
        if trials is not None:
            self._trials = SideTable("trials", trials, names, decimal)
        if observers is not None:
            self._observers = SideTable("observers", observers, {"observer": names["observer"] + _ANY_ID}, decimal)
        if stimuli is not None:
            self._stimuli = SideTable("stimuli", stimuli, {"image": self._image_names}, decimal)

    @property
    def give_images(self) -> bool:
        """Whether the table of trials says which image each trial showed."""
        return self._trials is not None and {"trial", "image"} <= set(self._trials.id_headings)

    def with_image_files(self, rows: pd.DataFrame, images: Sequence[Stimulus]) -> pd.DataFrame:
        """Fixations whose `image` names a file.

        Args:
            rows: with `observer`, and `image` or, if the tables `give_images`, the lab's `trial`. Where the table
                of stimuli maps their `image` to a file, the id stays as the own column `image_id`.
            images: all the files that were found.
        """
        if "image" not in rows:
            assert self._trials is not None
            ids = self._ids(self._trials)
            keys = list(ids.columns.drop("image"))
            rows = rows.assign(image=self._trials.look_up(rows[keys], ids[keys], ids[["image"]]).image)
            self._gave_images.add("trials")

        files = self._files_of_ids(rows.image, images)
        if files.equals(rows.image):
            return rows
        self._gave_images.add("stimuli")
        if "image_id" not in rows:
            rows = rows.assign(image_id=to_values(rows.image))
        return rows.assign(image=files)

    @staticmethod
    def _ids(table: SideTable) -> pd.DataFrame:
        return pd.DataFrame({role: table.text(heading) for role, heading in table.id_headings.items()})

    def _image_headings(self, table: SideTable, index: NameIndex) -> tuple[str, list[str]]:
        """The column of the stimuli's table that names their files, and those that may hold the lab's ids."""
        header = list(table.rows.columns)
        positions = [find_column(header, [name]) for name in self._image_names]
        known = list(dict.fromkeys(header[position] for position in positions if position is not None))

        def evidence(heading: str) -> tuple[bool, bool, bool]:
            names = to_text(table.rows[heading])
            finds_file = any(index.candidates(name) for name in names)
            has_extensions = names.str.lower().str.endswith(IMAGE_SUFFIXES).all()
            return finds_file, has_extensions, find_column([heading], _FILE_NAMES) is not None

        files = max(known, key=evidence)
        return files, [heading for heading in known if heading != files]

    def _files_of_ids(self, names: pd.Series, images: Sequence[Stimulus]) -> pd.Series:
        """`names`, with the lab's ids replaced by their files. Names of files stay as they are."""
        table = self._stimuli
        if table is None:
            return names
        index = NameIndex.of(images)
        file_heading, id_headings = self._image_headings(table, index)
        used = pd.Series(names.unique())
        for heading in id_headings:
            ids = to_text(table.rows[heading]).str.casefold()
            is_id = used.str.casefold().isin(ids)
            if not is_id.any():
                continue
            # An id that is not listed could be taken for a file's name, as 7 for 007.jpg.
            wanted = used[is_id | used.map(lambda name: bool(index.candidates(name)))]
            files = table.text(file_heading).to_frame("file")
            found = table.look_up(wanted.str.casefold().to_frame("image"), ids.to_frame("image"), files)
            return names.map(dict(zip(wanted, found.file, strict=True))).fillna(names)
        return names

    def join(self, dataset: Dataset, has_trial_ids: bool = False, images: Sequence[Stimulus] | None = None) -> Dataset:
        """The data set with the tables' own columns.

        Args:
            has_trial_ids: whether its `trial` is the lab's, and not a count of the showings.
            images: all the files that were found, if the data set has only some of them.
        """
        images = images or dataset.stimuli
        for table in (self._trials, self._observers):
            if table is not None and not dataset.observers:
                raise table.error("it can only be joined to fixations. Give them as `fixations`.")
        if self._trials is not None:
            dataset = self._join_trials(self._trials, dataset, has_trial_ids, images)
        if self._observers is not None:
            dataset = _join_observers(self._observers, dataset)
        if self._stimuli is not None:
            dataset = self._join_stimuli(self._stimuli, dataset, images)
        dataset.log.gave_images |= self._gave_images
        return dataset

    def _join_stimuli(self, table: SideTable, dataset: Dataset, images: Sequence[Stimulus]) -> Dataset:
        file_heading, id_headings = self._image_headings(table, NameIndex.of(images))
        ids = _image_names(table, table.text(file_heading), images).to_frame("image")
        own = table.own_columns(
            [file_heading, *(heading for heading in id_headings if "image_id" in dataset.fixations)]
        )
        wanted = dataset.table("stimuli")[["image"]]
        return _with_columns(dataset, table, wanted, table.look_up(wanted, ids, own))

    def _join_trials(
        self, table: SideTable, dataset: Dataset, has_trial_ids: bool, images: Sequence[Stimulus]
    ) -> Dataset:
        ids = self._ids(table)
        if "image" in ids:
            ids["image"] = _image_names(table, self._files_of_ids(ids.image, images), images)
        if "trial" in ids and not has_trial_ids:
            dataset = _with_trial_ids(dataset, table, ids)
        own = table.own_columns(list(table.id_headings.values()))
        wanted = dataset.table("trials")[levels.IDS["trials"]]
        return _with_columns(dataset, table, wanted, table.look_up(wanted[ids.columns], ids, own))


def _image_names(table: SideTable, names: pd.Series, images: Sequence[Stimulus]) -> pd.Series:
    """Each name as the data set spells it. One that means none of the images stays as it is."""
    index = NameIndex.of(images)
    spellings = {}
    for name, position in index.find_all(names.unique(), f"`{table.level}`").items():
        spellings[name] = name if position is None else images[position].name
    return names.map(spellings)


def _join_observers(table: SideTable, dataset: Dataset) -> Dataset:
    heading = table.id_headings["observer"]
    own = table.own_columns([heading])
    position = find_column(list(own.columns), ["group"])
    if position is not None:
        groups = own.pop(own.columns[position])
        own.insert(position, "group", as_groups(groups))
    wanted = dataset.table("observers")[["observer"]]
    return _with_columns(dataset, table, wanted, table.look_up(wanted, table.text(heading).to_frame("observer"), own))


def _with_trial_ids(dataset: Dataset, table: SideTable, ids: pd.DataFrame) -> Dataset:
    """Give the showings the table's trial ids. An image's repeated showings take them in order."""
    if "image" not in ids:
        raise table.error(
            "it is joined by trial, but the fixations do not say their trials. "
            "Name that column with `columns={'trial': NAME}`, or add the image to this table."
        )
    keys = list(ids.columns.drop("trial"))
    listed = ids.assign(trial=to_values(ids.trial)).drop_duplicates()
    if pd.api.types.is_numeric_dtype(listed.trial):
        listed = listed.sort_values("trial", kind="stable")
    by_image = listed.groupby([listed[key].str.casefold() for key in keys])
    listed = listed.assign(showing=by_image.cumcount() + 1, showings=by_image.trial.transform("size"))

    trials = dataset.table("trials")[levels.IDS["trials"]]
    by_image = trials.groupby(["observer", "image"])
    shown = trials.assign(showing=by_image.cumcount() + 1, showings=by_image.trial.transform("size"))
    found = table.look_up(shown[[*keys, "showing"]], listed[[*keys, "showing"]], listed[["trial", "showings"]])
    unequal = shown[found.showings != shown.showings]
    if len(unequal):
        raise table.error(
            f"it lists more showings of {some_of(unequal.image.unique().tolist(), 2)} than have fixations, so which "
            "is which is unknown. Name the fixations' trials with `columns={'trial': NAME}`."
        )

    rows = dataset.table()[levels.IDS["trials"]].merge(trials.assign(lab_trial=found.trial), how="left")
    return dataset.replace(fixations=dataset.fixations.assign(trial=rows.lab_trial))


def _with_columns(dataset: Dataset, table: SideTable, ids: pd.DataFrame, own: pd.DataFrame) -> Dataset:
    """Add own columns to a level. One that the data set has already must agree with it, and is kept once."""
    added = pd.concat([ids, own], axis=1)
    side_tables = dataset.side_tables
    fixations = dataset.fixations
    present = dataset.table() if dataset.observers else dataset.table("stimuli")
    shared = [name for name in own if name in present]
    theirs = present[ids.columns].merge(added[[*ids.columns, *shared]], how="left")
    for name in shared:
        differs = (to_text(present[name]).str.casefold() != to_text(theirs[name]).str.casefold()) & present[
            name
        ].notna()
        if differs.any():
            where = present.loc[differs, [*ids.columns, name]].iloc[0].to_dict()
            raise table.error(f"its column {name!r} disagrees with the data, which has {where}. Correct or rename one.")

    side_tables = {level: rows.drop(columns=shared, errors="ignore") for level, rows in side_tables.items()}
    side_tables[table.level] = side_tables[table.level].merge(added, on=list(ids.columns))
    if dataset.observers:
        return dataset.replace(fixations=fixations.drop(columns=shared, errors="ignore"), side_tables=side_tables)
    return dataset.replace(side_tables=side_tables)


def join_and_select(
    dataset: Dataset,
    trials: TableSource | None = None,
    observers: TableSource | None = None,
    stimuli: TableSource | None = None,
    select: str | None = None,
    has_trial_ids: bool = False,
) -> Dataset:
    """The last step of a loader whose fixations name their images' files. `load_files` describes the arguments."""
    dataset = SideTables(trials, observers, stimuli).join(dataset, has_trial_ids)
    return dataset if select is None else dataset.select(select)
