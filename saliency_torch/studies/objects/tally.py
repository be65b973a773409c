"""The object study's AUCs and ROC curves, gathered batch by batch."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.objects.selection import area_under_curve, selected_fixations
from saliency_torch.studies.objects.models import Rule
from saliency_torch.studies.results import trial_scores
from saliency_torch.studies.scoring.fixation_batches import Fixations, put_by_row
from saliency_torch.studies.scoring.trial_means import TrialMeans

_CURVE_POINTS = 101


class Tally:
    """Keeps two AUCs for each fixation and model, without the stop and with it, and one curve for each model."""

    def __init__(self, dataset: Dataset, device: torch.device) -> None:
        self._dataset = dataset
        self._shares = torch.linspace(0, 1, _CURVE_POINTS, dtype=torch.float64, device=device)
        self._aucs: dict[str, Tensor] = {}
        self._selected: dict[str, Tensor] = {}

    def add(self, model: str, fixations: Fixations, intervals: Tensor) -> None:
        """Count the intervals `(B, N, 2, 2)` in which a model selects some fixations."""
        model = str(model)
        if model not in self._aucs:
            rows = len(self._dataset.scored) + 1  # `put_by_row` sends the padding to a spare last row.
            self._aucs[model] = torch.full((rows, 2), torch.nan, device=intervals.device)
            self._selected[model] = torch.zeros_like(self._shares)
        put_by_row(self._aucs[model], fixations, area_under_curve(intervals).float())

        by_paper = intervals[:, :, int(Rule.PAPER.stops(model))]
        unpadded = torch.where(fixations.mask[..., None], by_paper, torch.nan)
        self._selected[model] += selected_fixations(unpadded.flatten(0, 1), self._shares)

    def _by_fixation(self, model: str, rule: Rule) -> np.ndarray:
        """The AUC of each row of `dataset.scored`, or NaN."""
        return self._aucs[model][:-1, int(rule.stops(model))].cpu().numpy()

    def scores(self) -> pd.DataFrame:
        """The content of `scores.csv`, which follows the paper's rule."""
        values = {(model, "auc"): self._by_fixation(model, Rule.PAPER) for model in self._aucs}
        return trial_scores(self._dataset, self._dataset.scored, values)

    def by_trial(self, rule: Rule) -> TrialMeans:
        """Every model's AUC in each trial, to be averaged over observers."""
        aucs = {model: self._by_fixation(model, rule) for model in self._aucs}
        return TrialMeans.of(self._dataset, aucs, over="observer")

    def by_observer(self, rule: Rule) -> pd.DataFrame:
        """The mean AUC over fixations for each observer (rows) and model (columns)."""
        observers = self._dataset.scored.observer_index.to_numpy()
        means = {}
        for model in self._aucs:
            aucs = pd.Series(self._by_fixation(model, rule), dtype=float)
            means[model] = aucs.groupby(observers).mean()
        return pd.DataFrame(means).rename(index=dict(enumerate(self._dataset.observers)))

    def curves(self) -> pd.DataFrame:
        """The share of fixations that each model (columns) selects at each share of the image, by the paper's rule."""
        # The whole image selects every fixation.
        curves = {model: (counts / counts[-1]).cpu().numpy() for model, counts in self._selected.items()}
        return pd.DataFrame(curves, pd.Index(self._shares.cpu().numpy(), name="share_of_image"))
