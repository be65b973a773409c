import gzip
import re

import numpy as np
import pytest

from saliency_torch.data import Screen

TOP = "** CONVERTED FROM p1.edf\n\nMSG\t100 DISPLAY_COORDS 0 0 1023 767\nMSG\t120 !CAL Gains\n   227.35 -1.5 153.4 0\n"
SCREEN = Screen(size=(1024, 768))
CENTRED = "!V IMGLOAD CENTER images\\{image} 512 384"


def efix(start, duration, x, y, eye="L"):
    return f"EFIX {eye}   {start}\t{start + duration - 2}\t{duration}\t {x:6.1f}\t {y:6.1f}\t    900"


def asc(truth, before=(), during=(CENTRED,), after=(), scale=1.0, corner=(112, 84), trial_id=True):
    """A file with a block for each trial, which starts 500 ms before the image. Messages may name its columns."""
    lines = [TOP]
    for _, rows in truth.groupby("trial"):
        first = rows.iloc[0]
        appeared = first.start
        lines += [f"MSG\t{appeared - 600} TRIALID {first.trial + 10}"] * trial_id
        lines += [f"MSG\t{appeared - 550} {text.format(**first)}" for text in before]
        lines += [f"START\t{appeared - 500} \tLEFT\tEVENTS", "EVENTS\tGAZE\tLEFT\tRATE\t 500.00"]
        lines += [f"MSG\t{appeared} {text.format(**first)}" for text in during]
        for row in rows.itertuples():
            lines.append(efix(row.start, row.duration, row.x * scale + corner[0], row.y * scale + corner[1]))
        lines.append(f"END\t{appeared + 1200} \tEVENTS\tRES\t  30.00\t  30.00")
        lines += [f"MSG\t{appeared + 1210} {text.format(**first)}" for text in after]
    return "\n".join(lines) + "\n"


@pytest.fixture
def read(tmp_path, load):
    def read(text, **settings):
        (tmp_path / "p1.asc").write_text(text)
        return load(tmp_path / "p1.asc", **settings)

    return read


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"trial_id": False},
        {"during": ["!V IMGLOAD FILL {image}"], "scale": 1.28, "corner": (0, 0)},
        {"during": ["!V IMGLOAD TOP_LEFT my stimuli/{image} 30 20"], "corner": (30, 20)},
        {"during": ["!V IMGLOAD CENTER {image} 300 200 400 300"], "scale": 0.5, "corner": (100, 50)},
        {"before": [CENTRED], "during": ["image_onset"]},
        {"before": [CENTRED], "during": ["image_onset"], "trial_id": False},
        {"after": [CENTRED], "during": ["STIM_ONSET"]},
        {"after": [CENTRED], "during": ["STIM_ONSET"], "trial_id": False},
        {"during": ["image_onset", "!V CLEAR 116 116 116", CENTRED, "!V IMGLOAD CENTER cue.png 512 384"]},
        {"during": ["SYNCTIME"], "after": ["!V TRIAL_VAR picture {image}"]},
        {"during": ["SYNCTIME"], "before": ["!V TRIAL_VAR picture {image}"], "trial_id": False},
        {"during": ["DISPLAY ON"], "after": ["var picture {image}"], "trial_id": False},
        {"during": ["!V IMGLOAD FILL screenshot_{trial}.png"], "after": ["!V TRIAL_VAR picture {image}"]},
        {"during": ["!V DRAW_LIST missing/VC_{trial}.vcl"], "after": ['!V TRIAL_VAR picture "{image}"']},
        {"during": ["showing file={image}"]},
    ],
)
def test_the_image_its_place_and_its_onset_come_from_the_messages(layout, truth, read, assert_true_to):
    text = asc(truth, **layout)
    screen = None
    if "IMGLOAD" not in text or "screenshot" in text:
        with pytest.raises(ValueError, match="1024×768, but not where the images were"):
            read(text)
        screen = SCREEN
    dataset = read(text, screen=screen)
    assert_true_to(dataset, px=0.1)
    assert dataset.observers == ["p1"]


