"""The models' scores as tidy tables: by trial, by fixation and by image."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.metrics import HIGHER_IS_BETTER
from saliency_torch.report.spreadsheets import MISSING_TEXT
from saliency_torch.studies.evaluate.names import unused_name
from saliency_torch.studies.results import trial_scores
from saliency_torch.studies.scoring.baselines import CEILING
from saliency_torch.studies.scoring.model_scores import FIXATION_METRICS, MAP_METRICS, Scores

_FIXATION_SUFFIXES = ("value", "nss", "ig")
"""Each model's columns in `fixation_scores.csv`."""


def score_table(dataset: Dataset, scores: Mapping[str, Scores]) -> pd.DataFrame:
    """The content of `scores.csv`: the trials' rows, and then the images', which have no `trial`."""
    values = {}
    for model, own in scores.items():
        for metric in FIXATION_METRICS:
            values[model, metric] = own.at_fixations(metric)
    by_trial = trial_scores(dataset, dataset.scored, values)
    if pd.api.types.is_numeric_dtype(by_trial.trial):
        by_trial["trial"] = by_trial.trial.convert_dtypes()  # Beside missing ones, plain integers would become floats.

    names = [stimulus.name for stimulus in dataset.stimuli]
    images = pd.DataFrame({"observer": "all", "image": names, "fixations": np.bincount(dataset.scored.image)})
    tables = [by_trial]
    for model, own in scores.items():
        for metric, column in zip(MAP_METRICS, own.by_image.T, strict=True):
            table = images.assign(model=model, metric=metric, value=column)
            tables.append(table.dropna(subset="value"))
    return pd.concat(tables, ignore_index=True)


def _fixation_columns(models: Iterable[str]) -> dict[str, tuple[str, str]]:
    """The model and the quantity that each column of scores holds."""
    columns = {f"{model}_{suffix}": (model, suffix) for model in models for suffix in _FIXATION_SUFFIXES}
    columns.pop(f"{CEILING}_nss", None)  # The ceiling is known only at the fixations.
    return columns


def fixation_table(dataset: Dataset, scores: Mapping[str, Scores]) -> tuple[pd.DataFrame, dict[str, str]]:
    """The content of `fixation_scores.csv`, and the new name of each own column that had the name of a score."""
    table = dataset.table()
    score_columns = _fixation_columns(scores)
    renamed = {name: unused_name(f"{name}_own", table.columns) for name in table if name in score_columns}

    is_scored = table.scored.to_numpy()
    columns = {}
    for name, (model, quantity) in score_columns.items():
        columns[name] = np.full(len(table), np.nan, np.float32)
        columns[name][is_scored] = scores[model].at_fixations(quantity)

    table = pd.concat([table.rename(columns=renamed), pd.DataFrame(columns, table.index)], axis=1)
    table.attrs[MISSING_TEXT] = "NA"  # R would take an empty cell of text for a level of its factor.
    return table, renamed


def image_means(dataset: Dataset, scores: Mapping[str, Scores]) -> dict[str, pd.DataFrame]:
    """For each metric, the score of each image (rows) under each model that has any (columns)."""
    images = dataset.scored.image.to_numpy()
    columns: dict[str, dict[str, pd.Series]] = {metric: {} for metric in HIGHER_IS_BETTER}
    for model, own in scores.items():
        by_fixation = pd.DataFrame({metric: own.at_fixations(metric) for metric in FIXATION_METRICS}, dtype=float)
        by_image = by_fixation.groupby(images).mean()
        by_image[list(MAP_METRICS)] = own.by_image.astype(float)
        for metric, values in by_image.dropna(axis=1, how="all").items():
            columns[metric][model] = values
    return {metric: pd.DataFrame(by_model) for metric, by_model in columns.items()}
