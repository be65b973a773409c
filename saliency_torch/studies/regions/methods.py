"""The region study's part of the methods paragraph."""

from saliency_torch.report.methods import FREEDOM, describe_model
from saliency_torch.report.references import authors
from saliency_torch.report.words import counted, in_words
from saliency_torch.studies.regions.analysis import Analysis
from saliency_torch.studies.regions.findings import SLOPE_NAMES
from saliency_torch.studies.regions.fit import DWELL, FIXATED, LATENCY
from saliency_torch.studies.regions.observations import Observations
from saliency_torch.studies.regions.terms import LOG_AREA

PAPER = "nuthmann2015"


def list_left_out(observations: Observations) -> list[str]:
    """Clauses on what has no row."""
    counts = observations.left_out
    by_name = observations.by and observations.by.name
    clauses = [
        (counts.images, "image", "without outlines"),
        (counts.outlines, "outline", "with no pixel on the image"),
        (counts.trials_without_fixations, "trial", "with no fixation but the one on the starting cross"),
        (counts.trials_without_by, "trial", f"with no usable value of {by_name!r}"),
    ]
    return [f"{counted(count, noun)} {why}" for count, noun, why in clauses if count]


def describe_regions(observations: Observations) -> list[str]:
    """The sentences on the regions and what was measured of them."""
    regions = observations.regions
    if observations.grid:
        columns, rows = observations.grid
        sentences = [f"Each image was divided into a grid of {columns} by {rows} cells, which served as regions."]
    else:
        sentences = [
            f"The regions were {counted(len(regions), 'outline')} on {counted(regions.image.nunique(), 'image')}. A "
            f"fixation counted for the smallest one that held it, and {observations.share_on_regions:.0%} fell on one."
        ]
    if list_left_out(observations):
        sentences.append(f"This analysis left out {in_words(list_left_out(observations))}.")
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


def describe_models(analysis: Analysis) -> list[str]:
    """The sentences on the models and the tests."""
    by = analysis.observations.by
    names = [SLOPE_NAMES[slope] if slope != LOG_AREA else "log area" for slope in analysis.slopes]
    terms = f"The fixed effects were {in_words(names or ['a constant'])}, standardised over all rows"
    if by is not None:
        kind = counted(len(by.levels), "level") if by.levels else "continuous, and standardised"
        terms += f", with “{by.name}” ({kind}) and its interaction with each"
    tested = analysis.tables["tests"].p.count()
    return [
        f"Following {authors(PAPER)}, mixed models with random intercepts for observers, images and regions within "
        f"images were fitted to {in_words(_describe_outcomes(analysis))}.",
        f"{terms}.",
        "Effects of saliency were taken from a second model that also held the squares of log area and eccentricity, "
        "the log of the area that no smaller region covered, and the region's mean in the average of all images' maps, "
        "as far as each varied.",
        "So that effects may vary between observers and between images, standard errors combined a jackknife over "
        "observers with one over images, on each model's weighted linear form.",
        FREEDOM,
        f"The p-values of all {counted(tested, 'test')} were corrected together by Holm's method. Confidence intervals "
        "are 95%, and are not corrected.",
    ]
