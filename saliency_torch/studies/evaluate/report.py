"""The page that `evaluate` writes."""

import pandas as pd
from PIL import Image

from saliency_torch.report import methods, pictures
from saliency_torch.report.charts import METRIC_LABELS
from saliency_torch.report.intervals import estimate_chart
from saliency_torch.report.page import Figure, Report, Table, gallery
from saliency_torch.report.references import cite
from saliency_torch.report.words import capitalised, in_words, metric_label, model_label, say_number
from saliency_torch.runtime.threads import in_threads
from saliency_torch.stats.paired import mean_interval
from saliency_torch.studies.evaluate.analysis import Evaluation, Example
from saliency_torch.studies.evaluate.findings import findings, subject

_CHART_CAPTION = (
    "Means over images, with 95% intervals. Those of NSS, AUC, shuffled AUC and the gain hold over new observers and "
    "images, and need two or more observers. Those of CC, SIM and KL are over images alone."
)

_SCORES_CAPTION = (
    "The mean over images of each image's mean over fixations. Lower is better only for KL. For CC, SIM and KL, one "
    "half of the observers predicts the other, so the other observers have a noisier target than the rest."
)

_TESTS_CAPTION = (
    "The first model's score less the second's. CC, SIM and KL have one value for each image, so their tests hold "
    "only for these observers, and no finding rests on them."
)


def _notices(evaluation: Evaluation) -> list[str]:
    notices = []
    if len(evaluation.dataset.observers) == 1:
        notices.append(
            "The fixations are one observer's, or are pooled without their observers. The scores describe this data, "
            "but nothing can be concluded about other people, since how much people differ is unknown."
        )
    for model, own in evaluation.notices.items():
        prefix = f"{model_label(model)}: " if len(evaluation.models) > 1 else ""
        notices += [prefix + notice for notice in own]
    for name, new_name in evaluation.renamed_columns.items():
        notices.append(f"In fixation_scores.csv, {name} is a score. Your own column of that name is {new_name}.")
    return notices


def _galleries(evaluation: Evaluation) -> list[Figure]:
    dataset = evaluation.dataset
    fixations = dataset.scored
    rows = dataset.slices(fixations)

    def draw(example: Example) -> tuple[str, Image.Image]:
        stimulus = dataset.stimuli[example.image]
        picture = pictures.thumbnail(stimulus, example.map)
        pictures.draw_fixations(picture, stimulus, fixations[rows[example.image]])
        return f"{stimulus.name}: {metric_label(evaluation.metric)} {say_number(example.score)}", picture

    caption = "The map, from dark to yellow, and fixations as dots."
    figures = []
    for model, (best, worst) in evaluation.examples.items():
        whose = f" for {subject(model)}" if len(evaluation.models) > 1 else ""
        drawn = list(in_threads(draw, best + worst))
        figures.append(gallery(f"Best images{whose}", caption, drawn[: len(best)]))
        figures.append(gallery(f"Worst images{whose}", caption, drawn[len(best) :]))
    return figures


def _score_chart(evaluation: Evaluation) -> Figure:
    panels = {}
    for metric, by_image in evaluation.by_image.items():
        if metric in evaluation.by_trial:
            intervals = evaluation.by_trial[metric].intervals()
        else:
            by_picture = by_image.groupby(evaluation.dataset.pictures).mean()
            intervals = pd.DataFrame([mean_interval(own) for _, own in by_picture.items()], by_picture.columns)
        panels[METRIC_LABELS[metric]] = intervals.rename(index=model_label)
    return estimate_chart("Scores", _CHART_CAPTION, panels)


def _score_table(evaluation: Evaluation) -> Table:
    headings = {metric: capitalised(metric_label(metric)) for metric in evaluation.means} | {"ig": "Gain (bits)"}
    rows = evaluation.means.rename(index=model_label, columns=headings).reset_index(names="Model")
    return Table("Scores", _SCORES_CAPTION, rows, latex="scores", stacks=True)


def _ceiling_table(evaluation: Evaluation) -> Table:
    mixes = evaluation.mixes
    columns = {
        "Fold": range(1, len(mixes) + 1),
        "Mixed with": [model_label(mix.model) for mix in mixes],
        "Its weight": [f"{mix.share:.0%}" for mix in mixes],
        "Kernel's σ": [f"{mix.width:.1%}" for mix in mixes],
    }
    caption = "What was chosen for each fold of images, on the other folds. σ is a share of the image's longer side."
    return Table("The ceiling", caption, pd.DataFrame(columns))


def _family_names(models: list[str]) -> dict[str, str]:
    names = {}
    for model in models:
        for ending in ("against baselines", "against baselines, over images alone"):
            names[f"{model} {ending}"] = f"{model_label(model)} {ending}"
    return names


def _methods(evaluation: Evaluation) -> list[str]:
    sentences = [
        f"Maps came from {'; from '.join(evaluation.methods.values())}.",
        f"The images were split into {evaluation.folds} folds, and each was scored by what was fitted on the others.",
        f"The centre bias {cite('tatler2007')} was a kernel density of the fixations on other images.",
    ]
    if evaluation.refitted:
        sentences.append("The deep model's readout was trained anew without the fold, and its density used as it is.")
    if len(evaluation.refitted) < len(evaluation.models):
        sentences.append(
            "For the information gain and KL, a map was calibrated into a density: a rising function of the map, times "
            "a power of the centre bias. It was said to beat the centre bias only if its gain exceeded both zero and "
            f"that of a flat map calibrated in the same way ({say_number(evaluation.flat_gain, 3)} bits), and "
            "to beat another such map's gain only if it also beat the centre bias."
        )
    if evaluation.mixes:
        sentences.append(
            "Each observer was also predicted by a kernel density of the other observers' fixations on the image, "
            "mixed with the centre bias or, for the ceiling, with the best model. That model, the weights and the "
            "kernels' widths were chosen by likelihood on the other folds. A share of the ceiling's gain has its "
            "interval by the delta method."
        )
    degree = "one degree" if evaluation.dataset.pixels_per_degree else "3% of the image's longer side"
    sentences.append(f"For CC, SIM and KL, fixations were blurred by a Gaussian with a σ of {degree}.")
    sentences.append("Scores are means over images of each image's mean over fixations.")
    if len(evaluation.dataset.observers) > 1:
        sentences.append(methods.CROSSED_MEANS)
    return [*sentences, "CC, SIM and KL were compared by paired t-tests over images alone.", methods.HOLM]


def write_report(evaluation: Evaluation) -> Report:
    """The findings in words, a chart of the scores, each model's best and worst images, and the tables."""
    verb = "predicts" if len(evaluation.models) == 1 else "predict"
    title = f"How well {in_words(map(subject, evaluation.models))} {verb} fixations"
    report = Report.about(title, evaluation.dataset)
    report.notices += _notices(evaluation)
    report.findings = findings(evaluation)
    report.methods += _methods(evaluation)

    report.figures.append(_score_chart(evaluation))
    report.figures += _galleries(evaluation)

    report.tables.append(_score_table(evaluation))
    report.add_tests(evaluation.tables["tests"], _TESTS_CAPTION, _family_names(evaluation.models))
    if evaluation.mixes:
        report.tables.append(_ceiling_table(evaluation))
    return report
