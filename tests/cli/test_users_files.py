"""No run harms a user's file, hides it, or takes its own results for data."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import saliency_torch as st
from saliency_torch.data import MapFolder, load_files
from saliency_torch.data.finding import find_files
from saliency_torch.models import RingModel
from saliency_torch.studies.inspect import inspect_data
from saliency_torch.studies.maps import write_maps

STORED = Path(__file__).parents[1] / "stored"
MAPS = ["experiment=maps", "model=contrast", "data=files", "device=cpu", "progress=false"]


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def status(folder):
    return json.loads(Path(folder, "saliency-run.json").read_text())["status"]["0"]


def test_inspect_beside_the_users_table_is_refused_and_leaves_nothing(command, lab, tmp_path):
    before = files_in(tmp_path)
    assert "fixations.csv exists" in command("experiment=inspect", *lab, "out=.", fails=True)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("name", ["fixation_scores.csv", "report.html", "saliency-run.json"])
def test_any_file_with_a_results_name_stays(command, lab, name):
    Path("out").mkdir()
    Path("out", name).write_text("my own")
    assert name in command(*lab, "model=contrast", "out=out", fails=True)
    assert Path("out", name).read_text() == "my own"
    assert not Path("out/scores.csv").exists()


def test_a_repeat_keeps_its_earlier_result_but_refuses_a_file_that_was_put_there_since(command, lab):
    command("experiment=inspect", *lab, "out=out")
    first = Path("out/fixations.csv").read_bytes()
    Path("out/fixations.csv.old1").write_text("my own")
    pd.read_csv("fixations.csv")[:-1].to_csv("fixations.csv", index=False)
    command("experiment=inspect", *lab, "out=out")
    assert Path("out/fixations.csv.old2").read_bytes() == first != Path("out/fixations.csv").read_bytes()
    assert Path("out/fixations.csv.old1").read_text() == "my own"

    shutil.copy("fixations.csv", "out")
    before = files_in("out")
    assert "not as this program wrote it" in command("experiment=inspect", *lab, "out=out", fails=True)
    assert files_in("out") == before


@pytest.mark.parametrize("place", ["eye", "eye/**/*.csv"])
@pytest.mark.parametrize("out", ["eye", "eye/later", "eye/later/check"])
def test_an_out_among_the_tables_neither_hides_them_nor_is_read(command, lab, place, out):
    Path("eye/later").mkdir(parents=True)
    for observer, rows in pd.read_csv("fixations.csv").groupby("observer"):
        rows.to_csv(f"eye/{observer}.csv" if observer == "ann" else f"eye/later/{observer}.csv", index=False)
    expected = find_files(place, [".csv", ".json"], "")
    for _ in range(2):
        command("experiment=inspect", *lab, f"data.fixations={place}", f"out={out}")
        assert find_files(place, [".csv", ".json"], "") == expected
    assert len(expected) == 3
    assert not list(Path(out).glob("*.old*"))


@pytest.mark.parametrize("place", ["images", "images/**/*.*g"])
def test_maps_among_the_images_are_not_images_but_a_folder_of_the_users_with_such_a_name_is(lab, tmp_path, place):
    (tmp_path / "images/arrays").mkdir()
    shutil.copy(tmp_path / "images/0.png", tmp_path / "images/arrays/mine.png")
    dataset = load_files(tmp_path / place)
    write_maps(dataset, st.MultiscaleContrast(), tmp_path / "images")
    shutil.copy(tmp_path / "images/0.png", tmp_path / "images/maps/added.png")
    names = {stimulus.name for stimulus in load_files(tmp_path / place).stimuli}
    assert names == {stimulus.name for stimulus in dataset.stimuli} | {"maps/added.png"}
    assert "arrays/mine.png" in names


def test_results_are_read_where_their_own_folder_is_named(command, lab):
    command(*MAPS, "data.images=images", "out=out")
    assert len(load_files("out/maps").stimuli) == len(load_files("out/maps/*.png").stimuli) == 6
    with pytest.raises(ValueError, match="only results of this program"):
        load_files("out")


def test_write_maps_spares_inputs_and_other_files(lab, tmp_path, workspace):
    dataset = load_files(tmp_path / "images")
    (tmp_path / "mine/overlays").mkdir(parents=True)
    Image.new("L", (9, 9)).save(tmp_path / "mine/overlays/5.jpg")
    write_maps(dataset, st.MultiscaleContrast(), tmp_path / "out", workspace)
    before = files_in(tmp_path)
    with pytest.raises(FileExistsError, match=r"5\.jpg exists"):
        write_maps(dataset, st.MultiscaleContrast(), tmp_path / "mine", workspace)
    with pytest.raises(FileExistsError, match="holds the input"):
        write_maps(load_files(tmp_path / "out/maps"), st.MultiscaleContrast(), tmp_path / "out", workspace)
    with pytest.raises(FileExistsError, match="holds the input"):
        write_maps(dataset, MapFolder(tmp_path / "out/maps"), tmp_path / "out", workspace)
    assert files_in(tmp_path) == before


def test_save_spares_inputs_other_files_and_the_commands_runs(command, lab, tmp_path):
    command("experiment=inspect", *lab, "out=run")
    results = inspect_data(load_files("images", "fixations.csv").select("order > 1"))
    results.save("check")
    again = inspect_data(load_files("images", "check/fixations.csv").select("order > 2"))
    before = files_in(tmp_path)
    for folder, problem in {".": "read as data", "check": "read as data", "run": "another run"}.items():
        with pytest.raises(FileExistsError, match=problem):
            again.save(folder)
    assert files_in(tmp_path) == before

    results.save("twice")
    again.save("twice")
    assert Path("twice/fixations.csv.old1").read_bytes() == Path("check/fixations.csv").read_bytes()


def test_a_model_replaces_only_a_saved_model(tmp_path):
    model = RingModel.load(STORED / "v1/ring.safetensors")
    (tmp_path / "mine").write_text("my own")
    with pytest.raises(FileExistsError, match="not a model"):
        model.save(tmp_path / "mine")
    assert (tmp_path / "mine").read_text() == "my own"

    shutil.copy(STORED / "v1/gaze.safetensors", tmp_path / "model")
    model.save(tmp_path / "model")
    assert (tmp_path / "model.old1").read_bytes() == (STORED / "v1/gaze.safetensors").read_bytes()


def test_hydra_replaces_only_the_config_of_an_earlier_sweep(command, lab):
    sweep = ["-m", *MAPS, "data.images=images", "out=sweep"]
    command(*sweep)
    command(*sweep)
    Path("sweep/multirun.yaml").write_text("my own")
    assert "multirun.yaml exists" in command(*sweep, fails=True)
    assert Path("sweep/multirun.yaml").read_text() == "my own"


def test_a_failed_run_gives_way_and_a_finished_one_does_not(command, lab):
    command(*MAPS, "data.images=nowhere", "out=out", fails=True)
    assert status("out") == "failed: nowhere does not exist. Check data.images."
    command(*MAPS, "data.images=images", "out=out")
    assert "another run (seed was 0)" in command(*MAPS, "data.images=images", "seed=1", "out=out", fails=True)
    shutil.move("images", "moved")
    command(*MAPS, "data.images=images", "out=out", fails=True)
    assert status("out") == "done"


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe is another error there")
def test_a_closed_pipe_fails_no_run(lab, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [sys.executable, "-u", "-m", "saliency_torch.cli", "-m", *lab, "model=contrast", "progress=true"]
    done = subprocess.run([*arguments, "seed=0,1", "out=out"], cwd=tmp_path, stdout=writer, stderr=writer)
    os.close(writer)
    assert (done.returncode, status(tmp_path / "out/0"), status(tmp_path / "out/1")) == (0, "done", "done")
