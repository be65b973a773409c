import dataclasses
import functools
import hashlib
import http.server
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.io
from PIL import Image

from saliency_torch.data import load_clarke, load_eyecrowd, load_mit1003, load_osie
from saliency_torch.data.published import clarke, eyecrowd, mit1003, osie
from saliency_torch.data.published.download import Archive


def write_osie(root, trials, under="data"):
    """`trials` maps an image's name and size to each observer's (xs, ys), or (xs, ys, durations)."""
    for folder in ("stimuli", "eye"):
        (root / under / folder).mkdir(parents=True)
    entries = np.empty((len(trials), 1), object)
    for i, ((name, size), observers) in enumerate(trials.items()):
        Image.new("RGB", size, (i, 0, 0)).save(root / under / "stimuli" / name)
        subjects = np.empty((len(observers), 1), object)
        for position, columns in enumerate(observers):
            fields = zip(["fix_x", "fix_y", "fix_duration"], np.array(columns, float), strict=False)
            subjects[position, 0] = dict(fields)
        entries[i, 0] = {"img": name, "subjects": subjects}
    scipy.io.savemat(root / under / "eye/fixations.mat", {"fixations": entries})


def test_osie_layout_with_mixed_sizes_and_empty_and_single_trials(tmp_path):
    write_osie(
        tmp_path,
        {("a.jpg", (30, 20)): [([1, 30], [1, 20]), ([], []), ([5], [6])], ("b.jpg", (9, 40)): [([9, 10], [40, 1])]},
    )
    dataset = load_osie(tmp_path)
    assert dataset.fixations[["observer", "image", "x", "y"]].to_numpy().tolist() == [
        ["1", 0, 0.5, 0.5],
        ["1", 0, 29.5, 19.5],
        ["3", 0, 4.5, 5.5],
        ["1", 1, 8.5, 39.5],
    ]
    assert dataset.log.dropped == {"Empty trials": 1, "Fixations off the image": 1}


def test_osies_two_blocks_are_not_pooled(tmp_path):
    write_osie(tmp_path, {(name, (9, 9)): [([1], [1])] for name in ("1300.jpg", "1301.jpg")})
    assert load_osie(tmp_path).observers == ["1", "1a"]
    assert load_osie(tmp_path, pool_blocks=True).observers == ["1"]


TIMED = {("a.jpg", (30, 20)): [([1, 30, 9], [1, 20, 9], [200, 50, 310]), ([], [], []), ([5], [6], [120])]}


@pytest.mark.parametrize(
    ("load", "under", "pixels_per_degree"),
    [(load_osie, "data", 24), (load_mit1003, "data/mit", 35), (load_mit1003, "data", 35), (load_eyecrowd, "data", 26)],
)
def test_durations_side_tables_and_selection(tmp_path, load, under, pixels_per_degree):
    write_osie(tmp_path, TIMED, under)
    observers = pd.DataFrame({"observer": [1, 3], "age": [20, 30]})
    dataset = load(tmp_path, observers=observers, select="duration >= 80")
    assert dataset.pixels_per_degree == pixels_per_degree
    assert dataset.table()[["order", "x", "duration", "age", "scored"]].to_numpy().tolist() == [
        [1, 0.5, 200, 20, True],
        [3, 8.5, 310, 20, True],
        [1, 4.5, 120, 30, True],
    ]
    assert dataset.saccades.empty


def test_a_wrong_root_or_a_damaged_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"`root` to the folder that holds data/mit/eye"):
        load_mit1003(tmp_path)
    write_osie(tmp_path, TIMED)
    path = tmp_path / "data/eye/fixations.mat"
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(ValueError, match=r"fixations\.mat is damaged"):
        load_eyecrowd(tmp_path)


