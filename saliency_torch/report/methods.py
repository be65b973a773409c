"""The sentences that the methods paragraphs of all reports share. Each is made from what a run really used."""

import inspect
from pathlib import Path

from torch import nn

from saliency_torch import layers
from saliency_torch.data.dataset import Dataset
from saliency_torch.report.references import cite
from saliency_torch.report.software import version_of
from saliency_torch.report.words import counted, in_words
from saliency_torch.runtime.models import Model

FREEDOM = "The degrees of freedom are Satterthwaite's, or those of the observers or images where these are under eight."
"""What `stats.crossed.combine` gives."""

CROSSED_MEANS = (
    "Means and differences were tested with t-tests that treat both observers and images as random: the variance is "
    "the sum of a jackknife over observers and one over images, less the variance of single trials, and never less "
    f"than either jackknife's. {FREEDOM}"
)
"""What `stats.crossed.crossed_mean` does."""

CROSSED_MODEL = (
    "Effects were estimated by a linear model of the trials with crossed random intercepts for observers and images. "
    "Their standard errors combine a jackknife over observers with one over images, and so allow an effect to vary "
    f"between both. {FREEDOM}"
)
"""What `stats.crossed_model.CrossedModel` does."""

HOLM = (
    f"The p-values were corrected by Holm's method {cite('holm1979')} within each family of tests. Confidence "
    "intervals are 95%, and are not corrected."
)

_PUBLISHED_DATA = {"OSIE": "xu2014", "MIT1003": "judd2009", "EyeCrowd": "jiang2014", "Clarke et al.": "clarke2013"}

_METHODS = {
    layers.GBVS: f"graph-based visual saliency, GBVS {cite('harel2006')}",
    layers.IttiKoch: f"the Itti–Koch model {cite('itti1998')}",
    layers.Torralba: f"the rarity of steerable-pyramid responses {cite('torralba2006')}",
    layers.Liu: f"a weighted sum of three salient-object features {cite('liu2011')}",
    layers.MultiscaleContrast: f"multiscale contrast {cite('liu2011')}",
    layers.CenterSurroundHistogram: f"the centre–surround histogram {cite('liu2011')}",
    layers.ColorSpatialDistribution: f"the colour spatial distribution {cite('liu2011')}",
    layers.FaceMap: "a Gaussian on each face that kornia's YuNet detector found",
}

_CHANNELS = {"D": "DKL colour", "C": "opponent colour", "I": "intensity", "O": "orientation"}

_SELECTED = "Selected: "
"""How `Dataset.select` starts its note."""


def _describe_counts(dataset: Dataset) -> str:
    counts = dataset.summary()
    images = counted(counts["Images"], "image")
    subject = "The simulated data" if dataset.simulated else "The data"
    if dataset.name in _PUBLISHED_DATA:
        subject = f"The data, from a public set {cite(_PUBLISHED_DATA[dataset.name])},"
    if "Observers" not in counts:
        return f"{subject} were {images}."
    fixations = counted(counts["Scored fixations"], "fixation")
    observers = counted(counts["Observers"], "observer")
    scale = f", at {dataset.pixels_per_degree:.3g} pixels a degree" if dataset.pixels_per_degree else ""
    return f"{subject} were {fixations} by {observers} on {images}, in {counted(counts['Trials'], 'trial')}{scale}."


def describe_data(dataset: Dataset) -> list[str]:
    """The sentences on the data's counts, the selection, and what was left out."""
    sentences = [_describe_counts(dataset)]
    conditions = [f"“{note.removeprefix(_SELECTED)}”" for note in dataset.log.notes if note.startswith(_SELECTED)]
    if conditions:
        sentences.append(f"They were selected by {in_words(conditions)}.")

    on_cross = int((~dataset.fixations.scored).sum())
    if on_cross:
        sentences.append(f"Fixations on the starting cross ({on_cross:,}) were not scored, and are not counted here.")
    left_out = [f"{reason[:1].lower()}{reason[1:]} ({count:,})" for reason, count in dataset.log.dropped.items()]
    if dataset.log.unreadable:
        left_out.append(f"images that could not be read ({len(dataset.log.unreadable):,})")
    if left_out:
        sentences.append(f"The following were excluded: {'; '.join(left_out)}.")
    return sentences


def _say_setting(value: object) -> str | None:
    """A plain value as text, or None for any other."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float | str):
        return str(value)
    if isinstance(value, list | tuple) and all(isinstance(item, int | float) for item in value):
        return f"[{', '.join(map(str, value))}]"
    return None


def _settings(model: object) -> list[str]:
    """The arguments of a model's constructor that it keeps as plain attributes."""
    settings = []
    for name in inspect.signature(type(model).__init__).parameters:
        value = _say_setting(vars(model).get(name))
        if name == "channels" and isinstance(model, layers.GBVS | layers.IttiKoch):
            value = f"[{', '.join(_CHANNELS[letter] for letter in model.channels)}]"
        if value is not None and name not in ("resize", "path"):
            settings.append(f"{name.replace('_', ' ')} = {value}")
    return settings


def _method(model: Model) -> str:
    if not isinstance(model, nn.Module):
        return f"the ready-made maps in the folder “{Path(str(model.path)).resolve().name}”"
    if isinstance(model, layers.DeepSaliency):
        backbone = model.features
        network = f"{backbone.name} {cite('oquab2023')}" if "dinov2" in backbone.name.lower() else backbone.name
        return (
            f"a readout trained on fixations, over the frozen network {network} at about {backbone.patches:,} "
            f"patches an image (run by transformers {version_of('transformers')})"
        )
    return _METHODS.get(type(model), f"the PyTorch module {type(model).__name__}")


def describe_model(model: Model) -> str:
    """A model with its reference and its settings, to follow words such as "Maps came from".

    >>> describe_model(layers.IttiKoch(channels="CI", blur=0.05))
    'the Itti–Koch model (Itti et al., 1998), with channels = [opponent colour, intensity] and blur = 0.05'
    """
    settings = _settings(model)
    if not settings:
        return _method(model)
    return f"{_method(model)}, with {in_words(settings)}"
