import dataclasses
import functools
import hashlib
import http.server
import threading
import zipfile

import numpy as np
import pytest
import scipy.io
from PIL import Image

from saliency_torch.data import load_clarke, load_osie
from saliency_torch.data.published import clarke, osie
from saliency_torch.data.published.download import Archive


def write_osie(root, trials):
    """`trials` maps an image's name and size to each observer's (xs, ys)."""
    for folder in ("stimuli", "eye"):
        (root / "data" / folder).mkdir(parents=True)
    entries = np.empty((len(trials), 1), object)
    for i, ((name, size), observers) in enumerate(trials.items()):
        Image.new("RGB", size, (i, 0, 0)).save(root / "data/stimuli" / name)
        subjects = np.empty((len(observers), 1), object)
        subjects[:, 0] = [{"fix_x": np.array(x, float), "fix_y": np.array(y, float)} for x, y in observers]
        entries[i, 0] = {"img": name, "subjects": subjects}
    scipy.io.savemat(root / "data/eye/fixations.mat", {"fixations": entries})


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
    with pytest.raises(OSError, match=r"data\.root"):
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