def test_trials_and_their_variables_are_kept(truth, read):
    text = asc(truth, after=["TRIAL_RESULT 0", "!V TRIAL_VAR task look for {trial}", "!V TRIAL_VAR rt {start}"])
    trials = read(text).table().drop_duplicates("trial")
    assert trials[["trial", "task", "rt"]].to_numpy().tolist() == [[11, "look for 1", 2000], [12, "look for 2", 4000]]


def test_an_image_that_is_named_before_its_trial_id(truth, read, assert_true_to):
    text = asc(truth, before=[CENTRED, "TRIALID {trial}"], during=["image_onset"], trial_id=False)
    assert_true_to(read(text), ["trial", "x", "y", "onset"])


def test_a_table_of_trials_may_name_the_images(truth, read, assert_true_to):
    trials = truth[["trial", "image"]].drop_duplicates().assign(trial=[11, 12], observer="p1")
    text = asc(truth, during=["400 !V DRAW_LIST cross.vcl", "GO", "!V DRAW_LIST image.vcl"])
    assert_true_to(read(text, trials=trials, screen=SCREEN, columns={"appeared": "GO"}))


def test_the_older_form_of_variables(truth, read, assert_true_to):
    text = asc(truth, during=["SYNCTIME"], after=["!V TRIAL_VAR_DATA {image} easy"])
    dataset = read(text.replace(TOP, TOP + "MSG\t130 TRIAL_VAR_LABELS picture level\n"), screen=SCREEN)
    assert_true_to(dataset)
    assert set(dataset.table().level) == {"easy"}


def test_a_message_is_timed_by_its_delay(truth, read):
    onsets = read(asc(truth, during=["16 " + CENTRED])).table().onset
    np.testing.assert_allclose(onsets, truth.onset + 16)


def test_experiment_builders_list_gives_the_place_of_the_largest_image(truth, read, tmp_path, assert_true_to):
    (tmp_path / "cross.vcl").write_text("0 CLEAR 9 9 9\n0 IMGLOAD TOP_LEFT  ../images/77.png 500 370 24 24\n")
    (tmp_path / "VC.vcl").write_text("0 CLEAR 9 9 9\n0 IMGLOAD TOP_LEFT  ../images/54950.png 10 20 400 300\n")
    during = ["400 !V DRAW_LIST cross.vcl", "!V DRAW_LIST VC.vcl"]
    text = asc(truth, during=during, after=["!V TRIAL_VAR image {image}"], scale=0.5, corner=(10, 20))
    assert_true_to(read(text))

    (tmp_path / "VC.vcl").unlink()
    (tmp_path / "cross.vcl").unlink()
    with pytest.raises(ValueError, match=r"several screens.*'appeared'"):
        read(text)


def test_the_user_may_name_the_variable_and_the_messages(truth, read):
    truth["other"] = truth.image[::-1].to_numpy()
    during = ["400 GO_CROSS", "GO", "-430 STOP"]
    text = asc(truth, during=during, after=["!V TRIAL_VAR a {image}", "!V TRIAL_VAR b {other}", "!V TRIAL_VAR who ann"])
    with pytest.raises(ValueError, match="'a', 'b' all name images"):
        read(text)
    table = read(
        text, columns={"image": "a", "observer": "who", "appeared": "GO", "end": "STOP"}, screen=SCREEN
    ).table()
    assert table.x.tolist() == truth.x[truth.onset < 430].tolist()
    assert table.onset.tolist() == truth.onset[truth.onset < 430].tolist()
    assert set(table.observer) == {"ann"}
    with pytest.raises(ValueError, match="no trial has a message 'WENT'"):
        read(text, columns={"image": "a", "appeared": "WENT"})


