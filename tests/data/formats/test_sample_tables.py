"""iMotions, Gazepoint and SMI, whose tables have a row for each sample."""

import numpy as np
import pandas as pd
import pytest

from saliency_torch.data import Screen

NO_FIRST_SACCADE = [False, False, True, True, False, True, True, True]
"""`follows`, where a blink lies between the first two fixations."""


@pytest.fixture
def blink(gaze):
    return gaze.time.between(2210, 2220)


def write(path, table, above="", **options):
    path.write_text(above + table.to_csv(index=False, **options), encoding="utf-8")
    return path


def test_imotions_7(gaze, blink, tmp_path, load, assert_true_to):
    fixation = gaze[gaze.number > 0]
    table = pd.DataFrame(
        {
            "StudyName": "demo",
            "Name": "ann",
            "Gender": "FEMALE",
            "StimulusName": gaze.image.str.removesuffix(".png"),
            "SlideType": "TestImage",
            "EventSource": "ET",
            "Timestamp": "20171004_182228807",
            "MediaTime": gaze.time - 2000 * gaze.trial,
            "GazeX": gaze.x.mask(blink, -1),
            "GazeY": gaze.y.mask(blink, -1),
            "FixationSeq": fixation.order.astype(str),
            "FixationX": fixation.x,
            "FixationY": fixation.y,
            "FixationStart": fixation.onset,
            "FixationDuration": fixation.duration,
            "GSR": gaze.index,
        }
    )
    blank_before = table.head(3).assign(SlideType="BlackInterslide", FixationX=9, MediaTime=np.nan)
    table = pd.concat([blank_before, table.loc[table.index.repeat(2)]])
    path = write(tmp_path / "dump.txt", table, "#Study : demo\n\n", sep="\t", decimal=",")
    dataset = load(path, starting_cross=False)
    assert_true_to(dataset)
    assert dataset.observers == ["ann"]
    assert dataset.fixations.follows.tolist() == NO_FIRST_SACCADE
    assert "GSR" not in dataset.table()
    assert set(dataset.table().Gender) == {"FEMALE"}
    assert_true_to(load(path, samples=True, pixels_per_degree=30), ms=10)


@pytest.mark.parametrize("analysed", [True, False])
def test_imotions_9(analysed, gaze, tmp_path, load, assert_true_to):
    fixation = gaze[gaze.number > 0]
    columns = {"Timestamp": gaze.time, "SlideEvent": "", "Duration": 5000, "SourceStimuliName": gaze.image}
    columns |= {
        "ET_GazeLeftx": gaze.x - 3,
        "ET_GazeLefty": gaze.y,
        "ET_GazeRightx": gaze.x + 3,
        "ET_GazeRighty": gaze.y,
    }
    if analysed:
        columns |= {"Fixation Index": fixation.number, "Fixation X": fixation.x, "Fixation Y": fixation.y}
        columns |= {"Fixation Start": fixation.start, "Fixation Duration": fixation.duration}
    slides = [
        {"Timestamp": appeared + delay, "SlideEvent": event, "SourceStimuliName": image}
        for image, appeared in (("barn.png", 2000), ("harbour.png", 4000))
        for event, delay in (("StartSlide", -300), ("StartMedia", 0), ("EndMedia", 1200), ("EndSlide", 1210))
    ]
    table = pd.DataFrame(columns)
    early = table.head(9).assign(Timestamp=np.arange(1800, 1890, 10))
    table = pd.concat([pd.DataFrame(slides), early, table]).sort_values("Timestamp", kind="stable")
    table.insert(0, "Row", range(len(table)))
    above = "#INFO\n#Respondent Name,ann,Id: 3\n#Respondent Group,novice\n#METADATA\n"
    above += f"#Display name,{','.join(table.columns[1:])}\n#Channel identifier,a,b\n#DATA\n"

    dataset = load(write(tmp_path / "001_ann.csv", table, above), pixels_per_degree=30)
    assert_true_to(dataset, ms=0 if analysed else 10)
    assert dataset.observers == ["ann"]
    assert set(dataset.table()["Respondent Group"]) == {"novice"}


