"""The object study's tables and tests."""

from dataclasses import dataclass, replace

import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.objects.scores import ObjectModel
from saliency_torch.stats.anova import pairwise_anovas
from saliency_torch.stats.paired import TestResult, holm, tabulate
from saliency_torch.studies.objects.fit import Fit
from saliency_torch.studies.objects.models import Control, Rule
from saliency_torch.studies.results import Headline
from saliency_torch.studies.scoring.trial_means import TrialMeans

_TESTED_RULES = (Rule.PAPER, Rule.COMMON_STOP)

_LEAST_RANKED_OBJECTS = 3
"""An image with fewer objects gives no rank correlation."""


@dataclass(frozen=True)
class Analysis:
    """All the numbers of the object study.

    Attributes:
        stop: the share of the image at which selection ends.
        scores: the content of `scores.csv`.
        aucs: for each rule, the mean AUC of each observer (rows) and model (columns).
        by_trial: the same for each trial, under the rules that are tested.
        tests: by their rule and their two models, which are in the order of those columns. Each rule is a family.
        curves: the share of fixations that each model (columns) selects at each share of the image.
        correlations: between the rankings of objects, and with the objects' fixations.
    """

    dataset: Dataset
    fit: Fit
    stop: float
    scores: pd.DataFrame
    aucs: dict[Rule, pd.DataFrame]
    by_trial: dict[Rule, TrialMeans]
    tests: dict[tuple[Rule, str, str], TestResult]
    curves: pd.DataFrame
    correlations: pd.DataFrame

    def tables(self) -> dict[str, pd.DataFrame]:
        """The study's files, by their names."""
        aucs = {rule.value: table.stack() for rule, table in self.aucs.items()}
        return {
            "scores": self.scores,
            "tests": tabulate(self.tests.values()),
            "objects": self.fit.objects.copy(deep=False),
            "auc_by_rule": pd.concat(aucs, names=["rule", "observer", "model"]).reset_index(name="auc"),
            "roc": self.curves.reset_index(),
            "rank_correlations": self.correlations.reset_index(names="model"),
        }

    def test(self, rule: Rule, first: str, second: str) -> TestResult:
        """The test of one model less another, whichever of them comes first in `tests`."""
        if (rule, first, second) in self.tests:
            return self.tests[rule, first, second]
        return self.tests[rule, second, first].reversed()

    def headline(self) -> Headline:
        """The AUC of the paper's main object model."""
        model = ObjectModel.CONVERTED_MEAN.value
        return Headline(model, "auc", self.aucs[Rule.PAPER][model].mean())


def compare_models(by_trial: TrialMeans, by_observer: pd.DataFrame, family: str) -> dict[tuple[str, str], TestResult]:
    """Test every pair of models over observers and images, with the paper's ANOVA over observers alone beside it.

    That ANOVA takes the images as fixed, and so tells even two random orders of their objects apart.
    """
    tests = {}
    for (first, second), anova in holm(pairwise_anovas(by_observer)).items():
        test = by_trial.test(first, second, family=family, metric="auc")
        replication = {
            "paper_test": f"{anova.test}, F(1, {anova.n - 1})" if pd.notna(anova.p) else "",
            "paper_statistic": anova.statistic,
            "paper_p": anova.p,
            "paper_p_corrected": anova.p_corrected,
        }
        tests[first, second] = replace(test, extra={**test.extra, **replication})
    return holm(tests)


def _rank_correlations(objects: pd.DataFrame) -> pd.DataFrame:
    """Spearman's correlation between rankings within each image, averaged over images."""
    rankings = [*map(str, ObjectModel), *map(str, Control), "fixations"]
    visible = objects[objects.area > 0]
    by_image = visible.groupby("image")[rankings].corr("spearman", min_periods=_LEAST_RANKED_OBJECTS)
    return by_image.groupby(level=1, sort=False).mean()


def analyse(dataset: Dataset, fit: Fit, stop: float) -> Analysis:
    """Average the AUCs under each rule, test the models against each other, and correlate their rankings."""
    aucs = {rule: fit.tally.by_observer(rule) for rule in Rule}
    by_trial = {rule: fit.tally.by_trial(rule) for rule in _TESTED_RULES}
    tests = {}
    for rule in _TESTED_RULES:
        for (first, second), test in compare_models(by_trial[rule], aucs[rule], family=rule.value).items():
            tests[rule, first, second] = test
    return Analysis(
        dataset=dataset,
        fit=fit,
        stop=stop,
        scores=fit.tally.scores(),
        aucs=aucs,
        by_trial=by_trial,
        tests=tests,
        curves=fit.tally.curves(),
        correlations=_rank_correlations(fit.objects),
    )
