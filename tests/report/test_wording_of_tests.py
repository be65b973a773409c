"""How reports word their tests and their methods."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import saliency_torch as st
from saliency_torch.data import Dataset
from saliency_torch.report import methods
from saliency_torch.report.page import Report
from saliency_torch.report.references import REFERENCES, authors, cite, cited_in
from saliency_torch.report.words import say_difference
from saliency_torch.runtime.images import Stimulus
from saliency_torch.stats.paired import TestResult, tabulate

TEST = TestResult(test="t", comparison="gbvs vs center", metric="ig", n=9, difference=-0.2, ci_low=-0.3, ci_high=-0.1)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"p_corrected": 0.01}, "Gain is lower for A than for B (difference −0.20, 95% CI −0.30 to −0.10; corrected p"),
        ({"p_corrected": 0.04999}, "corrected p = 0.0499)"),
        ({"p": 0.001, "p_corrected": 0.05}, "no reliable difference in gain between A and B (difference −0.20, 95%"),
        ({"difference": math.nan, "note": "Not tested: one image."}, "between A and B (not tested: one image)."),
    ],
)
def test_a_sentence_rests_on_the_corrected_p(changes, expected):
    assert expected in say_difference(replace(TEST, **changes), "A", "B", "gain")


def test_the_table_of_tests_is_in_words_and_keeps_the_paper_s_test_apart():
    tests = [
        replace(TEST, family="one", p=0.02, extra={"paper_test": "Wilcoxon", "paper_p": 1e-6}),
        replace(TEST, family="two", comparison="x_y vs human", note="Not tested: one image."),
        replace(TEST, family="one", p=0.3, test="permutation"),
    ]
    report = Report("")
    report.add_tests(tabulate(tests), "", {"x_y": "my model"}, paper="ye2013")
    main, replication = report.tables
    assert main.headings[:5] == ["Comparison", "Measure", "Difference", "95% CI", "Corrected p"]
    assert main.body[0].cells[:5] == ["GBVS vs centre bias", "information gain", "−0.20", "−0.30 to −0.10", "0.040"]
    assert [(row.group, row.cells[-1], row.is_marked) for row in main.body] == [
        ("One", "–", True),
        ("", "(1)", False),
        ("Two", "(2)", False),
    ]
    assert main.body[2].cells[0] == "my model vs other observers"
    assert main.footnotes[-2:] == ["(1) Test: permutation.", "(2) Not tested: one image."]
    assert (replication.title, len(replication.rows)) == ("Replication of Ye et al. (2013)", 1)
    assert report.references == [str(REFERENCES["ye2013"])]


def test_each_citation_finds_its_own_reference_and_no_other():
    for key, work in REFERENCES.items():
        assert cited_in(cite(key)) == cited_in(authors(key)) == [work]


def test_the_methods_have_the_real_counts_settings_and_versions():
    images = [Stimulus(name, np.zeros((60, 80, 3), np.uint8)) for name in "ab"]
    rows = pd.DataFrame({"observer": list("ppqq"), "image": list("abab"), "x": 9, "y": 9, "duration": [90, 90, 90, 9]})
    report = Report.about("", Dataset("lab", images, rows).select("duration > 80"))
    report.methods.append(methods.describe_model(st.GBVS(map_size=16)))
    for part in [
        "3 fixations by 2 observers on 2 images, in 3 trials",
        "selected by “duration > 80”",
        "fixations that were not selected (1)",
        "map size = 16",
        f"saliency_torch {st.__version__}",
        f"numpy {np.__version__}",
    ]:
        assert part in report.methods_paragraph
    assert report.references == [str(REFERENCES["harel2006"])]
