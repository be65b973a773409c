"""Every format that is read. The first whose signature fits a file is used."""

from saliency_torch.data.trackers import data_viewer, plain, tidy, titta, tobii_pro_lab, tobii_studio
from saliency_torch.data.trackers.format import Companions, FileFormat, TableFormat

FILE_FORMATS: list[FileFormat] = []

TRACKER_TABLES: list[TableFormat] = []

TABLE_FORMATS: list[TableFormat] = [
    tidy.TABLE,
    *TRACKER_TABLES,
    tobii_pro_lab.EXPORT,
    tobii_studio.EXPORT,
    tobii_studio.ALL_DATA,
    data_viewer.FIXATION_REPORT,
    titta.FIXATIONS,
    plain.FIXATIONS,
    data_viewer.SAMPLE_REPORT,
    plain.GAZE,
]

COMPANIONS: list[Companions] = []
