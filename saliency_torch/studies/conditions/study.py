"""Do groups, tasks or periods look differently, in what, and which way?"""

import functools
from collections.abc import Sequence

import torch

from saliency_torch.checks import require, require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.layers import GBVS
from saliency_torch.runtime.workspace import Model, Workspace
from saliency_torch.studies.conditions.analysis import analyse, choose_metrics
from saliency_torch.studies.conditions.column import Split
from saliency_torch.studies.conditions.design import find_design
from saliency_torch.studies.conditions.fit import find_regions, read_content
from saliency_torch.studies.conditions.report import write_report
from saliency_torch.studies.evaluate.names import name_models
from saliency_torch.studies.results import Results


@torch.no_grad()
def study_conditions(
    dataset: Dataset,
    by: str,
    model: Model | None = None,
    workspace: Workspace | None = None,
    seed: int = 0,
    *,
    split: Split = None,
    continuous: bool | None = None,
    measures: Sequence[str] | str | None = None,
    faces: bool = True,
    labels: int = 15,
    folds: int = 5,
    name: str | None = None,
) -> Results:
    """Compare looking between the levels of a column, or along it, with tests over observers and images.

    Args:
        dataset: with two or more observers and images in each level.
        by: a column of `dataset.table()`. If it changes within a trial, its levels are periods.
        model: gives the saliency at the fixations. By default it is GBVS.
        workspace: the device and the cache.
        seed: decides the folds and the permutations.
        split: a number, or several, at which to cut `by` into levels. `by="onset", split=1000` compares the first
            second with the rest.
        continuous: whether numbers give a slope, or are levels. By default more than six values give a slope.
        measures: test only these, as `tests.csv` names them. Choose them before seeing the results: each p is
            corrected for the tests that were made, so that a few planned ones have more power.
        faces: measure the share of fixations on faces. Images without known boxes go through the detector.
        labels: the most kinds of outlined region to measure, from the one that is in the most images.
        folds: of images. The information gain on one fold is fitted on the others.
        name: the model's name in the results. By default it is that of its class.

    Returns:
        The tables `measures` (a row a trial), `levels` (each level's means), `tests` (each pair's differences, or the
        slopes), `time_course` and `scores`.

    Raises:
        ValueError: before any image is read, if the column cannot answer the question.

    Example:
        >>> from saliency_torch.data import simulate
        >>> tests = study_conditions(simulate(images=8, people=8, condition=1.0), "condition").tests
        >>> duration = tests.set_index("metric").loc["duration"]
        >>> print(duration.comparison, duration.difference < 0, duration.p_corrected < 0.05)
        control vs treatment True True
    """
    folds = require_count("folds", folds, 2)
    labels = require_count("labels", labels, 0)
    models = name_models(GBVS() if model is None else model, name)
    require(len(models) == 1, "`model` to be one model", list(models))
    [(name, model)] = models.items()
    dataset.require_fixations(images=2)

    design = find_design(dataset, by, split, continuous)
    regions = find_regions(dataset, labels)
    metrics = choose_metrics(dataset, design, regions.inside.columns, measures)
    require(faces or metrics != ["faces"], "`measures` to name more than faces beside `faces=False`", measures)
    content = read_content(dataset, name, model, workspace or Workspace(), seed, folds, faces, regions)
    analysis = analyse(dataset, design, content, metrics, folds, seed)
    return Results(functools.partial(write_report, analysis), analysis.tables())