def test_clarkes_times_and_cross(tmp_path):
    for folder in ("images", "annotations"):
        (tmp_path / "stimuli" / folder).mkdir(parents=True)
    Image.new("RGB", (30, 20)).save(tmp_path / "stimuli/images/a.jpg")
    Image.new("L", (30, 20), 1).save(tmp_path / "stimuli/annotations/a.png")
    rows = ["1,1,1,7,200,15,10", "1,1,2,230,400,3,4", "1,1,3,NaN,NaN,NaN,NaN", "1,1,4,700,950,20,8"]
    (tmp_path / "ProcessedFixations.txt").write_text("\n".join(rows))
    dataset = load_clarke(tmp_path)
    assert dataset.fixations[["order", "onset", "duration", "scored", "follows"]].to_numpy().tolist() == [
        [1, 7, 193, False, False],
        [2, 230, 170, True, True],
        [4, 700, 250, True, False],
    ]
    assert load_clarke(tmp_path, select="onset < 500").table().order.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("load", "folder", "counts"),
    [(load_mit1003, "mit1003", [668, 15, 9944, 69_685]), (load_eyecrowd, "eyecrowd", [400, 16, 6398, 101_027])],
)
def test_real_sets_in_osies_layout(real_data, load, folder, counts):
    dataset = load(real_data / folder)
    assert list(dataset.summary().values())[:4] == counts
    assert 150 < dataset.table().duration.median() < 300


def test_real_counts(real_data):
    assert list(load_osie(real_data / "osie").summary().values())[:4] == [400, 15, 6000, 56_521]
    dataset = load_clarke(real_data / "clarke")
    assert (len(dataset.stimuli), len(dataset.observers), len(dataset.fixations)) == (100, 24, 33_865 - 212)
    assert dataset.summary()["Outlined objects"] == 2828
    assert dataset.fixations[~dataset.fixations.scored][["x", "y"]].std().max() < 10


@pytest.fixture
def served(tmp_path):
    """The URL of `tmp_path / "archive.zip"` on a local server."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/archive.zip"
        server.shutdown()


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("fault", ["missing", "cut short", "altered"])
def test_a_broken_download_leaves_nothing_and_the_next_one_works(tmp_path, served, fault):
    archive = Archive("toy", "a/b", "c", ("data/",), {"data/x": hashlib.sha256(b"right").hexdigest()})

    def publish(content):
        with zipfile.ZipFile(tmp_path / "archive.zip", "w") as file:
            file.writestr("b-c/data/x", content)
            file.writestr("b-c/code.m", "not wanted")

    if fault != "missing":
        publish("wrong" if fault == "altered" else "right")
    if fault == "cut short":
        (tmp_path / "archive.zip").write_bytes((tmp_path / "archive.zip").read_bytes()[:100])
    with pytest.raises(OSError, match="`root`"):
        archive.fetch(served, tmp_path / "store")
    assert not [path for path in (tmp_path / "store").iterdir() if path.suffix != ".lock"]
    publish("right")
    root = archive.fetch(served, tmp_path / "store")
    assert [path.name for path in root.rglob("*")] == ["data", "x"]
    (tmp_path / "archive.zip").unlink()
    assert archive.fetch(served, tmp_path / "store") == root


@pytest.mark.parametrize("module", [clarke, osie])
def test_the_real_files_pass_their_checksums(real_data, tmp_path, served, monkeypatch, module):
    name = module.ARCHIVE.name
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as file:
        for path in (real_data / name).rglob("*"):
            file.write(path, f"repository/{path.relative_to(real_data / name)}")
    # The test data's fixations.mat is a part of the published one.
    checksums = {key: value for key, value in module.ARCHIVE.checksums.items() if "eye" not in key}
    monkeypatch.setattr(module, "ARCHIVE", dataclasses.replace(module.ARCHIVE, checksums=checksums))
    monkeypatch.setattr("platformdirs.user_data_path", lambda _: tmp_path / "store")
    assert len(getattr(module, f"load_{name}")(url=served).stimuli) == {"clarke": 100, "osie": 400}[name]


@pytest.mark.parametrize(("module", "under"), [(mit1003, "data/mit"), (eyecrowd, "data")])
def test_a_download_keeps_the_published_folders(tmp_path, served, monkeypatch, module, under):
    write_osie(tmp_path / "repository", TIMED, under)
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as file:
        for path in (tmp_path / "repository").rglob("*"):
            file.write(path, path.relative_to(tmp_path))
    monkeypatch.setattr("platformdirs.user_data_path", lambda _: tmp_path / "store")
    assert len(getattr(module, f"load_{module.ARCHIVE.name}")(url=served).fixations) == 4
