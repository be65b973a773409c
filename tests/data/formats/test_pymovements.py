"""pymovements' files and objects as input, and pymovements as an oracle for the ASC reader and the detector."""

import functools

import numpy as np
import pandas as pd
import pytest

from saliency_torch.data import Screen

pm = pytest.importorskip("pymovements")
pos2vel = pytest.importorskip("pymovements.transforms.numpy").pos2vel
pl = pytest.importorskip("polars")

PIXELS_PER_DEGREE = 30


@pytest.fixture
def events(truth):
    columns = {"name": "fixation", "onset": truth.start, "offset": truth.start + truth.duration}
    frame = pd.DataFrame(columns | {"image": truth.image, "subject_id": 7, "task": "look"})
    return pm.Events(pl.from_pandas(frame.assign(location=truth[["x", "y"]].to_numpy(float).tolist())))


def test_events_as_objects_frames_and_files(events, tmp_path, load, assert_true_to):
    events.frame.write_ipc(tmp_path / "events.feather")
    events.frame.to_pandas().to_csv(tmp_path / "lists.csv", index=False)
    unnested = events.clone()
    unnested.unnest()
    unnested.frame.write_csv(tmp_path / "events.csv")
    for source in (events, events.frame, events.frame.lazy(), *tmp_path.iterdir()):
        dataset = load(source)
        assert_true_to(dataset, ["x", "y", "duration"])
        assert dataset.observers == ["7"]
        assert list(dataset.table().columns[9:]) == ["task"]


def test_locations_in_degrees(events, truth, load, assert_true_to):
    degrees = (truth[["x", "y"]].to_numpy() - (400, 300)) / PIXELS_PER_DEGREE
    frame = events.frame.to_pandas().assign(location=degrees.tolist())
    assert_true_to(load(frame, pixels_per_degree=PIXELS_PER_DEGREE), ["x", "y"])
    with pytest.raises(ValueError, match="pixels_per_degree"):
        load(frame)
    with pytest.raises(ValueError, match="pixels or degrees"):
        load(frame.assign(location=np.abs(degrees).tolist()), pixels_per_degree=PIXELS_PER_DEGREE)


def test_each_eyes_row_takes_its_own_components(events, truth, load):
    both = np.c_[truth.x, truth.y, truth.x + 6, truth.y].tolist()
    frame = events.frame.to_pandas().assign(location=both)
    frame = pd.concat([frame.assign(eye="left"), frame.assign(eye="right")]).sort_values("onset")
    np.testing.assert_allclose(load(frame, eye="left").table().x, truth.x)
    np.testing.assert_allclose(load(frame, eye="right").table().x, truth.x + 6)


def test_events_that_cannot_be_read(events, load):
    frame = events.frame.to_pandas()
    with pytest.raises(ValueError, match="compute_event_properties"):
        load(frame.drop(columns="location"))
    with pytest.raises(ValueError, match="none of its events, 'ivt'"):
        load(frame.assign(name="ivt"))
    with pytest.raises(ValueError, match="several detectors"):
        load(pd.concat([frame, frame.assign(name="fixation_eyelink")]))


def test_a_labs_own_column_called_name_is_no_event(truth, load, assert_true_to):
    dataset = load(truth.drop(columns="start").assign(name="Ann", offset=truth.onset + truth.duration))
    assert_true_to(dataset)
    assert set(dataset.table().name) == {"Ann"}


def test_a_gaze_object_gives_its_samples_or_its_events_and_its_screen(gaze, load, assert_true_to):
    samples = pd.DataFrame({"time": gaze.time.astype(int), "x": gaze.x + 112, "y": gaze.y + 84, "image": gaze.image})
    experiment = pm.Experiment(1024, 768, 38, 28.5, 64, "upper left", 100)
    recording = pm.Gaze(pl.from_pandas(samples), experiment, pixel_columns=["x", "y"], trial_columns="image")
    with pytest.raises(ValueError, match="1024×768, but not where the images were"):
        load(recording, pixels_per_degree=PIXELS_PER_DEGREE)
    load = functools.partial(load, screen=Screen(size=(1024, 768)))
    assert_true_to(load(recording, pixels_per_degree=PIXELS_PER_DEGREE), ms=10)

    recording.pix2deg()
    recording.pos2vel("preceding")
    recording.detect("ivt", minimum_duration=60)
    recording.compute_event_properties("location")
    in_degrees = recording.events.frame.clone()
    assert_true_to(load(recording), ["x", "y"])
    assert recording.events.frame.equals(in_degrees)


