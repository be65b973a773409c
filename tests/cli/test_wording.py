"""In Python a message names arguments, and on the command line settings."""

import ast
import json
import re
from pathlib import Path

import pandas as pd
import pytest

import saliency_torch
from saliency_torch.cli.wording import Wording

ROOT = Path(saliency_torch.__file__).parent
CHOICES = {"experiment": "evaluate", "data": "files", "model": "gbvs"}


@pytest.mark.parametrize(
    ("python", "typed"),
    [
        ("folds", "experiment.folds"),
        ("check_fit=False", "data.check_fit=false"),
        ("time_unit='s'", "data.time_unit=s"),
        ("select='order > 1'", "data.select='order > 1'"),
        ("columns={'image': NAME}", "data.columns.image=NAME"),
        ("columns['x']", "data.columns.x"),
        ("screen=Screen(size=(WIDTH, HEIGHT))", "data.screen.size=[WIDTH,HEIGHT]"),
        ("Screen(scale=...)", "data.screen.scale=..."),
        ("Screen(origin='center', y_up=True)", "data.screen.origin=center data.screen.y_up=true"),
        ("Screen(offset=(-1, 0), origin=1)", "data.screen.offset=[-1,0] data.screen.origin=1"),
        ("screen", "data.screen"),
        ("model=DeepSaliency(weights=None)", "model=deep model.weights=null"),
        ("SVMFit()", "fit=svm"),
        ("device='cpu'", "device=cpu"),
        ("root", "data.root"),
        ("no_such_argument", "`no_such_argument`"),
        ("not Python", "`not Python`"),
    ],
)
def test_arguments_become_settings(python, typed):
    assert (
        Wording(CHOICES).rewrite(f"It's wrong. Set `{python}`, the model's.")
        == f"It's wrong. Set {typed}, the model's."
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("seed=-1", "expected seed to"),
        ("data.seed=-1", "expected data.seed to"),
        ("model.weights=heavy", "expected model.weights to"),
        ("data.images=2 experiment.folds=0", "expected experiment.folds to"),
        ("model=center_surround model.cells=0", "expected model.cells to"),
        ("experiment=observers fit=sampled fit.negatives=0", "expected fit.negatives to"),
        ("data=files data.images=any data.screen.scale=-1", "data.screen.scale"),
    ],
)
def test_an_error_and_its_record_name_the_setting_of_the_group_that_raised(command, arguments, message):
    assert message in command(*arguments.split(), "device=cpu", "out=out", fails=True)
    assert message in json.loads(Path("out/saliency-run.json").read_text())["status"]["0"]


def test_the_users_own_text_stays(command, lab):
    pd.read_csv("fixations.csv").assign(seed=1).to_csv("fixations.csv", index=False)
    assert "Selected: `seed` == 1" in command("experiment=inspect", *lab, "data.select=`seed` == 1")
    assert "'`folds` == 1' names 'folds'" in command("experiment=inspect", *lab, "data.select=`folds` == 1", fails=True)
    assert "`seed` does not exist. Check data.images" in command(*lab, "data.images=`seed`", fails=True)
    assert Wording(CHOICES).rewrite("no column 'a `seed`'") == "no column 'a `seed`'"


def test_the_error_of_a_users_model_stays(command, tmp_path):
    (tmp_path / "picky.py").write_text("def model():\n    raise ValueError('I need `seed`.')\n")
    assert command("model=custom", "model._target_=picky.model", "device=cpu", fails=True).endswith("I need `seed`.")


def test_warnings_findings_and_the_page_name_settings(command, tmp_path):
    (tmp_path / "conf/experiment").mkdir(parents=True)
    (tmp_path / "conf/experiment/advice.yaml").write_text("_target_: advice.advise")
    (tmp_path / "advice.py").write_text(
        "import logging\n"
        "from saliency_torch.report.page import Report\n"
        "from saliency_torch.studies.results import Results\n"
        "def advise():\n"
        "    logging.getLogger('library').warning('Try `seed=0`.')\n"
        "    logging.getLogger('saliency_torch.data').warning('Try %s.', '`seed=1`')\n"
        "    return Results(lambda: Report('', ['Try `seed=2`.'], ['Try `seed=3`.']))\n"
    )
    printed = command("experiment=advice", "device=cpu", "out=out", "--config-dir", "conf")
    assert re.findall(r"Try seed=(\d)", printed) == ["1", "2", "3"]
    assert re.findall(r"Try seed=(\d)", Path("out/report.html").read_text(encoding="utf-8")) == ["2", "3"]


def texts_below_the_command():
    """Each string in the source that is no docstring, with NAME for what an f-string fills in."""
    for path in sorted(set(ROOT.rglob("*.py")) - set(ROOT.glob("cli/*.py"))):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            place = f"{path.relative_to(ROOT).as_posix()}:{getattr(node, 'lineno', 0)}"
            if isinstance(node, ast.JoinedStr):
                skipped.update(node.values)
                yield place, "".join(part.value if isinstance(part, ast.Constant) else "NAME" for part in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in skipped:
                yield place, node.value


def test_no_message_below_the_command_names_a_setting():
    setting = re.compile(
        r"(?<![\w./`])((data|model|experiment|fit)(\.(?!safetensors)[a-zA-Z_]|=\w)|(device|cache|out)=)"
    )
    readers_of_records = ("studies/record.py", "studies/compare/")
    found = [
        (place, text)
        for place, text in texts_below_the_command()
        if setting.search(re.sub("`.*?`", "", text)) and (" " in text or not place.startswith(readers_of_records))
    ]
    assert found == []


ONLY_IN_PYTHON = {"aspect_ratios", "bands", "boxes", "image", "map", "mask", "mixture", "name", "sizes"}
"""Arguments that messages name, and that no setting of the command reaches."""


def test_every_argument_in_a_message_is_a_setting():
    wording = Wording(CHOICES)
    unresolved = {}
    for place, text in texts_below_the_command():
        for code in re.findall(r"(?<!\S)`([^`]+)`", text):
            is_filled_in = code.startswith("NAME")
            if not is_filled_in and "`" in wording.rewrite(f"`{code}`"):
                unresolved[code] = place
    assert {code: place for code, place in unresolved.items() if code not in ONLY_IN_PYTHON} == {}
