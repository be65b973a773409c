"""A comparison's tests hold over observers and images, and allow for the choice of the leader."""

import functools

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from statsmodels.stats.multitest import multipletests

from saliency_torch.studies.compare.ranking import Scoring, corrected, rank, to_cells
from scripts.false_positives.compare import by_image_only, made_up, p_values
from scripts.false_positives.design import Design, count_findings

NSS = Scoring("nss", "image", {})


def ranked(tables, scoring=NSS):
    return rank({str(entry): to_cells([rows], scoring.unit) for entry, rows in enumerate(tables)}, scoring)


def test_entries_that_suit_different_observers_are_not_found_to_differ():
    """A paired t-test over images finds them to differ on most seeds."""
    design = Design("", functools.partial(p_values, functools.partial(made_up, by_image=0), "nss"))
    counts = count_findings(design, range(20))
    assert (counts.ran == 20).all()
    assert (counts.findings <= counts.most).all()


def test_a_real_lead_is_found():
    assert p_values(functools.partial(made_up, entries=3, lead=1), "nss", 0)["leader against the next"] < 0.01


def test_the_leader_of_many_is_corrected_for_the_pairs_that_are_not_listed():
    tables = by_image_only(np.random.default_rng(0), entries=14, lead=0.4)
    [ranking] = corrected([ranked(tables, Scoring("cc", "image", {}))])
    assert [first for first, _ in ranking.tests] == ["0"] * 13

    p = [scipy.stats.ttest_rel(tables[0].value, tables[int(second)].value).pvalue for _, second in ranking.tests]
    expected = multipletests(p + [1] * (91 - 13), method="holm")[1][:13]
    assert [test.p_corrected for test in ranking.tests.values()] == pytest.approx(expected)
    assert all("images only" in test.note for test in ranking.tests.values())


def test_leaderboards_are_corrected_together():
    ranking = ranked(made_up(np.random.default_rng(0), lead=0.5))
    [test] = corrected([ranking, ranking, ranking])[0].tests.values()
    assert test.p_corrected == pytest.approx(3 * test.p)


def test_copies_of_the_pictures_add_no_certainty():
    tables = made_up(np.random.default_rng(0))
    doubled = [pd.concat([rows, rows.assign(image=rows.image + " copy")]) for rows in tables]
    copies = {f"{image} copy": image for image in tables[0].image}
    [once] = ranked(tables).tests.values()
    [twice] = ranked(doubled, Scoring("nss", "image", copies)).tests.values()
    assert twice.p == pytest.approx(once.p)


def test_two_showings_are_pooled_as_in_format_1():
    trials = pd.DataFrame({"observer": "a", "image": "x", "value": [1.0, 4.0], "fixations": [1, 2]})
    assert to_cells([trials], "image").value.tolist() == pytest.approx([3])


def test_an_entry_s_mean_is_that_of_its_runs_though_seeds_test_other_images():
    first = pd.DataFrame({"observer": "a", "image": ["x", "y"], "value": [1.0, 4.0], "fixations": [1, 2]})
    second = pd.DataFrame({"observer": "a", "image": ["y"], "value": [7.0], "fixations": [30]})
    assert Scoring("nss", "observer", {}).mean(to_cells([first, second], "observer")) == pytest.approx((3 + 7) / 2)


@pytest.mark.parametrize("second_query", ["observer == '0'", "observer == 'nobody else'"])
def test_entries_with_too_little_in_common_get_a_reason_and_no_p(second_query):
    first, second = made_up(np.random.default_rng(0))
    elsewhere = second.assign(image=second.image + " other")
    [ranking] = corrected([ranked([first, pd.concat([second.query(second_query), elsewhere])])])
    [test] = ranking.tests.values()
    assert np.isnan(test.p_corrected)
    assert "says nothing about other observers" in test.note
