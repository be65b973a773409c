import numpy as np
import pandas as pd
import pingouin
import pytest

from saliency_torch.stats.anova import pairwise_anovas


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("missing", [0, 3])
def test_every_pair_equals_pingouins_anova(missing):
    table = pd.DataFrame(np.random.default_rng(0).normal([0, 0.5, 3], size=(12, 3)), columns=["a", "b", "c"])
    table.iloc[:missing, 1] = np.nan
    tests = pairwise_anovas(table)
    assert list(tests) == [("a", "b"), ("a", "c"), ("b", "c")]
    rows = tests.values()
    assert [row.comparison for row in rows] == ["a vs b", "a vs c", "b vs c"]
    for row in rows:
        pair = table[row.comparison.split(" vs ")].dropna()
        anova = pingouin.rm_anova(pair, effsize="np2").iloc[0]
        assert (row.statistic, row.p, row.effect_size) == pytest.approx((anova.F, anova.p_unc, anova.np2))
        assert row.note == f"F(1, {anova.ddof2})"
        interval = pingouin.ttest(*pair.to_numpy().T, paired=True).CI95.iloc[0]
        assert (row.ci_low, row.ci_high) == pytest.approx(interval, abs=0.005)


def test_identical_and_too_short_columns_get_a_note():
    table = pd.DataFrame({"a": [1.0, 2, 4], "b": [1.0, 2, 4], "c": [1, np.nan, 3], "d": np.nan})
    identical, short, empty, *_ = pairwise_anovas(table).values()
    assert (identical.p, identical.ci_low, identical.note) == (1, 0, "The two are identical.")
    assert (short.n, short.difference, empty.n) == (2, 0.5, 0)
    assert np.isnan(short.p)
    assert np.isnan(empty.p)


def test_a_constant_difference_has_the_whole_effect():
    (row,) = pairwise_anovas(pd.DataFrame({"a": [1.0, 2, 4], "b": [2.0, 3, 5]})).values()
    assert (row.p, row.effect_size, row.ci_low, row.ci_high) == (0, 1, -1, -1)
