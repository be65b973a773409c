"""Runs share a leaderboard if, and only if, they scored the same data."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from saliency_torch.data import load_files
from saliency_torch.studies.compare import compare

STORED = Path(__file__).parents[1] / "stored"
STORED_RUN = ["data.images=3", "data.people=2", "device=cpu", "progress=false"]


def entries(runs):
    board = compare(runs).tables["leaderboard"]
    return sorted(sorted(zip(rows.entry, rows.runs, strict=True)) for _, rows in board.groupby("comparison"))


def move_one_fixation():
    rows = pd.read_csv("fixations.csv")
    rows.loc[3, "x"] = 60
    rows.to_csv("fixations.csv", index=False)


def as_format_1(folder):
    record = json.loads(Path(folder, "saliency-run.json").read_text())
    settings = record["settings"] | {"data.screen.origin": 0}
    settings = {key: value for key, value in settings.items() if key not in ("data.select", "data.screen.y_up")}
    earlier = {"format": 1, "settings": settings, "status": record["status"], "headline": record["headline"]}
    Path(folder, "saliency-run.json").write_text(json.dumps(earlier))
    scores = pd.read_csv(Path(folder, "scores.csv")).drop(columns="trial")
    scores.to_csv(Path(folder, "scores.csv"), index=False, float_format="%.7g")


def test_runs_are_grouped_by_content_and_not_by_name(command, lab):
    command(*lab, "model=contrast", "out=runs/a")
    shutil.copy("fixations.csv", "copy.csv")
    command(*lab, "model=itti_koch", "data.fixations=copy.csv", "out=runs/b")
    move_one_fixation()
    command(*lab, "model=gbvs", "out=runs/c")
    assert entries("runs") == [[("model=contrast", 1), ("model=itti_koch", 1)], [("model=gbvs", 1)]]
    assert "ranked apart" in command("experiment=compare", "experiment.runs=runs")
    assert not compare(["runs/a", "runs/b"]).report.notices


def test_runs_of_format_1_are_grouped_by_their_tables(command, lab):
    command(*lab, "model=contrast", "out=runs/a")
    command(*lab, "model=itti_koch", "out=runs/b")
    move_one_fixation()
    command(*lab, "model=gbvs", "out=runs/c")
    command(*lab, "model=contrast", "seed=1", "out=runs/d")
    together = [("model=contrast", 1), ("model=itti_koch", 1)]
    for folder in "abc":  # First beside runs of format 2, and at last among themselves.
        as_format_1(f"runs/{folder}")
        assert entries(["runs/a", "runs/b", "runs/c"]) == [together, [("model=gbvs", 1)]]
    assert entries(["runs/a", "runs/d"]) == [[("model=contrast", 1)], [("model=contrast", 1)]]


def test_a_stored_run_of_format_1_shares_a_board_with_new_ones(command):
    command("-m", *STORED_RUN, "model=gbvs,itti_koch", "seed=1", "out=new")
    assert entries([STORED / "v1/run", "new"]) == [[("model=gbvs", 2), ("model=itti_koch", 1)]]


def test_repeating_a_run_of_format_1_loses_nothing(command):
    shutil.copytree(STORED / "v1/run", "run")
    assert "another run (seed was 0)" in command(*STORED_RUN, "seed=1", "out=run", fails=True)
    command(*STORED_RUN, "out=run")
    for name in ("scores.csv", "saliency-run.json"):
        kept = Path("run", f"{name}.old1").read_bytes()
        stored = (STORED / "v1/run" / name).read_bytes()
        assert kept == stored
    assert json.loads(Path("run/saliency-run.json").read_text())["format"] == 2
    assert compare("run").tables["leaderboard"].value.item() == pytest.approx(1.42811, abs=1e-4)


def test_selections_are_swept_and_each_gets_its_own_board(command):
    command("-m", *STORED_RUN, "model=contrast", "data.select=order <= 4, order in [5, 6], null", "out=sweep")
    titles = compare("sweep").tables["leaderboard"].comparison
    assert [title.partition("data.select=")[2] for title in titles] == ["order <= 4", "order in [5, 6]", "None"]
    counts = [pd.read_csv(f"sweep/{job}/scores.csv").query("metric == 'nss'").fixations.max() for job in range(3)]
    assert counts == [3, 2, 12]


def test_the_table_of_all_metrics_has_each_run_s_means_and_the_baselines(command):
    command("-m", *STORED_RUN, "model=contrast,itti_koch", "out=sweep")
    results = compare(["sweep", STORED / "v1/run"])
    table = results.tables["metrics"].set_index("entry")
    assert {"center", "human"} <= set(table.index[table.baseline])

    scores = pd.read_csv("sweep/1/scores.csv").query("model == 'itti_koch'")
    for metric, rows in scores.groupby("metric"):
        by_image = [np.average(own.value, weights=own.fixations) for _, own in rows.groupby("image")]
        assert table.at["model=itti_koch", metric] == pytest.approx(np.mean(by_image))
    assert {"GBVS", "Itti–Koch", "centre bias"} <= set(results.report.tables[0].rows.Model)

    [maps] = [figure for figure in results.report.figures if figure.pictures]
    assert len(maps.pictures) == 3 * maps.columns == 9  # The run of format 1 has no maps.
    assert {picture.caption for picture in maps.pictures[1:3]} == {"multiscale contrast", "Itti–Koch"}
    assert maps.pictures[1].jpeg != maps.pictures[2].jpeg
    assert any("This data is simulated" in notice and "sweep/0" in notice for notice in results.report.notices)
    assert "corrected p" in results.report.findings[0]
    assert "over images only" in compare("sweep", "kl").report.findings[0]
    assert "Itti, L., Koch, C." in " ".join(results.report.references)
    assert json.loads(Path("sweep/0/saliency-run.json").read_text())["versions"]["pandas"] == pd.__version__


def test_runs_without_a_score_are_listed_with_their_findings(command):
    printed = command("experiment=regions", "model=contrast", "data.images=5", "data.people=4", "out=runs/a")
    results = compare("runs")
    assert results.tables["leaderboard"].empty
    [table] = results.report.tables
    assert len(table.rows) > 0
    assert all(finding in printed for finding in table.rows.Finding)
    assert "1 of 1 runs finished" in results.report.html({})


def test_a_copy_without_hidden_files_still_knows_its_figures(command, lab):
    command(*lab, "model=contrast", "out=run")
    shutil.copytree("run", "images/copy", ignore=shutil.ignore_patterns(".*"))
    assert len(list(Path("images/copy/figures").glob("*.png"))) > 0
    assert len(load_files("images").stimuli) == 6