@pytest.fixture
def gazepoint(gaze, blink):
    time = gaze.time - 2000 * gaze.trial
    return pd.DataFrame(
        {
            "MEDIA_ID": gaze.trial - 1,
            "MEDIA_NAME": gaze.image,
            "TIME(2020/01/01 10:00:00.000)": time / 1000,
            "FPOGX": gaze.x / 800,
            "FPOGY": gaze.y / 600,
            "FPOGS": gaze.onset / 1000,
            "FPOGD": np.minimum(time + 10 - gaze.onset, gaze.duration) / 1000,
            "FPOGID": gaze.order,
            "FPOGV": ((gaze.number > 0) & (gaze.time != 2500)).astype(int),
            "BPOGX": gaze.x / 800,
            "BPOGY": gaze.y / 600,
            "BPOGV": (~blink).astype(int),
            "LPMM": 4.5,
            "USER": "search",
            "": "",
        }
    )


def test_gazepoints_two_files_are_one_observer(gazepoint, tmp_path, load, assert_true_to):
    fixations = gazepoint[gazepoint.FPOGV == 1].drop_duplicates(["MEDIA_ID", "FPOGID"], keep="last")
    assert_true_to(load(write(tmp_path / "User 0_fixations.csv", fixations)))
    write(tmp_path / "User 0_all_gaze.csv", gazepoint)
    (tmp_path / "Data_Summary_export_01-01-20.csv").write_text("Gazepoint Analysis,v6\nAOI Summary\n")
    dataset = load(tmp_path, starting_cross=False)
    assert_true_to(dataset)
    assert dataset.observers == ["User 0"]
    assert dataset.fixations.follows.tolist() == NO_FIRST_SACCADE
    assert list(dataset.table().columns[9:]) == ["USER"]
    assert_true_to(load(tmp_path, samples=True, pixels_per_degree=30), ms=10)


def test_gazepoint_on_a_wider_screen(gazepoint, load, assert_true_to):
    gazepoint["FPOGX"] = (gazepoint.FPOGX * 1440 + 240) / 1920
    assert_true_to(load(gazepoint, screen=Screen(size=(1920, 1080), scale="fit")))


def test_gazepoint_with_a_fixation_that_began_before_its_image(gazepoint, load):
    is_first = (gazepoint.MEDIA_ID == 1) & (gazepoint.FPOGID == 1)
    gazepoint.loc[is_first, "FPOGS"] = 6.5
    gazepoint.loc[is_first, "FPOGD"] += 0.5
    first = load(gazepoint).table().iloc[4]
    assert (first.trial, first.order) == (2, 1)
    np.testing.assert_allclose([first.onset, first.duration], [-500, 620], atol=11)


def test_gazepoint_with_one_image_twice_running(gazepoint, truth, load):
    table = load(gazepoint.assign(MEDIA_NAME="barn.png")).table()
    assert table[["trial", "onset"]].to_numpy().tolist() == truth[["trial", "onset"]].to_numpy().tolist()


def smi_events(gaze, blink, fixation="Fixation"):
    return pd.Series(fixation, gaze.index).mask(gaze.number == 0, "Saccade").mask(blink, "Blink")


@pytest.mark.parametrize("eyes", [["Binocular"], ["Right"], ["Right", "Left"]])
def test_begaze_raw_data(eyes, gaze, blink, tmp_path, load, assert_true_to):
    table = pd.DataFrame({"RecordingTime [ms]": gaze.time, "Trial": "Trial00" + gaze.trial.astype(str)})
    table = table.assign(Stimulus=gaze.image, Participant="ann", **{"Category Group": "Eye", "Hand": "left"})
    for eye in eyes:
        table[f"Category {eye}"] = smi_events(gaze, blink, "Visual Intake")
        table[f"Index {eye}"] = gaze.order
        table[f"Point of Regard {eye} X [px]"] = gaze.x.mask(blink, 0)
        table[f"Point of Regard {eye} Y [px]"] = gaze.y.mask(blink, 0)
        table[f"Pupil Diameter {eye} [mm]"] = 3.5
    click = table.iloc[[5], :4].assign(**{"Category Group": "Information", "Hand": "left"})
    table = pd.concat([table, click]).sort_index(kind="stable")
    path = write(tmp_path / "raw.txt", table, sep="\t", na_rep="-")

    dataset = load(path, starting_cross=False)
    assert_true_to(dataset)
    assert dataset.fixations.follows.tolist() == NO_FIRST_SACCADE
    assert list(dataset.table().columns[9:]) == ["Hand"]
    assert_true_to(load(path, samples=True, pixels_per_degree=30), ms=10)


