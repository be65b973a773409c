"""The command, as users run it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import saliency_torch as st
from saliency_torch.conf import experiment
from saliency_torch.data import read_image

PROJECT = Path(__file__).parents[1]
SMALL = ["data.images=6", "data.people=4", "device=cpu"]
COMMAND = [sys.executable, "-m", "saliency_torch.cli"]


@pytest.fixture
def run(tmp_path):
    def command(*arguments, fails=False, **options):
        done = subprocess.run([*COMMAND, *arguments], cwd=tmp_path, capture_output=True, text=True, **options)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    return command


@pytest.fixture
def photos(tmp_path):
    rng = np.random.default_rng(0)
    for name, size in {
        "a.jpg": (40, 50),
        "a.png": (33, 21),
        "a.jpg.png": (40, 50),
        "sub/a.bmp": (40, 50),
        "b.tif": (9, 9),
    }.items():
        (path := tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 255, (*size, 3), np.uint8)).save(path)
    return ["experiment=maps", "data=files", "data.images=photos", "device=cpu"]


def contents(folder, pattern="*/**/*.*"):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.glob(pattern)
        if not path.name.startswith(".")
    }


def test_help_has_an_example_of_every_experiment(run):
    text = run("--help")
    assert all(f"saliency-torch experiment={name}" in text for name in experiment.CHOICES)


def test_maps_keep_every_image_apart_and_name_the_unreadable_one(run, photos, tmp_path):
    (tmp_path / "photos/broken.jpg").write_text("not a picture")
    assert "broken.jpg" in run(*photos, "experiment.arrays=true", "out=photos/out", fails=True)
    out = tmp_path / "photos/out"
    assert set(contents(out / "maps", "**/*.png")) == {"a.jpg.png", "a.png.png", "a.jpg.png.png", "sub/a.png", "b.png"}
    expected = st.GBVS()(read_image(tmp_path / "photos/a.png"))[0, 0].numpy()
    np.testing.assert_allclose(np.load(out / "arrays/a.png.npy"), expected, atol=1e-5)
    np.testing.assert_allclose(read_image(out / "maps/a.png.png")[0, 0], expected, atol=0.0021)

    written, old = (out / "maps/sub/a.png").stat().st_mtime_ns, (out / "maps/b.png").read_bytes()
    (tmp_path / "photos/broken.jpg").unlink()
    Image.effect_noise((20, 20), 50).save(tmp_path / "photos/b.tif")
    run(*photos, "experiment.arrays=true", "out=photos/out")
    assert (out / "maps/sub/a.png").stat().st_mtime_ns == written
    assert (out / "maps/b.png.old1").read_bytes() == old != (out / "maps/b.png").read_bytes()
    assert len(contents(out / "maps", "**/*.png")) == 5


def test_shards_and_a_killed_run_both_end_as_a_whole_run_does(run, tmp_path):
    maps = ["experiment=maps", "model=liu", "data.images=16", "device=cpu"]
    run(*maps, "out=whole")
    run("-m", *maps, "experiment.shard=range(3)", "experiment.shards=3", "out=shards")
    run("-m", *maps, "experiment.shard=0,1", "experiment.shards=2", "experiment.to_cache=true", "cache=filled")
    filled = set(contents(tmp_path / "filled"))
    run(*maps[1:], "cache=filled")
    # No map is new: only the baselines' tuning and scores, the flat map's scores and the ceiling's other observers.
    assert len(set(contents(tmp_path / "filled")) - filled) == 4
    with subprocess.Popen([*COMMAND, *maps, "out=killed"], cwd=tmp_path) as process:
        while process.poll() is None and not list(tmp_path.glob("killed/maps/*.png")):
            time.sleep(0.005)
        process.kill()
    run(*maps, "out=killed")
    assert contents(tmp_path / "whole") == contents(tmp_path / "shards") == contents(tmp_path / "killed")


@pytest.mark.skipif(sys.platform == "win32", reason="limits file sizes")
def test_a_run_that_cannot_write_resumes_to_the_same_result(run, tmp_path):
    import resource

    def full_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    assert "could not be written" in run(*SMALL, "out=resumed", fails=True, preexec_fn=full_disk)
    run(*SMALL, "out=resumed")
    run(*SMALL, "out=whole", "cache=null")
    assert contents(tmp_path / "resumed", "*.*") == contents(tmp_path / "whole", "*.*")
    before = contents(tmp_path / "whole", "*.*")
    assert "another run (seed was 0)" in run(*SMALL, "out=whole", "seed=1", fails=True)
    assert contents(tmp_path / "whole", "*.*") == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.channels=XY", "channels"),
        ("device=cuda:99", "device=auto"),
        ("data=osie data.root=nowhere", "data.root"),
        ("data=files data.images=José(2)/[a]", "José(2)/[a] does not exist"),
        ("out=mine", "report.html exists"),
    ],
)
def test_a_mistake_gets_one_message(run, tmp_path, arguments, message):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/report.html").write_text("my own")
    text = run(*arguments.split(), "progress=false", fails=True)
    assert text.startswith("saliency-torch: ")
    assert message in text
    assert (tmp_path / "mine/report.html").read_text() == "my own"


def test_sweeps_equal_single_runs_on_every_launcher_and_compare_gathers_them(run, tmp_path):
    run(*SMALL, "model=itti_koch", "seed=1", "out=alone", "cache=null")
    for launcher in ("joblib", "submitit_local"):
        run("-m", *SMALL, f"launcher={launcher}", "model=gbvs,itti_koch", "seed=1", f"out={launcher}")
    run("-m", *SMALL, "model=itti_koch", "model.blur=7,0.03", "seed=0,1", "out=basic", fails=True)
    for job in ("joblib/1", "submitit_local/1", "basic/3"):
        assert (tmp_path / job / "scores.csv").read_bytes() == (tmp_path / "alone/scores.csv").read_bytes()

    text = run("experiment=compare", "experiment.runs=[basic,joblib]", "out=board")
    assert "4 of 6 runs finished" in text
    assert "failed: expected model.blur" in text
    board = pd.read_csv(tmp_path / "board/leaderboard.csv").set_index("entry")
    headline = json.loads((tmp_path / "joblib/0/saliency-run.json").read_text())["headline"]
    assert board.value["model=gbvs"] == pytest.approx(headline["value"], abs=1e-5)
    assert sorted(board.runs) == [1, 3]
    assert len(pd.read_csv(tmp_path / "board/tests.csv")) == 1


def test_your_own_module_joins_in_and_a_job_returns_its_score(run, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import torch, hydra.experimental.callback as c\n"
        "class Red(torch.nn.Module):\n"
        "    def __init__(self, plane): super().__init__(); self.plane = plane\n"
        "    def forward(self, images): return images[:, self.plane, ::4, ::4]\n"
        "class Show(c.Callback):\n"
        "    def on_job_end(self, config, job_return, **_): print('returned', job_return.return_value)\n"
    )
    arguments = [
        "model=custom",
        "model._target_=mine.Red",
        "+model.plane=0",
        "+hydra.callbacks.show._target_=mine.Show",
    ]
    text = run(*SMALL, *arguments, "out=out")
    scores = pd.read_csv(tmp_path / "out/scores.csv").query("model == 'red' and metric == 'nss'")
    assert float(text.split("returned ")[1].split()[0]) == pytest.approx(scores.value.mean(), abs=1e-5)


FAULTY = """
import os, weakref, torch
made = []
class Faulty(torch.nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.fault = fault
    def forward(self, images):
        alive = sum(reference() is not None for reference in made)
        made.append(weakref.ref(scratch := torch.ones(9)))
        if self.fault == "memory":
            torch.empty(2**60, dtype=torch.uint8)
        raise KeyError(f"{self.fault}: {alive} alive, GPUs {os.environ.get('CUDA_VISIBLE_DEVICES')}", scratch)
"""
FAULTY_MAPS = ["experiment=maps", "data.images=2", "device=cpu", "model=custom", "model._target_=faulty.Faulty"]


def failing_sweep(folder, *arguments, gpus=None):
    (folder / "faulty.py").write_text(FAULTY)
    environment = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    environment |= {"CUDA_VISIBLE_DEVICES": gpus} if gpus else {}
    command = [*COMMAND, "-m", *FAULTY_MAPS, *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    return done.stderr


def test_failed_jobs_free_their_tensors_and_are_all_named(tmp_path):
    text = failing_sweep(tmp_path, "+model.fault=first,memory,last")
    assert "first: 0 alive" in text
    assert "faulty runs out of memory on cpu, even with one image" in text
    assert "last: 0 alive" in text


@pytest.mark.parametrize(("gpus", "faults"), [("2,3", "first,last"), (None, "last")])
def test_local_submitit_jobs_see_the_commands_gpus(tmp_path, gpus, faults):
    text = failing_sweep(tmp_path, "launcher=submitit_local", f"+model.fault={faults}", gpus=gpus)
    assert f"last: 0 alive, GPUs {gpus}" in text


def test_pytest_benchmark_cannot_stop_the_tests(pytestconfig):
    assert pytestconfig.pluginmanager.is_blocked("benchmark")


def test_the_wheel_holds_everything_and_runs_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        PROJECT,
        source,
        ignore=shutil.ignore_patterns(".*", "build", "outputs", "multirun", "*.egg-info", "__pycache__"),
    )
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source], check=True)
    wheel = next(tmp_path.glob("*.whl"))
    expected = {
        path.relative_to(source).as_posix()
        for folder in ("saliency_torch", "conf")
        for path in (source / folder).rglob("*.*")
    }
    with zipfile.ZipFile(wheel) as archive:
        assert expected <= {name.replace("saliency_torch/conf", "conf") for name in archive.namelist()}
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", wheel], check=True)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    where = subprocess.check_output(
        [sys.executable, "-c", "import saliency_torch.conf as c; print(c.__file__)"], **options
    )
    assert str(tmp_path / "site") in where.decode()
    subprocess.run(
        [tmp_path / "site/bin/saliency-torch", "-m", "experiment=inspect,observers", *SMALL, "out=out"],
        check=True,
        **options,
    )
    assert len(list(tmp_path.glob("out/*/report.html"))) == 2
