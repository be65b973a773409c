"""What runs are called: by their settings in the tables' files, and in words on the page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from saliency_torch.report.words import MODEL_NAMES, metric_label, model_label
from saliency_torch.studies.compare.runs import EVALUATIONS, Run, group_of
from saliency_torch.studies.objects.models import NAMES as OBJECT_NAMES

_STUDIES = {
    "train": "trained readouts",
    "observers": "personal models",
    "personalize": "personal models from 10 images",
    "objects": "rankings of objects",
}
"""What the headline score is of, where it is not simply the model's."""

_NAMING_THE_MODEL = ("model", "model.path", "model._target_")


def swept_settings(runs: Sequence[Run]) -> list[str]:
    """The settings that differ between runs, other than those that only follow from the choice of a group."""
    values: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for run in runs:
        for key, value in run.settings_of().items():
            choice = run.settings.get(group_of(key)) if "." in key else None
            values[key, choice].add(value)
    return sorted({key for (key, _), distinct in values.items() if len(distinct) > 1})


def setting_label(key: str) -> str:
    """A setting's name without its group.

    >>> setting_label("model.map_size"), setting_label("seed")
    ('map size', 'seed')
    """
    return (key.partition(".")[2] or key).replace("_", " ").strip()


def _as_typed(settings: Mapping[str, str], keys: Sequence[str]) -> str:
    return " ".join(f"{key}={settings[key]}" for key in keys if key in settings)


def _with_settings(name: str, run: Run, keys: Sequence[str]) -> str:
    settings = run.settings_of()
    details = ", ".join(f"{setting_label(key)} = {settings[key]}" for key in keys if key in settings)
    if name and details:
        return f"{name} ({details})"
    return name or details


def _naming_settings(runs: Sequence[Run]) -> list[str]:
    """What tells the entries of a leaderboard apart. Its data is the same by any name."""
    keys = [key for key in swept_settings(runs) if group_of(key) not in ("data", "seed")]
    return keys or ["model" if "model" in runs[0].settings else "experiment"]


def group_entries(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """The runs of a leaderboard that differ only in seed, by the settings that tell them from the others."""
    keys = _naming_settings(runs)
    entries = defaultdict(list)
    for run in runs:
        entries[_as_typed(run.settings_of(), keys) or _as_typed(run.settings_of(), ["model"])].append(run)
    return dict(entries)


def entry_names(entries: Mapping[str, Sequence[Run]]) -> dict[str, str]:
    """Each entry in words, such as `GBVS (map size = 16)`, unless two would then be called the same."""
    firsts = [runs[0] for runs in entries.values()]
    keys = [key for key in _naming_settings(firsts) if key not in (*_NAMING_THE_MODEL, "experiment")]
    names = {}
    for entry, run in zip(entries, firsts, strict=True):
        model = run.model if run.settings["experiment"] in EVALUATIONS else run.settings.get("model", "")
        names[entry] = _with_settings(model_label(model), run, keys) or model_label(run.model)
    if len(set(names.values())) < len(names):
        return {entry: entry for entry in entries}
    return names


def baseline_names(run: Run) -> Mapping[str, str]:
    """Words for the other models in a run's scores."""
    return OBJECT_NAMES if run.settings["experiment"] == "objects" else MODEL_NAMES


def _data_name(run: Run) -> str:
    return run.details.data_name or run.settings.get("data", "")


def board_titles(firsts: Sequence[Run]) -> list[str]:
    """For a run of each leaderboard, its experiment and metric, and the settings that tell its data from the rest."""
    keys = sorted({"data", *swept_settings(firsts)})
    return [
        f"{run.settings['experiment']} by {run.metric} on {_as_typed(run.settings_of('data'), keys)}" for run in firsts
    ]


def board_names(firsts: Sequence[Run]) -> list[str]:
    """`board_titles` in words, such as `models on OSIE`."""
    keys = [key for key in swept_settings(firsts) if key.startswith("data.")]
    names = []
    for run in firsts:
        metrics = {other.metric for other in firsts if other.settings["experiment"] == run.settings["experiment"]}
        metric = "" if len(metrics) == 1 else f" by {metric_label(str(run.metric))}"
        subject = _STUDIES.get(run.settings["experiment"], "models")
        names.append(f"{subject}{metric} on {_with_settings(_data_name(run), run, keys)}")
    return names


def describe_run(run: Run, others: Sequence[Run]) -> str:
    """A run that is on no leaderboard, with the settings that tell it from the `others`."""
    keys = {"experiment.by", *swept_settings(others)} - {"experiment", "data"}
    keys = {key for key in keys if run.settings.get(key) is not None}
    name = f"{run.settings['experiment']} on {_data_name(run)}"
    return f"{_with_settings(name, run, sorted(keys))}, in {run.folder}"
