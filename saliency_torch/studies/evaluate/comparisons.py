"""The tests of the models against the baselines and each other, and their shares of the ceiling's gain."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.stats.crossed import CannotTest, Estimate
from saliency_torch.stats.paired import TestResult, holm, t_test
from saliency_torch.studies.evaluate.fit import FittedModel
from saliency_torch.studies.scoring.baselines import BASELINES, CEILING
from saliency_torch.studies.scoring.trial_means import TrialMeans

_ROUNDING_BITS = 1e-4
"""Two computations of one gain agree to this."""

_LEAST_CEILING_T = 4
"""A ceiling's gain must be this many of its standard errors for a share of it to have a trustworthy interval."""


class Comparison(NamedTuple):
    """What a test is of: the first model's scores less the second's."""

    first: str
    second: str
    metric: str


def _over_images(table: pd.DataFrame, pictures: np.ndarray, comparison: Comparison, family: str) -> TestResult:
    """The test of a metric that has one value for an image, and so none for an observer."""
    first, second, metric = comparison
    by_picture = table[[first, second]].groupby(pictures).mean()
    test = t_test(by_picture[first], by_picture[second], family=f"{family}, over images alone", metric=metric)
    return replace(test, test="paired t over images")


def _families(models: Sequence[str]) -> dict[tuple[str, str], str]:
    """Each model has a family of its own, so that its corrected p does not depend on which others were scored."""
    families = {}
    for model in models:
        subject = model if len(models) > 1 else "model"
        for baseline in BASELINES:
            families[model, baseline] = f"{subject} against baselines"
    for pair in itertools.combinations(models, 2):
        families[pair] = "between models"
    return families


def _against_flat_map(test: TestResult, gains: TrialMeans, model: str, of_flat_map: pd.Series) -> TestResult:
    """The test of a calibrated map's gain over the centre bias, made so that calibration alone cannot pass it.

    Calibration also sharpens or flattens the centre bias, by which even a flat map gains a little; and fitting it to
    a map that says nothing loses a little. With enough data either is significant. So only a gain counts, and it must
    also exceed a flat map's: the p is the larger of those two tests. It is doubled, to agree with the 95% interval.
    """
    if math.isnan(test.p):
        return test
    over_center = gains.estimate(gains.scores[model] - gains.scores["center"])
    over_flat_map = gains.estimate(gains.scores[model] - of_flat_map - _ROUNDING_BITS)
    p = max(over_center.p("greater"), over_flat_map.p("greater"))
    note = "The p is that of a gain above both zero and a flat map's gain. A loss is not tested."
    return replace(test, p=min(2 * p, 1.0), note=note)


def _between_gains(test: TestResult, gain_of_better: TestResult) -> TestResult:
    """The test between two calibrated maps' gains, which the better one passes only if it has a gain at all.

    Two maps that say nothing differ by the errors of their calibrations. All trials share those, so no jackknife
    sees them. But neither map's true gain is below zero, so one that is truly better must beat the centre bias.
    """
    if math.isnan(test.p) or test.p >= gain_of_better.p:
        return test
    return replace(test, p=gain_of_better.p, note="The p is that of the better model's gain over the centre bias.")


def compare_models(
    by_trial: Mapping[str, TrialMeans],
    by_image: Mapping[str, pd.DataFrame],
    pictures: np.ndarray,
    models: Mapping[str, FittedModel],
    of_flat_map: pd.Series,
) -> dict[Comparison, TestResult]:
    """Test each model against the baselines and the other models, by every metric that both have.

    Args:
        by_trial, by_image: the scores, by metric. One that is not in `by_trial` is tested over images alone.
        pictures: a number for each image, which its copies share.
        of_flat_map: what a calibrated flat map gains in each trial.
    """
    crossed = {}
    over_images = {}
    for (first, second), family in _families(list(models)).items():
        for metric, trials in by_trial.items():
            if first in trials.scores and second in trials.scores:
                between_fits = metric == "ig" and second in models
                test = trials.test(first, second, family=family, metric=metric, between_fits=between_fits)
                crossed[Comparison(first, second, metric)] = test
        for metric, table in by_image.items():
            if first in table and second in table and metric not in by_trial:
                comparison = Comparison(first, second, metric)
                over_images[comparison] = _over_images(table, pictures, comparison, family)

    calibrated = [model for model, fitted in models.items() if fitted.calibrations is not None]
    for model in calibrated:
        gain = Comparison(model, "center", "ig")
        crossed[gain] = _against_flat_map(crossed[gain], by_trial["ig"], model, of_flat_map)
    for first, second in itertools.combinations(calibrated, 2):
        between = Comparison(first, second, "ig")
        better = first if crossed[between].difference > 0 else second
        crossed[between] = _between_gains(crossed[between], crossed[Comparison(better, "center", "ig")])
    return holm(crossed | over_images)


def share_of_ceiling(gains: TrialMeans, model: str) -> Estimate | None:
    """A model's gain over the ceiling's, on the trials that both have. None if the ceiling's is too uncertain."""
    of_ceiling = gains.scores[CEILING]
    of_model = gains.scores[model].where(of_ceiling.notna())
    try:
        ceiling = gains.estimate(of_ceiling)
    except CannotTest:
        return None
    if ceiling.t < _LEAST_CEILING_T:
        return None

    # The delta method: to first order, the ratio's error is that of this mean.
    share = gains.mean(of_model) / ceiling.value
    return gains.estimate(share + (of_model - share * of_ceiling) / ceiling.value)
