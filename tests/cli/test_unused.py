"""A setting that an experiment cannot use is refused before any work."""

from pathlib import Path

import pandas as pd
import pytest

IMAGES = "data=files data.images=images device=cpu"
FIXATIONS = f"{IMAGES} data.fixations=fixations.csv"


@pytest.fixture(autouse=True)
def side_tables(lab, tmp_path):
    observers = pd.DataFrame({"observer": ["ann", "bob", "cy"], "group": ["a", "a", "b"], "age": [20, 30, 40]})
    observers.drop(columns="age").to_csv(tmp_path / "groups.csv", index=False)
    observers.drop(columns="group").to_csv(tmp_path / "ages.csv", index=False)
    observers.to_csv(tmp_path / "people.csv", index=False)
    stimuli = pd.DataFrame({"image": [f"{image}.png" for image in range(6)], "kind": list("ppqqqq")})
    stimuli.to_csv(tmp_path / "stimuli.csv", index=False)
    trials = observers[["observer"]].merge(stimuli, how="cross").rename(columns={"kind": "task"})
    trials.to_csv(tmp_path / "trials.csv", index=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "experiment=evaluate fit=exact",
            "experiment=evaluate does not use fit. Leave it out, or choose experiment=obs",
        ),
        ("experiment=observers model=gbvs", "experiment=observers does not use model."),
        ("experiment=inspect model.map_size=16", "does not use model.map_size"),
        ("experiment=compare experiment.runs=. data=osie", "experiment=compare does not use data."),
        ("launcher=joblib", "Add -m"),
        ("data=osie data.root=here data.url=there", "data.url is not used"),
        ("experiment=maps experiment.to_cache=true experiment.arrays=true", "experiment.arrays is not used"),
        (f"{FIXATIONS} data.samples=false data.velocity_deg_s=30", "not used where data.samples is false"),
        ("data.condition_by=observers", "data.condition_by is not used where data.condition is null"),
        (f"experiment=inspect {FIXATIONS} data.outline_coordinates=screen", "data.outline_coordinates is not used"),
        ("experiment=maps experiment.to_cache=true cache=null", "needs a cache"),
        (f"{FIXATIONS} data.outlines=any", "experiment=evaluate does not use data.outlines"),
        (f"experiment=maps {FIXATIONS}", "experiment=maps does not use data.fixations"),
        ("experiment=maps data=osie data.pool_blocks=true", "experiment=maps does not use data.pool_blocks"),
        (f"experiment=maps {IMAGES} data.screen.size=[800,600]", "data.screen.size is about fixations"),
        (f"experiment=inspect {IMAGES} data.columns.x=left", "data.columns.x is about fixations"),
        (f"{FIXATIONS} data.observers=groups.csv", "Groups are compared by experiment=observers"),
        (f"{FIXATIONS} data.observers=groups.csv data.select=order>1", "Groups are compared by experiment=observers"),
        (f"experiment=objects {FIXATIONS} data.observers=people.csv", "objects does not use data.observers"),
        (f"experiment=observers {FIXATIONS} data.observers=ages.csv", "a column named 'group'"),
        (f"experiment=personalize {FIXATIONS} data.trials=trials.csv", "Select by its columns ('task')"),
        (f"experiment=maps {IMAGES} data.stimuli=stimuli.csv", "experiment=maps does not use data.stimuli"),
    ],
)
def test_refusals(command, arguments, message):
    assert message in command(*arguments.split(), "out=out", fails=True)
    assert [path.name for path in Path("out").glob("[!.]*")] == ["saliency-run.json"]


@pytest.mark.parametrize(
    ("arguments", "maps"),
    [
        (f"{IMAGES} data.stimuli=stimuli.csv data.select=kind=='p'", 2),
        (f"{FIXATIONS} data.trials=trials.csv data.select=task!='p'", 4),
        (f"{FIXATIONS} data.observers=groups.csv data.select=group=='a'", 6),
    ],
)
def test_a_selection_uses_the_tables_that_it_reads(command, arguments, maps):
    command("experiment=maps", "model=contrast", *arguments.split(), "out=out")
    assert len(list(Path("out/maps").iterdir())) == maps


def test_tables_that_give_the_images_are_used(command):
    rows = pd.read_csv("fixations.csv")
    rows["trial"] = rows.pop("image").str[0].astype(int) + 1
    rows.to_csv("fixations.csv", index=False)
    trials = pd.DataFrame({"trial": range(1, 7), "image": [f"item{trial}" for trial in range(6)], "task": "look"})
    trials.to_csv("trials.csv", index=False)
    pd.read_csv("stimuli.csv").assign(id=trials.image).to_csv("stimuli.csv", index=False)
    tables = ["data.trials=trials.csv", "data.stimuli=stimuli.csv"]
    command("experiment=maps", "model=contrast", *FIXATIONS.split(), *tables, "data.select=trial<=2", "out=out")
    assert sorted(path.name for path in Path("out/maps").iterdir()) == ["0.png", "1.png"]


def test_evaluate_writes_other_columns_and_says_that_it_compares_no_groups(command):
    printed = command(*FIXATIONS.split(), "model=contrast", "data.observers=people.csv", "out=out")
    assert "groups are not compared" in printed
    assert "groups are not compared" in Path("out/report.html").read_text(encoding="utf-8")
    assert set(pd.read_csv("out/fixation_scores.csv").age) == {20, 30, 40}


def test_a_sweep_refuses_only_what_none_of_its_experiments_uses_or_what_it_would_sweep_in_vain(command):
    sweep = ["-m", "experiment=maps,inspect", *FIXATIONS.split()]
    printed = command(*sweep, "model=contrast", "out=shared")
    assert "experiment=inspect does not use model, which is for the sweep's other experiments." in printed

    assert command(*sweep, "fit=svm", "out=nobody", fails=True).count("failed: experiment=") == 3

    failures = command(*sweep, "model=contrast,itti_koch", "out=swept", fails=True).splitlines()[1:]
    assert [Path(line.partition(": ")[0]).name for line in failures] == ["2", "3"]
    assert Path("swept/1/maps/0.png").exists()
