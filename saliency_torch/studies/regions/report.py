"""The page that the region study writes."""

import pandas as pd

from saliency_torch.report.methods import describe_model
from saliency_torch.report.page import Report, Table
from saliency_torch.report.references import authors
from saliency_torch.report.words import capitalised, counted, in_words, p_digits, say_number
from saliency_torch.studies.regions import figures
from saliency_torch.studies.regions.analysis import Analysis
from saliency_torch.studies.regions.effects import Effect
from saliency_torch.studies.regions.findings import SLOPE_NAMES, list_findings
from saliency_torch.studies.regions.fit import DWELL, FIXATED, LATENCY
from saliency_torch.studies.regions.observations import Observations
from saliency_torch.studies.regions.terms import LOG_AREA, SALIENCY

_PAPER = "nuthmann2015"

_LOG_NAMES = {FIXATED: "log odds of fixation", DWELL: "log dwell time", LATENCY: "log latency"}


def _regions_of(observations: Observations) -> pd.DataFrame:
    return observations.rows.drop_duplicates(["image", "region"])


def _left_out(observations: Observations) -> list[str]:
    """Clauses on what has no row."""
    counts = observations.left_out
    by_name = observations.by and observations.by.name
    clauses = [
        (counts.images, "image", "without outlines"),
        (counts.outlines, "outline", "with no pixel on the image"),
        (counts.trials_without_fixations, "trial", "with no fixation but the one on the starting cross"),
        (counts.trials_without_by, "trial", f"with no value of {by_name!r}"),
    ]
    return [f"{counted(count, noun)} {why}" for count, noun, why in clauses if count]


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
    if _left_out(observations):
        notices.append(f"Left out: {in_words(_left_out(observations))}.")

    covered = (_regions_of(observations).free_area == 0).sum()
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


def _describe_regions(observations: Observations) -> list[str]:
    regions = _regions_of(observations)
    if observations.grid:
        columns, rows = observations.grid
        sentences = [f"Each image was divided into a grid of {columns} by {rows} cells, which served as regions."]
    else:
        sentences = [
            f"The regions were {counted(len(regions), 'outline')} on {counted(regions.image.nunique(), 'image')}. A "
            f"fixation counted for the smallest one that held it, and {observations.share_on_regions:.0%} fell on one."
        ]
    if _left_out(observations):
        sentences.append(f"This analysis left out {in_words(_left_out(observations))}.")
    sentences.append(
        f"Saliency maps came from {describe_model(observations.model)}. A region's saliency was its mean in the map, "
        "scaled to 0–1 for each image, and its eccentricity was the distance of its centroid from the image's centre."
    )
    return sentences + observations.notices


def _describe_outcomes(analysis: Analysis) -> list[str]:
    rows = analysis.observations.rows
    counts = analysis.tables["variances"].set_index("outcome").rows
    meanings = {
        FIXATED: "whether a region was fixated in a trial (binomial, by Laplace's approximation",
        DWELL: "the log of the summed durations of the fixations on a fixated region (linear, by REML",
        LATENCY: "the log of the onset of the first fixation on it (linear, by REML",
    }
    described = []
    for outcome, count in counts.items():
        unused = 0 if outcome == FIXATED else rows.fixated.sum() - count
        without = f", without {unused:,} whose time was unknown or not above 0" if unused else ""
        described.append(f"{meanings[str(outcome)]}; {counted(count, 'row')}{without})")
    return described


def _describe_models(analysis: Analysis) -> list[str]:
    by = analysis.observations.by
    names = [SLOPE_NAMES[slope] if slope != LOG_AREA else "log area" for slope in analysis.slopes]
    terms = f"The fixed effects were {in_words(names or ['a constant'])}, standardised over all rows"
    if by is not None:
        kind = counted(len(by.levels), "level") if by.levels else "continuous, and standardised"
        terms += f", with “{by.name}” ({kind}) and its interaction with each"
    tested = analysis.tables["tests"].p.count()
    return [
        f"Following {authors(_PAPER)}, mixed models with random intercepts for observers, images and regions within "
        f"images were fitted to {in_words(_describe_outcomes(analysis))}.",
        f"{terms}.",
        "Effects of saliency were taken from a second model that also held the squares of log area and eccentricity, "
        "the log of the area that no smaller region covered, and the region's mean in the average of all images' maps, "
        "as far as each varied.",
        "So that effects may vary between observers and between images, standard errors combined a jackknife over "
        "observers with one over images, on each model's weighted linear form, with Satterthwaite's degrees of "
        "freedom.",
        f"The p-values of all {counted(tested, 'test')} were corrected together by Holm's method. Confidence intervals "
        "are 95%, and are not corrected.",
    ]


def _say_effect(effect: Effect, analysis: Analysis) -> str:
    name = capitalised(SLOPE_NAMES[effect.slope])
    by = analysis.observations.by
    if by is None or not effect.changes:
        return name
    if effect.level is None:
        return f"{name}: change with {by.name}"
    return f"{name}: {effect.level} less {effect.other}"


def _coefficients(analysis: Analysis) -> Table:
    effects = analysis.tables["effects"]
    terms = effects.term
    for slope, name in SLOPE_NAMES.items():
        terms = terms.str.replace(f"^{slope}:", f"{name} × ", regex=True).replace(slope, name)
    columns = {
        "Measure": effects.outcome.map(_LOG_NAMES),
        "Term": terms,
        "Estimate": [say_number(value, 3) for value in effects.estimate],
        "SE": [say_number(value, 3) for value in effects.se],
        "Wald p": effects.p_wald.map(p_digits),
    }
    caption = (
        "The models with random intercepts alone and no further controls, as lme4 fits them. Their standard errors and "
        "uncorrected p assume that no effect varies between observers or images. No finding rests on them."
    )
    return Table(f"Replication of the method of {authors(_PAPER)}", caption, pd.DataFrame(columns), "coefficients")


def _random_intercepts(analysis: Analysis) -> Table:
    variances = analysis.tables["variances"]
    deviations = variances[["observer", "image", "region", "residual"]].pow(0.5).rename(columns=capitalised)
    labels = pd.DataFrame({"Measure": variances.outcome.map(_LOG_NAMES), "Rows": variances.rows})
    return Table("Random intercepts", "Standard deviations.", labels.join(deviations), "random_intercepts")


def write_report(analysis: Analysis) -> Report:
    """The findings in words, the effects with their intervals, the regions on a few images, and the tables."""
    observations = analysis.observations
    report = Report.about("What makes a region looked at", observations.dataset)
    report.notices += _notices(analysis)
    report.findings = list_findings(analysis)
    report.methods += _describe_regions(observations)

    if analysis.outcomes and analysis.slopes:
        report.figures.append(figures.effects_chart(analysis))
    if SALIENCY in analysis.slopes:
        report.figures.append(figures.share_chart(analysis))
    report.figures.append(figures.regions_gallery(observations))
    if not analysis.outcomes:
        return report

    report.methods += _describe_models(analysis)
    report.software.append("gpboost")
    tests = analysis.tables["tests"].assign(comparison=[_say_effect(effect, analysis) for effect in analysis.tests])
    tests = tests[tests.metric.isin(analysis.outcomes)].drop(columns="paper_p")
    caption = (
        "Differences in logs, for one standard deviation more of a region's property, tested over observers and "
        "images. The effect size is the same as a ratio."
    )
    report.add_tests(tests, caption, _LOG_NAMES)
    report.tables += [_coefficients(analysis), _random_intercepts(analysis)]
    return report
