"""Every format that is read. The first whose signature fits a file is used."""

from saliency_torch.data.trackers import plain, titta
from saliency_torch.data.trackers.format import Companions, FileFormat, TableFormat

FILE_FORMATS: list[FileFormat] = []

TRACKER_TABLES: list[TableFormat] = []

TABLE_FORMATS: list[TableFormat] = [
    *TRACKER_TABLES,
    titta.FIXATIONS,
    plain.FIXATIONS,
    plain.GAZE,
]

COMPANIONS: list[Companions] = []