def scanpath(seed, period):
    """Noisy samples of 30 fixations, joined by saccades with a smooth course, and each one's first and last sample."""
    random = np.random.default_rng(seed)
    angles = np.cumsum(random.uniform(1.5, 4.5, 30))
    targets = (400, 300) + random.uniform(120, 250, (30, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    parts = []
    for target, following in zip(targets, np.roll(targets, -1, axis=0), strict=True):
        parts.append(np.tile(target, (int(random.uniform(140, 400) / period), 1)))
        course = (1 - np.cos(np.linspace(0, np.pi, int(48 / period) + 2)[1:-1, None])) / 2
        parts.append(target + course * (following - target))
    points = np.concatenate(parts[:-1])
    bounds = np.cumsum([0, *map(len, parts[:-1])]).reshape(-1, 2) - (0, 1)
    return 1000 + period * np.arange(len(points)), (points + random.normal(0, 0.15, points.shape)).round(1), bounds


@pytest.mark.parametrize("period", [1, 2, 4, 16])
def test_the_detector_agrees_with_pymovements_ivt(period, load):
    time, points, _ = scanpath(period, period)
    velocities = pm.transforms.numpy.pos2vel(
        points / PIXELS_PER_DEGREE, 1000 / period, "smooth" if period < 8 else "preceding"
    )
    oracle = pm.events.ivt(velocities, timesteps=time, minimum_duration=60, velocity_threshold=22).frame.to_pandas()
    centres = [points[(time >= row.onset) & (time <= row.offset)].mean(0) for row in oracle.itertuples()]

    samples = pd.DataFrame({"time": time - time[0], "x": points[:, 0], "y": points[:, 1], "image": "barn.png"})
    table = load(samples, pixels_per_degree=PIXELS_PER_DEGREE).table()
    assert len(table) == len(oracle) == 30
    np.testing.assert_allclose(table[["x", "y"]], centres, atol=0.5)
    # The two take speed over different windows, and only pymovements leaves the last sample out of a duration.
    np.testing.assert_allclose(table.onset, oracle.onset - time[0], atol=max(8, period))
    np.testing.assert_allclose(table.duration, oracle.duration + period, atol=16)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("eyes", ["L", "R", "LR"])
def test_the_asc_reader_agrees_with_pymovements(eyes, tmp_path, load):
    time, points, bounds = scanpath(0, 2)
    words = "\t".join({"L": "LEFT", "R": "RIGHT"}[eye] for eye in eyes)
    lines = [
        "** CONVERTED FROM p1.edf\nMSG\t100 DISPLAY_COORDS 0 0 799 599",
        f"MSG\t990 RECCFG CR 500 2 1 {eyes}\nMSG\t990 GAZE_COORDS 0.00 0.00 799.00 599.00",
        f"START\t1000 \t{words}\tSAMPLES\tEVENTS",
        *(f"{kind}\tGAZE\t{words}\tRATE\t 500.00\tTRACKING\tCR\tFILTER\t2" for kind in ("EVENTS", "SAMPLES")),
        "MSG\t1000 !V IMGLOAD FILL barn.png",
    ]
    first_of = dict(bounds[:, ::-1].tolist())
    for sample, (x, y) in enumerate(points):
        if sample in bounds[:, 0]:
            lines += [f"SFIX {eye}   {time[sample]}" for eye in eyes]
        values = "".join(f"\t  {x + 6 * place:.1f}\t  {y:.1f}\t  900.0" for place in range(len(eyes)))
        lines.append(f"{time[sample]}{values}\t{'.' * (1 + 2 * len(eyes))}")
        if sample in first_of:
            start, end = time[first_of[sample]], time[sample]
            x, y = points[first_of[sample] : sample + 1].mean(0)
            for place, eye in enumerate(eyes):
                lines.append(
                    f"EFIX {eye}   {start}\t{end}\t{end - start + 2}\t  {x + 6 * place:.1f}\t  {y:.1f}\t    900"
                )
    path = tmp_path / "p1.asc"
    path.write_text("\n".join([*lines, f"END\t{time[-1] + 1} \tSAMPLES\tEVENTS\tRES\t  30.00\t  30.00\n"]))

    oracle = pm.gaze.from_asc(path, events=True)
    pixels = np.array(oracle.samples["pixel"].to_list())
    clock = oracle.samples["time"].to_numpy()
    for place, eye in enumerate(words.lower().split()):
        events = oracle.events.frame.filter(pl.col("eye") == eye).to_pandas()
        own = pixels[:, 2 * place : 2 * place + 2]
        centres = [own[(clock >= row.onset) & (clock <= row.offset)].mean(0) for row in events.itertuples()]
        table = load(path, eye=eye).table()
        np.testing.assert_array_equal(table.onset, events.onset - 1000)
        np.testing.assert_array_equal(table.duration, events.duration + 2)
        np.testing.assert_allclose(table[["x", "y"]], centres, atol=0.06)

        samples = pd.DataFrame({"time": clock - 1000, "x": own[:, 0], "y": own[:, 1], "image": "barn.png"})
        detected = load(samples, pixels_per_degree=30).table()
        columns = ["x", "y", "onset", "duration"]
        np.testing.assert_allclose(load(path, eye=eye, samples=True).table()[columns], detected[columns])