SCREEN = Screen(size=(1024, 768))
SMI_SETUP = [
    "Subject:\tann",
    "Calibration Area:\t1024\t768",
    "Stimulus Dimension [mm]:\t380\t285",
    "Head Distance [mm]:\t640",
]


@pytest.mark.parametrize("from_begaze", [True, False])
def test_idf_samples(from_begaze, gaze, blink, tmp_path, load, assert_true_to):
    table = pd.DataFrame({"Time": (gaze.time * 1000).astype(int), "Type": "SMP", "Trial": 1})
    table["L POR X [px]"] = (gaze.x + 112).mask(blink, 0)
    table["L POR Y [px]"] = (gaze.y + 84).mask(blink, 0)
    if from_begaze:
        table = table.assign(**{"L Event Info": smi_events(gaze, blink), "Stimulus": gaze.image})
    texts = ["# Message: barn.png", "# Message: UE-keypress A", "# Message: harbour.png"]
    messages = pd.DataFrame({"Time": [2000000, 2300000, 4000000], "Type": "MSG", "Trial": 1, "L POR X [px]": texts})
    table = pd.concat([messages, table]).sort_values("Time", kind="stable")
    above = "".join(f"## {line}\n" for line in ["[iView]", *SMI_SETUP])

    dataset = load(write(tmp_path / "001 Samples.txt", table, above, sep="\t"), starting_cross=False, screen=SCREEN)
    assert_true_to(dataset, ms=10)
    assert dataset.observers == ["ann"]
    assert dataset.fixations.follows.tolist() == NO_FIRST_SACCADE


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_smi_event_file(separator, truth, tmp_path, load, assert_true_to):
    lines = ["Table Header for Fixations:", "Event Type|Trial|Number|Start|End|Duration|Location X|Location Y|Plane"]
    lines += ["", "Table Header for User Events:", "Event Type|Trial|Number|Start|Description", ""]
    for eye in "LR":
        for row in truth.itertuples():
            times = "|".join(str(1000 * ms) for ms in (row.start, row.start + row.duration, row.duration))
            lines.append(f"Fixation {eye}|{row.trial}|{row.order}|{times}|{row.x + 112}.00|{row.y + 84}.00|-1")
        lines.append(f"Blink {eye}|1|1|2210000|2230000|20000")
        lines.append(f"Saccade {eye}|1|1|2400000|2440000|40000" + "|1.00" * 19)
    lines += ["UserEvent|1|1|2000000|# Message: barn.png", "UserEvent|1|2|2300000|# Message: UE-keypress A"]
    lines += ["UserEvent|2|1|4000000|# Message: harbour.png"]
    text = "\r\n".join(["[BeGaze]", *SMI_SETUP, "", *lines]).replace("|", separator)
    (tmp_path / "001 Events.txt").write_text(text.replace(".00", ",00") if separator == ";" else text, "utf-16")

    with pytest.raises(ValueError, match="1024×768, but not where the images were"):
        load(tmp_path)
    dataset = load(tmp_path, starting_cross=False, screen=SCREEN)
    assert_true_to(dataset, ["trial", "x", "y", "onset", "duration"])
    assert dataset.observers == ["ann"]
    assert dataset.fixations.follows.tolist() == NO_FIRST_SACCADE


def test_begaze_event_statistics(truth, tmp_path, load, assert_true_to):
    table = pd.DataFrame({"Trial": truth.trial, "Stimulus": truth.image, "Participant": "ann", "Eye L/R": "Right"})
    table["Category"] = "Visual Intake"
    table["Event Start Trial Time [ms]"] = truth.onset
    table["Event Duration [ms]"] = truth.duration
    table["Visual Intake Position X [px]"] = truth.x
    table["Visual Intake Position Y [px]"] = truth.y
    click = table.iloc[[1], :6].assign(Category="Left Mouse Click", **{"Eye L/R": "-"})
    table = pd.concat([table.assign(**{"AOI Name": "sky"}), table.iloc[[2]].assign(**{"AOI Name": "roof"}), click])
    assert_true_to(load(write(tmp_path / "events.txt", table.sort_index(), sep="\t", na_rep="-")))
