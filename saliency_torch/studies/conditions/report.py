"""The page that `study_conditions` writes."""

import pandas as pd

from saliency_torch.report import methods
from saliency_torch.report.page import Report, Table
from saliency_torch.report.words import capitalised, counted, decimals_for, say_number
from saliency_torch.stats.clusters import CELL_ALPHA
from saliency_torch.stats.crossed import Estimate
from saliency_torch.stats.paired import tabulate
from saliency_torch.studies.conditions import places
from saliency_torch.studies.conditions.analysis import Analysis
from saliency_torch.studies.conditions.effects import SEPARATION
from saliency_torch.studies.conditions.figures import draw_figures
from saliency_torch.studies.conditions.findings import say_design, say_untested, state_findings, titles


def _say_mean(mean: Estimate) -> str:
    decimals = decimals_for(*mean.interval)
    value, low, high = (say_number(number, decimals) for number in (mean.value, *mean.interval))
    return f"{value} ({low} to {high})"


def _mean_table(analysis: Analysis) -> Table:
    measures = analysis.tested.measured.measures
    cells = {
        capitalised(measures[metric].heading): {level: _say_mean(mean) for level, mean in means.items()}
        for metric, means in analysis.tested.means.items()
        if means
    }
    rows = pd.DataFrame.from_dict(cells, "index").fillna("–").rename(columns=analysis.design.label)
    what = "The fitted line at the column's ends" if analysis.design.continuous else "Each level's mean"
    caption = f"{what}, with its 95% interval over observers and images."
    return Table(
        "Means", caption, rows.reset_index(names="Measure", allow_duplicates=True), latex="levels", stacks=True
    )


def _describe_measures(analysis: Analysis) -> list[str]:
    dataset = analysis.dataset
    content = analysis.content
    row = "trial and level" if analysis.design.within_trials else "trial"
    unit = "degrees" if dataset.pixels_per_degree else "screen pixels"
    sigma = "one degree" if dataset.pixels_per_degree else "3% of the image's longer side"
    others = "another observer's" if analysis.design.continuous else "another observer's of the same level"
    sentences = [
        f"Each measure was taken for each {row}, with lengths in {unit} and positions from the image's centre.",
        f"Spread was the mean distance between two of {analysis.tested.measured.run} consecutive fixations.",
        f"Agreement was a Gaussian of the distance (σ = {sigma}) between one of the trial's fixations and {others} on "
        "that image, averaged over all such pairs, and was tested through its jackknife pseudo-values.",
        f"Saliency came from {content.method}.",
        "Information gain was over a centre bias; that and the conversion of maps to densities were cross-validated "
        f"over {min(analysis.folds, dataset.pictures.max() + 1)} folds of images.",
    ]
    if content.on_face.notna().any():
        are_known = all(stimulus.faces is not None for stimulus in dataset.stimuli)
        source = "known boxes" if are_known else "the boxes from kornia's YuNet detector"
        sentences.append(f"The share of fixations on faces used {source}, in the images that had any.")
    if len(content.on_region.columns):
        kinds = counted(len(content.on_region.columns), "kind")
        sentences.append(f"Shares of fixations were taken for {kinds} of region, each in the images that had it.")
    return sentences


def _describe_tests(analysis: Analysis) -> list[str]:
    made = [metric for (metric, _), test in analysis.tested.tests.items() if pd.notna(test.p)]
    sentences = [methods.CROSSED_MODEL]
    if SEPARATION in made:
        sentences.append(
            "Whether two levels looked at different places in the same image was tested, one-sided and over observers "
            "and images, by the agreement within the levels less that across them."
        )
    if places.METRIC in made:
        sentences.append(
            f"Heat maps had {places.CELLS} × {places.CELLS} cells over each image, and were blurred by a Gaussian of "
            f"{places.SIGMA_CELLS} cells. Neighbouring cells with p < {CELL_ALPHA} over observers and images formed "
            "clusters. A cluster's sum of t was compared with the largest under random sign flips of the observers' "
            "contributions, and of the images', and the larger p was kept."
        )
    return [*sentences, f"The {counted(len(made), 'test')} formed one family.", methods.HOLM]


def _notices(analysis: Analysis) -> list[str]:
    design = analysis.design
    notices = [*design.notices, *say_untested(analysis), *analysis.content.notices]
    if design.varies("observer") == design.varies("image") == "between":
        notices.append(
            "The levels share neither observers nor images. A difference may come from the kind of observer or the "
            "kind of image, and this design cannot say which."
        )
    for name, new_name in analysis.renamed_columns.items():
        notices.append(f"In measures.csv, {name!r} is a measure. Your own column of that name is {new_name!r}.")
    return notices


def write_report(analysis: Analysis) -> Report:
    """The findings in words, the figures, the tables of means and tests, and the methods."""
    design = analysis.design
    report = Report.about(f"How looking differs with {design.by}", analysis.dataset)
    report.notices += _notices(analysis)
    report.findings = state_findings(analysis)
    report.figures = draw_figures(analysis)
    report.tables.append(_mean_table(analysis))

    tests = tabulate(analysis.tested.tests.values())
    measures = analysis.tested.measured.measures
    names = titles(analysis) | {metric: measure.heading for metric, measure in measures.items()}
    if not design.continuous:
        names |= {design.comparison(pair): " vs ".join(map(design.label, pair)) for pair in design.pairs}
    what = "A slope is for one unit of the column." if design.continuous else "The first level less the second."
    report.add_tests(tests.dropna(subset="p"), f"{what} All are corrected together.", names)
    report.methods += [say_design(design), *design.notices]
    report.methods += [*_describe_measures(analysis), *_describe_tests(analysis)]
    return report