def test_fixations_at_the_edges_of_a_showing(read):
    lines = [
        "START\t1000 \tLEFT\tEVENTS",
        "MSG\t1000 !V IMGLOAD CENTER cross.png 512 384",
        efix(1010, 300, 400, 400),
        "MSG\t2000 !V IMGLOAD CENTER barn.png 512 384",
        efix(1400, 800, 512, 384),
        efix(2240, 200, 212, 184),
        "MSG\t2600 !V IMGLOAD CENTER harbour.png 512 384",
        efix(2480, 300, 312, 284),
        efix(2820, 200, 412, 384),
        "MSG\t3100 blank_screen",
        efix(3060, 200, 612, 484),
        efix(3300, 200, 712, 584),
        "END\t4000 \tEVENTS",
    ]
    table = read(TOP + "\n".join(lines)).table()
    assert table[["image", "x", "onset", "duration"]].to_numpy().tolist() == [
        ["barn.png", 400, -600, 800],
        ["barn.png", 100, 240, 200],
        ["barn.png", 200, 480, 300],
        ["harbour.png", 300, 220, 200],
        ["harbour.png", 500, 460, 200],
    ]


@pytest.mark.parametrize("message", [CENTRED, "show {image}"])
def test_one_long_recording_in_which_images_come_back(message, read):
    lines = ["START\t900 \tLEFT\tEVENTS"]
    images = ["barn.png", "harbour.png"] * 150
    for number, image in enumerate(images, start=1):
        lines += [f"MSG\t{number}000 image_onset", f"MSG\t{number}003 {message.format(image=image)}"]
        lines += [efix(1000 * number + 100, 200, 512, 384), f"MSG\t{number}500 image_offset"]
        lines += [efix(1000 * number + 600, 200, 212, 184)]
    table = read(TOP + "\n".join(lines), screen=SCREEN, starting_cross=False).table().sort_values("trial")
    assert table.image.tolist() == images
    assert set(zip(table.x, table.onset, strict=True)) == {(400, 100)}


def test_no_saccade_spans_a_blink(truth, read):
    second = efix(2240, 160, 356, 204)
    dataset = read(asc(truth).replace(second, "EBLINK L 2210\t2230\t22\n" + second), starting_cross=False)
    assert dataset.fixations.follows.tolist() == [False, False, True, True, False, True, True, True]


def test_one_of_two_eyes_is_read(truth, read, assert_true_to):
    text = asc(truth)
    for row in truth.itertuples():
        left = efix(row.start, row.duration, row.x + 112, row.y + 84)
        text = text.replace(left, left + "\n" + efix(row.start + 2, row.duration - 2, row.x + 118, row.y + 84, "R"))
    assert_true_to(read(text, eye="left"))
    np.testing.assert_allclose(read(text, eye="right").table().x, truth.x + 6)
    assert len(read(text).table()) == len(truth)


def test_as_it_is_packed_or_saved_again(truth, tmp_path, load, assert_true_to):
    text = asc(truth)
    quoted = re.sub(r"MSG\t(.*)", r'MSG\t"\1"', text)
    forms = {
        "p1.asc.gz": gzip.compress(text.encode()),
        "p1.ASC": quoted.replace("\n", "\t\t\r\n").encode("utf-16"),
        "p1.asc": text.replace(".0\t", ",0\t").replace(".00", ",00").encode(),
        "p1.txt": (text + "EFIX L   4900\t4998\t100\t  760.0\t  43").encode("utf-8-sig"),
    }
    for number, (name, content) in enumerate(forms.items()):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / name).write_bytes(content)
        dataset = load(tmp_path / str(number))
        assert_true_to(dataset)
        assert dataset.observers == ["p1"]


