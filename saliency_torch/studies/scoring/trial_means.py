"""Several models' scores of the same trials, with means and tests that hold over new observers and images."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.stats.crossed import BETWEEN_FITS, CannotTest, Estimate, crossed_mean
from saliency_torch.stats.paired import TestResult


@dataclass(frozen=True)
class TrialMeans:
    """One metric's scores.

    Attributes:
        trials: a row for each, with numbers for its `observer`, `image` and `picture`, and its count of `fixations`.
        scores: each trial's mean (rows) under each model (columns), or NaN.
        over: `image` or `observer`. A model's score is the mean over these of each one's mean over fixations.
    """

    trials: pd.DataFrame
    scores: pd.DataFrame
    over: str

    @staticmethod
    def of(dataset: Dataset, by_fixation: Mapping[str, np.ndarray], over: str) -> "TrialMeans":
        """From each model's score at each row of `dataset.scored`. A model with none is left out."""
        rows = dataset.scored
        _, first_rows, trial_of_row, counts = np.unique(
            rows.trial_index, return_index=True, return_inverse=True, return_counts=True
        )
        images = rows.image.to_numpy()[first_rows]
        trials = {
            "observer": rows.observer_index.to_numpy()[first_rows],
            "image": images,
            "picture": dataset.pictures[images],
            "fixations": counts,
        }
        scores = {model: np.bincount(trial_of_row, values) / counts for model, values in by_fixation.items()}
        return TrialMeans(pd.DataFrame(trials), pd.DataFrame(scores).dropna(axis=1, how="all"), over)

    def mean(self, values: pd.Series) -> float:
        """The mean of a value for each trial, taken as that of a model's scores is. NaN is left out."""
        counts = self.trials.fixations.to_numpy() * values.notna().to_numpy()
        units = self.trials[self.over].to_numpy()
        totals = np.bincount(units, counts * np.nan_to_num(values.to_numpy()))
        unit_counts = np.bincount(units, counts)
        is_scored = unit_counts > 0
        return float(np.mean(totals[is_scored] / unit_counts[is_scored]))

    def estimate(self, values: pd.Series) -> Estimate:
        """`mean`, with its error. It raises `CannotTest` where there is one observer or one picture."""
        rows = self.trials.assign(value=values).dropna(subset="value")
        if self.over == "image" and rows.picture.nunique() < rows.image.nunique():
            # A picture is drawn once with all its copies, but each of them counts in the mean.
            copies = rows.groupby("picture").image.transform("nunique")
            mean = self.mean(values)
            weights = copies * rows.picture.nunique() / rows.image.nunique()
            shares = rows.fixations / rows.groupby("image").fixations.transform("sum")
            rows = rows.assign(value=mean + weights * (rows.value - mean), fixations=shares)
        return crossed_mean(rows.assign(image=rows.picture), self.over)

    def interval(self, model: str) -> tuple[float, float, float]:
        """A model's mean score and the ends of its 95% interval, which are NaN if the data cannot give them."""
        values = self.scores[model]
        try:
            low, high = self.estimate(values).interval
        except CannotTest:
            low = high = math.nan
        return self.mean(values), low, high

    def intervals(self) -> pd.DataFrame:
        """The `interval` of each model (rows)."""
        return pd.DataFrame([self.interval(model) for model in self.scores], self.scores.columns)

    def test(self, first: str, second: str, *, family: str, metric: str, between_fits: bool = False) -> TestResult:
        """The first model's score less the second's, on the trials that both have. If untested, its note says why.

        Args:
            between_fits: both scores are of cross-validated fits, as `Estimate.between_fits` describes.
        """
        pairs = self.scores[[first, second]].dropna()
        differences = self.scores[first] - self.scores[second]
        comparison = f"{first} vs {second}"
        try:
            estimate = self.estimate(differences)
        except CannotTest as reason:
            because = str(reason)
            return TestResult(
                family=family,
                test="t over observers and images",
                comparison=comparison,
                metric=metric,
                n=len(pairs),
                difference=self.mean(differences),
                note=f"Not tested: {because[:1].lower()}{because[1:]}.",
            )
        note = ""
        if between_fits:
            estimate = estimate.between_fits()
            note = BETWEEN_FITS
        spread = math.sqrt(pairs.var().mean())
        return estimate.test(comparison, len(pairs), spread, family=family, metric=metric, note=note)
