"""Settings reach their functions with the right types and defaults, and text reaches them as typed."""

import dataclasses
import inspect

import hydra
import pytest
import yaml

from saliency_torch.cli import schemas
from saliency_torch.cli.unused import USES
from saliency_torch.conf import NEEDED

CHOICES = [(group, name) for group, choices in schemas.GROUPS.items() for name in choices if name != "custom"]


def differences(settings):
    """The settings of a dataclass whose defaults are not those of its target."""
    parameters = inspect.signature(hydra.utils.get_object(settings._target_)).parameters
    for name, value in vars(settings).items():
        if name == "_target_":
            continue
        default = parameters[name].default
        if hasattr(value, "_target_"):
            yield from differences(value)
        elif dataclasses.is_dataclass(value):
            yield from (role for role, heading in vars(value).items() if heading is not None)
        elif default is inspect.Parameter.empty:
            yield from [name] if value != NEEDED else []
        elif value != (list(default) if isinstance(default, tuple) else default):
            yield name


@pytest.mark.parametrize(("group", "name"), CHOICES)
def test_defaults_are_those_of_the_function(group, name):
    spelled_out = ["features"] if name == "observers" else []  # None stands for these layers in Python.
    assert list(differences(schemas.GROUPS[group][name]())) == spelled_out


@pytest.mark.parametrize("name", schemas.GROUPS["experiment"])
def test_each_experiment_is_listed_with_the_groups_that_its_function_takes(name):
    parameters = inspect.signature(hydra.utils.get_object(schemas.GROUPS["experiment"][name]._target_)).parameters
    assert {"dataset", "model", "fit"} & set(parameters) == {g.replace("data", "dataset") for g in USES[name].groups}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model=torralba model.blur=wide", "expected model.blur to be a number, got wide"),
        ("model.levels=2", "model.levels to be a list in brackets, each a whole number"),
        ("model=gbvs model.levels=[2.5]", "expected model.levels to be a list in brackets, each a whole number"),
        ("seed=1.5", "expected seed to be a whole number, got 1.5"),
        ("cache_gb=lots", "expected cache_gb to be a number, got lots"),
        ("data=files data.check_fit=perhaps", "expected data.check_fit to be true or false, got perhaps"),
        ("data=files data.screen.size=800x600", "data.screen.size to be a list in brackets, each a number, or null"),
        ("data=files data.screen=800", "data.screen cannot be 800"),
        ("experiment.folds=null", "expected experiment.folds to be a whole number, got null"),
        ("-m experiment.folds=3,many", "expected experiment.folds to be a whole number, got many"),
        ("experiment=observers experiment.features=gbvs", "expected experiment.features to be a list in brackets"),
        ("~model.channels", "model.channels cannot be removed"),
        ("modle=gbvs", "'modle' is not a setting here"),
        ("model.blur=1", "'model.blur' is not a setting here"),
        ("model=gvbs", "itti_koch"),
        ("+model.colour=1", "colour"),
        ("data=files", "data.images is needed"),
        ("model=custom", "model._target_ is needed"),
    ],
)
def test_a_wrong_setting_gets_one_message(command, arguments, message):
    text = command(*arguments.split(), fails=True)
    assert text.startswith("saliency-torch: ")
    assert message in text


TEXTS = [
    "007",
    "1e3",
    "1.10",
    "1_000",
    "true",
    "inf",
    "José(2)/[a]",
    "[px]",
    "Smith, 2019",
    "Ann's",
    "C:\\a b\\",
    "a=b",
]


@pytest.mark.parametrize("text", TEXTS)
def test_text_arrives_as_typed(command, text):
    keys = ["data.images", "data.columns.x", "out", "model.path"]
    config = yaml.safe_load(command("data=files", "model=folder", *(f"{key}={text}" for key in keys), "--cfg", "job"))
    assert (
        config["data"]["images"] == config["data"]["columns"]["x"] == config["out"] == config["model"]["path"] == text
    )


def test_text_in_lists_mappings_and_quotes_arrives_as_typed(command):
    arguments = ["data=files", "data.columns={x:1e3,y:1.10}", "data.images='a, b'", "data.fixations=null"]
    config = yaml.safe_load(command(*arguments, "experiment=compare", "experiment.runs=[1.10,é]", "--cfg", "job"))
    assert (config["data"]["columns"]["x"], config["data"]["columns"]["y"]) == ("1e3", "1.10")
    assert (config["data"]["images"], config["data"]["fixations"]) == ("a, b", None)
    assert config["experiment"]["runs"] == ["1.10", "é"]


def test_numbers_stay_numbers(command):
    config = yaml.safe_load(command("data.images=7", "model=custom", "+model.weights=1e3", "--cfg", "job"))
    assert (config["data"]["images"], config["model"]["weights"]) == (7, 1000.0)
    config = yaml.safe_load(command("model=liu", "model.weights=[1,0,0.5]", "--cfg", "job"))
    assert config["model"]["weights"] == [1, 0, 0.5]


@pytest.mark.parametrize(("experiment", "model"), [("objects", "Torralba"), ("train", "DeepSaliency")])
def test_an_experiment_may_have_its_own_default_model(command, experiment, model):
    assert f"saliency_torch.{model}" in command(f"experiment={experiment}", "--cfg", "job")
    assert "saliency_torch.Liu" in command("model=liu", f"experiment={experiment}", "--cfg", "job")


CONDITIONS = [
    "task == 'filter' and onset < 3000",
    "task in ['a','b, c'] and order!=1",
    '`reaction time`>=200&task=="it\'s"',
    "'a' == task",
    "~scored|(x<3)",
    "image.str.contains('a\\\\.b')",
    "order in (1,2)",
    "scored",
]


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_selection_arrives_as_typed(command, condition):
    assert yaml.safe_load(command(f"data.select={condition}", "--cfg", "job"))["data"]["select"] == condition


def test_commas_divide_the_values_of_a_sweep(command, tmp_path):
    (tmp_path / "conf/experiment").mkdir(parents=True)
    (tmp_path / "own_study.py").write_text("def show(text):\n    print('got', repr(text))\n")
    (tmp_path / "conf/experiment/own.yaml").write_text("_target_: own_study.show\ntext: ${data.select}")
    values = ", ".join([*CONDITIONS, "null", "1e3", '"x > 1"'])
    printed = command("-m", "experiment=own", f"data.select={values}", "device=cpu", "--config-dir", "conf")
    got = [line.removeprefix("got ") for line in printed.splitlines() if line.startswith("got ")]
    assert got == [repr(value) for value in [*CONDITIONS, None, "1e3", "x > 1"]]
