"""Every format that is read. The first whose signature fits a file is used."""

from saliency_torch.data.trackers import (
    bids,
    coco_search,
    data_viewer,
    eyelink,
    fixation_maps,
    gazepoint,
    imotions,
    jspsych,
    plain,
    psychopy,
    pupil,
    pymovements,
    salicon,
    smi,
    smi_events,
    tidy,
    titta,
    tobii_pro_lab,
    tobii_studio,
)
from saliency_torch.data.trackers.format import Companions, FileFormat, TableFormat

FILE_FORMATS: list[FileFormat] = [
    eyelink.ASC,
    smi_events.EVENT_FILE,
    bids.PHYSIO,
    jspsych.JSON,
    salicon.JSON,
    coco_search.JSON,
    salicon.MAT,
    fixation_maps.MAT,
    fixation_maps.PICTURE,
]

TABLE_FORMATS: list[TableFormat] = [
    tidy.TABLE,
    imotions.SENSOR_DATA,
    gazepoint.EXPORT,
    smi.RAW_DATA,
    smi.IDF_SAMPLES,
    smi.EVENT_STATISTICS,
    pupil.PLAYER_SURFACE,
    pupil.NEON_SURFACE,
    pupil.REFERENCE_IMAGE,
    pupil.UNMAPPED,
    psychopy.FIXATIONS,
    psychopy.ONE_EYE,
    psychopy.TWO_EYES,
    jspsych.TABLE,
    pymovements.EVENTS,
    pymovements.SAMPLES,
    tobii_pro_lab.EXPORT,
    tobii_studio.EXPORT,
    tobii_studio.ALL_DATA,
    data_viewer.FIXATION_REPORT,
    titta.FIXATIONS,
    plain.FIXATIONS,
    data_viewer.SAMPLE_REPORT,
    plain.GAZE,
]

COMPANIONS: list[Companions] = [
    bids.companions,
    gazepoint.companions,
    pupil.companions,
    fixation_maps.companions,
    tobii_studio.companions,
]
