"""The models that the object study sets beside the `ObjectModel`s, and the rules by which it compares them."""

import enum

from saliency_torch.objects.scores import ObjectModel
from saliency_torch.report.words import MODEL_NAMES


class PixelModel(enum.StrEnum):
    """The models that rank pixels."""

    SALIENCY = "saliency"
    OBJECT_OVERLAY = "object_overlay"
    COMBINED = "combined"
    HUMAN = "human"


class Control(enum.StrEnum):
    """Rankings of objects that know nothing of the image's content."""

    RANDOM_ORDER = "random_order"
    SMALLEST_FIRST = "smallest_first"


PROTO_OBJECTS = "proto_objects"
"""The model that ranks regions of its own making."""

PAPER_MODELS = (
    PixelModel.SALIENCY,
    PixelModel.OBJECT_OVERLAY,
    ObjectModel.CENTER_BIAS,
    ObjectModel.CONVERTED_MAX,
    ObjectModel.CONVERTED_MEAN,
    ObjectModel.LIU,
    ObjectModel.COLOR_HISTOGRAM,
)
"""The models of the paper's Table 1."""

NAMES: dict[str, str] = {
    **MODEL_NAMES,
    PixelModel.SALIENCY: "pixel saliency",
    PixelModel.COMBINED: "learned map",
    ObjectModel.LIU: "Liu features, mean",
    ObjectModel.CENTER_BIAS: "small and central",
}
"""What the report calls each model. The ids that are added here may mean other things in other experiments."""


class Rule(enum.StrEnum):
    """Which models stop selecting at a share of the image."""

    PAPER = "paper"
    COMMON_STOP = "common_stop"
    NO_STOP = "no_stop"

    def stops(self, model: str) -> bool:
        """Whether this rule stops a model. The paper's lets pixel models run on."""
        if self is Rule.PAPER:
            return model not in list(PixelModel)
        return self is Rule.COMMON_STOP
