import numpy as np
import pandas as pd
import pingouin
import pytest
import scipy.stats
import sklearn.datasets
from statsmodels.multivariate.manova import MANOVA
from statsmodels.stats.multitest import multipletests

from saliency_torch.stats.multivariate import TooFewRows, manova
from saliency_torch.stats.paired import TestResult, holm, t_test, tabulate, wilcoxon


def test_manova_on_fishers_iris():
    result = manova(sklearn.datasets.load_iris().data.reshape(3, 50, 4))
    np.testing.assert_allclose(result.lambdas, [0.02343863, 0.77797337], rtol=1e-6)
    np.testing.assert_allclose(result.chi2, [546.1153, 36.5297], rtol=1e-5)
    np.testing.assert_allclose(result.distances, [89.8642, 179.3847, 17.2011], rtol=1e-5)
    np.testing.assert_allclose(result.linkage()[:, 2], [17.2011, (89.8642 + 179.3847) / 2], rtol=1e-5)
    assert result.dimension == 2


def test_manova_equals_statsmodels_and_drops_useless_weights():
    values = np.random.default_rng(0).normal(size=(6, 10, 5))
    values[:, :, 0] += np.arange(6)[:, None]
    design = np.c_[np.ones(60), np.eye(6).repeat(10, 0)[:, 1:]]
    expected = MANOVA(values.reshape(60, 5), design).mv_test([("g", np.eye(6)[1:])])["g"]["stat"]
    result = manova(np.dstack([values, 0 * values[..., :2], 2 * values[..., :1]]))
    assert result.lambdas[0] == pytest.approx(expected.loc["Wilks' lambda", "Value"])
    assert (result.variables, result.dimension) == (5, 1)
    with pytest.raises(TooFewRows):
        manova(values[:2, :3])


def test_paired_tests_equal_scipys():
    rng = np.random.default_rng(0)
    a, b = pd.Series(rng.normal(0.5, 1, 14), name="a"), pd.Series(rng.normal(size=14), name="b")
    expected = scipy.stats.ttest_rel(a, b)
    rows = [t_test(a, b[::-1]), wilcoxon(a, b, "greater"), wilcoxon(a, b.mask(a.index == 0, a))]
    exact = [
        scipy.stats.wilcoxon(a, b, alternative="greater").pvalue,
        scipy.stats.wilcoxon(a[1:], b[1:], method="exact").pvalue,
    ]
    table = tabulate(rows)
    np.testing.assert_allclose(table.p, [expected.pvalue, *exact])
    np.testing.assert_allclose(table.statistic[0], expected.statistic)
    np.testing.assert_allclose(table.effect_size[0], pingouin.compute_effsize(a, b, paired=True))
    np.testing.assert_allclose(table.loc[0, ["ci_low", "ci_high"]].astype(float), expected.confidence_interval())
    np.testing.assert_allclose(table.p_corrected, multipletests(table.p, method="holm")[1])


def test_holms_correction_equals_statsmodels_within_each_family():
    rng = np.random.default_rng(0)
    p, families = rng.uniform(size=40).round(2) ** 4, rng.choice(["a", "b"], 40)
    tests = [TestResult(family=families[i], test="t", comparison="", n=9, p=p[i]) for i in range(40)]
    tests.append(TestResult(family="a", test="untested", comparison="", n=1, extra={"d": 3}))
    table = tabulate(tests)
    assert table.d.dropna().to_dict() == {40: 3}
    corrected = holm(dict(enumerate(tests)))
    np.testing.assert_array_equal([test.p_corrected for test in corrected.values()], table.p_corrected)
    for family in "ab":
        expected = multipletests(p[families == family], method="holm")[1]
        np.testing.assert_allclose(table.p_corrected[table.family == family].dropna(), expected)


def test_a_difference_that_never_varies_is_certain():
    a = pd.Series([1.0, 2, 4], name="a")
    row = t_test(a, a + 1)
    assert (row.statistic, row.p, row.ci_low, row.ci_high) == (-np.inf, 0, -1, -1)


@pytest.mark.parametrize("test", [t_test, wilcoxon])
def test_identical_and_too_few_pairs(test):
    a = pd.Series([1.0, 2, 4], name="a")
    assert test(a, a).p == 1
    assert np.isnan(test(a[:2], 2 * a).p)
