"""The observer study's methods paragraph."""

from saliency_torch.models.ring_fits import Fit, SampledFit, SVMFit
from saliency_torch.report import methods
from saliency_torch.report.references import authors, cite
from saliency_torch.report.words import counted, in_words
from saliency_torch.stats.consistency import SIGN_FLIPS
from saliency_torch.studies.observers.analysis import Analysis

_MEASURES = (
    "Differences between people were tested on measures of single trials, from all images. The mean position of the "
    "landings, their distance from the centre and the saccades' length were adjusted for the fixations' order. "
    "For preferences, each landing was compared with other observers' landings of the same order on that image. "
    "Each pair was weighted by the probability of the two landings being swapped, under a logistic model of both "
    "observers' habits of place, saccade length and direction. Overall salience was the features' sum under the "
    "weights of all observers without rings. Each kind of feature was tested with overall salience among the habits."
)


def _describe_fit(fit: Fit) -> str:
    if not isinstance(fit, SampledFit):
        return "non-negative least squares, with every cell of the map as a negative"
    solver = f"a linear SVM with C = {fit.cost:g}" if isinstance(fit, SVMFit) else "non-negative least squares"
    return f"{solver}, with {counted(fit.negatives, 'random negative')} for each saccade"


def describe_methods(analysis: Analysis) -> list[str]:
    """The sentences on the models and on the tests that were made."""
    settings = analysis.settings
    verdicts = analysis.verdicts
    features = counted(len(analysis.features.names), "feature")
    kinds = in_words(dict.fromkeys(analysis.features.kinds.tolist()))
    sentences = [
        f"Following {authors('ye2013')}, the next fixation was predicted from {features} ({kinds}) on a grid of "
        f"{settings.cells} cells along the longer side, with separate weights in {counted(settings.rings, 'ring')} "
        f"around the current fixation {cite('kubota2012')}.",
        f"The weights were fitted by {_describe_fit(settings.fit)}, on {counted(analysis.training_images, 'image')}, "
        f"and scored by NSS on {analysis.test_images} others (seed {settings.seed}).",
    ]
    if "generic" in verdicts.models:
        sentences.append(
            f"An observer's generic model was fitted to {settings.generic_share:.0%} of the other observers' trials, "
            "and never to fewer saccades than their personal model."
        )
    if verdicts.models:
        sentences += [methods.CROSSED_MEANS, "The tests of a personal model's lead were one-sided."]
    if "no_face" in verdicts.models:
        sentences.append("The test of the face feature was two-sided.")
    if verdicts.observers or verdicts.groups:
        sentences.append(_MEASURES)
    if verdicts.observers:
        sentences.append(
            "Observers were taken to differ if their deviations from each image's mean agreed between images, against "
            f"{SIGN_FLIPS:,} random changes of each image's sign."
        )
    if verdicts.groups:
        sentences += ["Groups were compared in pairs, two-sided, on images that both saw.", methods.CROSSED_MODEL]

    tests = [*verdicts.models.values(), *verdicts.observers.values(), *verdicts.groups.values()]
    count = sum(test.p_corrected <= 1 for test in tests)
    if count:
        sentences.append(
            f"The p-values of {counted(count, 'test')} were corrected together by Holm's method, at a level of "
            f"{settings.alpha:g}. Confidence intervals are 95%, two-sided, and not corrected."
        )
    if analysis.replication.manovas:
        sentences.append(
            f"The MANOVA of {authors('ye2013')} was replicated on {settings.subsets} subsets of the images; "
            "no finding rests on it."
        )
    return sentences
