"""The page that the region study writes."""

import pandas as pd

from saliency_torch.report.page import Report, Table
from saliency_torch.report.references import authors
from saliency_torch.report.tested import main_tests
from saliency_torch.report.words import capitalised, counted, in_words, p_digits, say_number
from saliency_torch.studies.regions import figures
from saliency_torch.studies.regions.analysis import Analysis
from saliency_torch.studies.regions.effects import Effect
from saliency_torch.studies.regions.findings import SLOPE_NAMES, list_findings
from saliency_torch.studies.regions.fit import DWELL, FIXATED, LATENCY
from saliency_torch.studies.regions.methods import PAPER, describe_models, describe_regions, list_left_out
from saliency_torch.studies.regions.terms import LOG_AREA, SALIENCY

_LOG_NAMES = {FIXATED: "log odds of fixation", DWELL: "log dwell time", LATENCY: "log latency"}


def _notices(analysis: Analysis) -> list[str]:
    observations = analysis.observations
    notices = list(observations.notices)
    if observations.grid and not analysis.is_grid_chosen:
        columns, rows = observations.grid
        notices.append(
            f"The data has no outlines, so the regions are the cells of a grid of {columns} columns and {rows} rows. "
            "Choose another with `grid=[COLUMNS, ROWS]`."
        )
    elif observations.grid and observations.dataset.outlines:
        notices.append("The regions are the cells of `grid`. The data's outlines are not used.")
    if list_left_out(observations):
        notices.append(f"Left out: {in_words(list_left_out(observations))}.")

    covered = (observations.regions.free_area == 0).sum()
    if covered:
        notices.append(
            f"Wholly covered by smaller or equal regions, and so never fixated: {counted(covered, 'region')}. "
            "A fixation counts only for the smallest region that holds it."
        )
    for slope in analysis.constant:
        if not (observations.grid and slope == LOG_AREA):
            notices.append(f"All regions have the same {SLOPE_NAMES[slope]}, so the models have no term for it.")
    for slope in analysis.redundant:
        notices.append(f"The regions' {SLOPE_NAMES[slope]} follows from the other terms, so it has none of its own.")
    for name, new_name in analysis.renamed_columns.items():
        notices.append(f"In regions.csv, {name} is the study's. Your own column of that name is {new_name}.")
    return notices


def _headings(outcomes: pd.Series) -> list[str]:
    return [capitalised(_LOG_NAMES[outcome]) for outcome in outcomes]


def _say_effect(effect: Effect, analysis: Analysis) -> str:
    name = capitalised(SLOPE_NAMES[effect.slope])
    by = analysis.observations.by
    if by is None or not effect.changes:
        return name
    if effect.level is None:
        return f"{name}: change with {by.name}"
    return f"{name}: {effect.level} less {effect.other}"


def _tests(analysis: Analysis) -> Table:
    tests = analysis.tables["tests"].assign(comparison=[_say_effect(effect, analysis) for effect in analysis.tests])
    tests = tests[tests.metric.isin(analysis.outcomes)]
    caption = (
        "Differences in logs, for one standard deviation more of a region's property. The effect size is the same "
        "difference as a ratio. All rows are corrected together."
    )
    table = main_tests("Tests", caption, tests.assign(metric="", effect_type=""), {}, "tests")
    return table._replace(groups=_headings(tests.metric))


def _coefficients(analysis: Analysis) -> Table:
    effects = analysis.tables["effects"]
    terms = effects.term
    for slope, name in SLOPE_NAMES.items():
        terms = terms.str.replace(f"^{slope}:", f"{name} × ", regex=True).replace(slope, name)
    columns = {
        "Term": terms,
        "Estimate": [say_number(value, 3) for value in effects.estimate],
        "SE": [say_number(value, 3) for value in effects.se],
        "Wald p": effects.p_wald.map(p_digits),
    }
    caption = (
        "The models with random intercepts alone and no further controls, as lme4 fits them. Their standard errors and "
        "uncorrected p assume that no effect varies between observers or images. No finding rests on them."
    )
    title = f"Replication of the method of {authors(PAPER)}"
    return Table(title, caption, pd.DataFrame(columns), "coefficients", _headings(effects.outcome), stacks=True)


def _random_intercepts(analysis: Analysis) -> Table:
    variances = analysis.tables["variances"]
    deviations = variances[["observer", "image", "region", "residual"]].pow(0.5).rename(columns=capitalised)
    labels = pd.DataFrame({"Measure": _headings(variances.outcome), "Rows": variances.rows})
    return Table("Random intercepts", "Standard deviations.", labels.join(deviations), "random-intercepts", stacks=True)


def write_report(analysis: Analysis) -> Report:
    """The findings in words, the effects with their intervals, the regions on a few images, and the tables."""
    observations = analysis.observations
    report = Report.about("Which regions are looked at", observations.dataset)
    report.notices += _notices(analysis)
    report.findings = list_findings(analysis)
    report.methods += describe_regions(observations)

    if analysis.outcomes and analysis.slopes:
        report.figures.append(figures.effects_chart(analysis))
    if SALIENCY in analysis.slopes:
        report.figures.append(figures.share_chart(analysis))
    report.figures.append(figures.regions_gallery(observations))
    if not analysis.outcomes:
        return report

    report.methods += describe_models(analysis)
    report.software.append("gpboost")
    report.tables += [_tests(analysis), _coefficients(analysis), _random_intercepts(analysis)]
    return report