def samples_only(gaze, eyes):
    lines = [TOP]
    for image, rows in gaze.groupby("image"):
        start = rows.start.iloc[0]
        lines += [f"START\t{start} \t{eyes}\tSAMPLES", f"MSG\t{start} {CENTRED.format(image=image)}"]
        for row in rows.itertuples():
            lost = "   .\t   .\t    0.0\t" * (eyes == "LEFT\tRIGHT")
            lines.append(f"{row.time:.0f}\t{lost}{row.x + 112:.1f}\t{row.y + 84:.1f}\t900.0\t...")
        lines.append(f"END\t{start + 1200} \tSAMPLES\tRES\t  30.00\t  30.00")
    return "\n".join(lines)


@pytest.mark.parametrize("eyes", ["RIGHT", "LEFT\tRIGHT"])
def test_samples_become_fixations_at_the_files_own_resolution(eyes, gaze, read, assert_true_to):
    assert_true_to(read(samples_only(gaze, eyes)), ms=10)


def test_a_filled_screen_needs_its_size(truth, read, assert_true_to):
    text = asc(truth, during=["!V IMGLOAD FILL {image}"], scale=2, corner=(0, 0)).replace("DISPLAY_COORDS", "")
    with pytest.raises(ValueError, match="no DISPLAY_COORDS"):
        read(text)
    assert_true_to(read(text, screen=Screen(size=(1600, 1200))))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("EVENTS\tGAZE", "EVENTS\tHREF", "HREF positions.*edf2asc"),
        ("0 0 1023 767", "-512 384 511 -383", r"not from \(0, 0\)"),
        ("barn.png 512 384", "barn.png 512 384\nMSG\t2001 !V IMGLOAD CENTER harbour.png 9 9", "at once"),
        ("EFIX", "SFIX", "no fixations and no samples"),
        ("!V IMGLOAD", "!V IAREA FILE", "names no image"),
    ],
)
def test_what_cannot_be_read_right_is_refused(old, new, message, truth, read):
    with pytest.raises(ValueError, match=message):
        read(asc(truth).replace(old, new))


def with_later_screen(truth, onset, later, **layout):
    """A file in which the message `later` comes 430 ms after `onset`."""
    layout = {"before": [CENTRED], **layout}
    return asc(truth, during=[onset, f"-430 {later}"], **layout)


@pytest.mark.parametrize(
    ("onset", "end"),
    [
        ("image online at 1234", "image offline at 1664"),
        ("start_phase scene", "end_phase scene"),
        ("DISPLAY_IMAGE", "DISPLAY_BLANK"),
        ("PictureSlide_Onset", "Mask_Onset"),
        ("stim_onset_{trial}", "stim_offset_{trial}"),
        ("ONSET", "OFFSET"),
        ("SYNCTIME", "TIMEOUT"),
    ],
)
def test_labs_word_their_marks_in_many_ways(onset, end, truth, read):
    table = read(with_later_screen(truth, onset, end)).table()
    assert table.onset.tolist() == truth.onset[truth.onset < 430].tolist()


@pytest.mark.parametrize(("onset", "end"), [("ONSET_{image}", "OFFSET_{image}"), ("stim_on {stem}", "stim_off")])
def test_a_mark_may_name_the_image(onset, end, truth, read):
    truth["stem"] = truth.image.str.removesuffix(".png")
    table = read(with_later_screen(truth, onset, end, before=[]), screen=SCREEN).table()
    columns = ["image", "x", "onset"]
    assert table[columns].to_numpy().tolist() == truth[truth.onset < 430][columns].to_numpy().tolist()


def test_a_screen_that_may_have_replaced_the_image_is_refused(truth, read, assert_true_to):
    text = with_later_screen(truth, "SYNCTIME", "question_screen {trial}")
    with pytest.raises(ValueError, match="the message 'question_screen' while"):
        read(text)
    assert read(text, columns={"end": "question_screen"}).table().onset.max() == 360
    assert_true_to(read(text, columns={"end": ""}))
    assert_true_to(read(with_later_screen(truth, "SYNCTIME", "KEY_PRESS")))
