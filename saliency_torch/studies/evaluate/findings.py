"""What `evaluate` found, in words. Each verdict rests on a corrected test over observers and images."""

import math

from saliency_torch.report.words import (
    MODEL_NAMES,
    capitalised,
    in_words,
    is_reliable,
    metric_label,
    model_label,
    say_interval,
    say_number,
    say_test,
)
from saliency_torch.studies.evaluate.analysis import Evaluation
from saliency_torch.studies.evaluate.comparisons import Comparison, share_of_ceiling
from saliency_torch.studies.scoring.baselines import CEILING

_GAIN_UNIT = "bits a fixation"


def subject(model: str) -> str:
    """A model's name as a sentence has it.

    >>> subject("gbvs"), subject("deep"), subject("my_net")
    ('GBVS', 'the deep model', 'my_net')
    """
    label = model_label(model)
    if model in MODEL_NAMES and label[0].islower():
        return f"the {label}"
    return label


def _opening(model: str) -> str:
    """The same at the start of a sentence. A name that the user gave keeps its case."""
    return capitalised(subject(model)) if model in MODEL_NAMES else model


def _ranking(evaluation: Evaluation, metric: str) -> str:
    ranked = evaluation.means.loc[evaluation.models, metric].sort_values(ascending=False, kind="stable")
    listed = ", ".join(f"{model_label(model)} {say_number(mean, 3)}" for model, mean in ranked.items())

    best, runner_up = ranked.index[:2]
    if Comparison(best, runner_up, metric) in evaluation.tests:
        test = evaluation.tests[Comparison(best, runner_up, metric)]
    else:
        test = evaluation.tests[Comparison(runner_up, best, metric)].reversed()
    if math.isnan(test.p):
        verdict = f"the data cannot tell whether {subject(best)} is ahead of {subject(runner_up)}"
    elif is_reliable(test):
        verdict = f"{subject(best)} is ahead of {subject(runner_up)}"
    else:
        verdict = f"there is no reliable difference between {subject(best)} and {subject(runner_up)}"
    return f"The order by {metric_label(metric)} is: {listed}. By that measure, {verdict} ({say_test(test)})."


def _rankings(evaluation: Evaluation) -> str:
    """By the headline metric, if a finding can rest on it, and by the gain."""
    metrics = dict.fromkeys(metric for metric in (evaluation.metric, "ig") if metric in evaluation.by_trial)
    return " ".join(_ranking(evaluation, metric) for metric in metrics)


def _against_center(evaluation: Evaluation, model: str) -> str:
    test = evaluation.tests[Comparison(model, "center", "ig")]
    evidence = say_test(test, _GAIN_UNIT, what="gain")
    if math.isnan(test.p):
        return f"The data cannot tell whether {subject(model)} beats a centre bias alone ({evidence})."
    if is_reliable(test):
        direction = "better" if test.difference > 0 else "worse"
        return f"{_opening(model)} predicts fixations {direction} than a centre bias alone ({evidence})."

    finding = f"{_opening(model)} has no reliable gain over a centre bias alone ({evidence})."
    if model in evaluation.refitted:
        return finding
    if test.ci_high < 0:
        return f"{finding} The loss is the cost of calibrating a map that says little."
    if test.ci_low > 0:
        return f"{finding} A flat map gains {say_number(evaluation.flat_gain, 3)} bits, from its calibration alone."
    return finding


def _raw_scores(evaluation: Evaluation, model: str) -> str:
    own = evaluation.means.loc[model]
    center = evaluation.means.loc["center"]
    whose = "It" if model in evaluation.refitted else "Its raw map, with no centre bias added,"
    return (
        f"{whose} has NSS {say_number(own.nss)} and AUC {own.auc:.3f}; the centre bias has "
        f"{say_number(center.nss)} and {center.auc:.3f}."
    )


def _against_human(evaluation: Evaluation, model: str) -> str:
    test = evaluation.tests[Comparison(model, "human", "ig")]
    evidence = say_test(test, "bits")
    if math.isnan(test.p):
        return f"The data cannot tell whether {subject(model)} gains more or less ({evidence})."
    if not is_reliable(test):
        return f"There is no reliable difference between that gain and that of {subject(model)} ({evidence})."
    return f"{_opening(model)} gains {'more' if test.difference > 0 else 'less'} ({evidence})."


def _other_observers(evaluation: Evaluation) -> str:
    human = evaluation.means.loc["human"]
    scores = (
        f"Predicting each observer from the other observers gives NSS {say_number(human.nss)}, AUC {human.auc:.3f} "
        f"and a gain of {say_number(human.ig)} bits."
    )
    return " ".join([scores, *(_against_human(evaluation, model) for model in evaluation.models)])


def _ceiling(evaluation: Evaluation) -> str:
    gains = evaluation.by_trial["ig"]
    partners = in_words(dict.fromkeys(subject(mix.model) for mix in evaluation.mixes))
    if len({mix.model for mix in evaluation.mixes}) > 1:
        partners = f"the best model for each fold ({partners})"
    gain = say_interval(*gains.interval(CEILING), _GAIN_UNIT)
    sentences = [
        f"The ceiling, the other observers mixed with {partners}, gains {gain}.",
        "It is the best predictor that was found, and not a bound: more observers or a better model would raise it.",
    ]
    for model in evaluation.models:
        share = share_of_ceiling(gains, model)
        if share is not None and is_reliable(evaluation.tests[Comparison(model, "center", "ig")]) and share.value > 0:
            low, high = (say_number(100 * end, 0) for end in share.interval)
            reached = f"{share.value:.0%} of the ceiling's gain (95% CI {low}% to {high}%)"
            sentences.append(f"{_opening(model)} reaches {reached}.")
    return " ".join(sentences)


def findings(evaluation: Evaluation) -> list[str]:
    """The order of the models, each against the centre bias, and all against the other observers and the ceiling."""
    sentences = [_rankings(evaluation)] if len(evaluation.models) > 1 else []
    for model in evaluation.models:
        sentences.append(f"{_against_center(evaluation, model)} {_raw_scores(evaluation, model)}")
    if not evaluation.mixes:
        return [*sentences, "There is no human baseline and no ceiling, which need two or more observers of an image."]
    return [*sentences, _other_observers(evaluation), _ceiling(evaluation)]
