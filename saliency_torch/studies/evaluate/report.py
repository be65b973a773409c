"""The page that `evaluate` writes."""

from collections.abc import Sequence

from PIL import Image

from saliency_torch.metrics import HIGHER_IS_BETTER
from saliency_torch.report import pictures
from saliency_torch.report.charts import METRIC_LABELS
from saliency_torch.report.intervals import interval_chart
from saliency_torch.report.page import Figure, Report, Table, gallery, say_p
from saliency_torch.runtime.threads import in_threads
from saliency_torch.studies.evaluate.analysis import Comparison, Evaluation, Example

_ALPHA = 0.05

_LEAST_HUMAN_GAIN = 0.05
"""In bits. A share of a smaller gain would be mostly noise."""

_SCORES_CAPTION = (
    "The mean over images of each image's mean over fixations. Lower is better only for kl. For cc, sim and kl, "
    "human predicts one half of the observers from the other, and so has a noisier target than the rest."
)


def _in_words(items: Sequence[str]) -> str:
    """A list as a sentence has it: `a, b and c`."""
    *others, last = items
    if not others:
        return last
    return f"{', '.join(others)} and {last}"


def _against_center(evaluation: Evaluation, model: str) -> str:
    own = evaluation.means.loc[model]
    center = evaluation.means.loc["center"]
    p = evaluation.tests[Comparison(model, "center", "nss")].p_corrected
    verdict = "about as well as"
    if p < _ALPHA:
        verdict = "better than" if own.nss > center.nss else "worse than"
    return (
        f"{model} predicts fixations {verdict} a centre bias alone: NSS {own.nss:.2f} against "
        f"{center.nss:.2f} ({say_p(p)}), and AUC {own.auc:.3f} against {center.auc:.3f}."
    )


def _gain(evaluation: Evaluation, model: str) -> str:
    return f"As a density, it gains {evaluation.means.ig[model]:.2f} bits a fixation over the centre bias."


def _against_human(evaluation: Evaluation) -> str:
    if "human" not in evaluation.means.index:
        return "There is no human baseline, which needs two or more observers of an image."
    human = evaluation.means.loc["human"]
    finding = f"The other observers reach NSS {human.nss:.2f}, AUC {human.auc:.3f} and {human.ig:.2f} bits."

    gains = evaluation.means.ig[evaluation.models]
    shares = gains[gains > 0] / human.ig
    if human.ig <= _LEAST_HUMAN_GAIN or shares.empty:
        return finding
    if len(evaluation.models) == 1:
        return f"{finding} The model's gain is {shares.iloc[0]:.0%} of theirs."
    by_model = [f"{model} reaches {share:.0%}" for model, share in shares.items()]
    return f"{finding} Of that gain, {_in_words(by_model)}."


def _ranking(evaluation: Evaluation) -> str:
    metric = evaluation.metric
    means = evaluation.means.loc[evaluation.models, metric]
    ranked = means.sort_values(ascending=not HIGHER_IS_BETTER[metric], kind="stable")
    listed = ", ".join(f"{model} {mean:.3f}" for model, mean in ranked.items())

    best, runner_up = ranked.index[:2]
    first, second = sorted([best, runner_up], key=evaluation.models.index)
    p = evaluation.tests[Comparison(first, second, metric)].p_corrected
    if p < _ALPHA:
        verdict = f"{best} is ahead of {runner_up}"
    else:
        verdict = f"The data does not show a difference between {best} and {runner_up}"
    images = len(evaluation.dataset.stimuli)
    return f"On {images} images, the order by {metric.upper()} is: {listed}. {verdict} ({say_p(p)})."


def _findings(evaluation: Evaluation) -> list[str]:
    if len(evaluation.models) == 1:
        [model] = evaluation.models
        images = len(evaluation.dataset.stimuli)
        findings = [f"On {images} images, {_against_center(evaluation, model)}", _gain(evaluation, model)]
    else:
        findings = [_ranking(evaluation)]
        for model in evaluation.models:
            findings.append(f"{_against_center(evaluation, model)} {_gain(evaluation, model)}")
    return [*findings, _against_human(evaluation)]


def _notices(evaluation: Evaluation) -> list[str]:
    notices = []
    for model, own in evaluation.notices.items():
        subject = f"{model}: " if len(evaluation.models) > 1 else ""
        notices += [subject + notice for notice in own]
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
        return f"{stimulus.name}: {evaluation.metric.upper()} {example.score:.2f}", picture

    caption = "The map, from dark to yellow, and fixations as dots."
    figures = []
    for model, (best, worst) in evaluation.examples.items():
        whose = f" for {model}" if len(evaluation.models) > 1 else ""
        drawn = list(in_threads(draw, best + worst))
        figures.append(gallery(f"Best images{whose}", caption, drawn[: len(best)]))
        figures.append(gallery(f"Worst images{whose}", caption, drawn[len(best) :]))
    return figures


def write_report(evaluation: Evaluation) -> Report:
    """The findings in words, a chart of the scores, each model's best and worst images, and the tables."""
    verb = "predicts" if len(evaluation.models) == 1 else "predict"
    report = Report.about(f"How well {_in_words(evaluation.models)} {verb} fixations", evaluation.dataset)
    report.notices += _notices(evaluation)
    report.findings = _findings(evaluation)

    panels = {METRIC_LABELS[metric]: table for metric, table in evaluation.by_image.items()}
    report.figures.append(interval_chart("Scores", "Means over images, with 95% intervals.", panels))
    report.figures += _galleries(evaluation)

    report.tables.append(Table("Scores", _SCORES_CAPTION, evaluation.means.reset_index()))
    report.add_tests(evaluation.tables["tests"], "Paired over images.")
    return report
