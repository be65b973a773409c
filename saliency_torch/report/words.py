"""Plain names for the ids of the tables, and the one way in which reports word a test."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from saliency_torch.stats.paired import TestResult

ALPHA = 0.05
"""A finding needs a corrected p below this."""

MODEL_NAMES = {
    "gbvs": "GBVS",
    "itti_koch": "Itti–Koch",
    "torralba": "Torralba",
    "liu": "Liu",
    "contrast": "multiscale contrast",
    "multiscale_contrast": "multiscale contrast",
    "center_surround": "centre–surround histogram",
    "center_surround_histogram": "centre–surround histogram",
    "color_distribution": "colour distribution",
    "color_spatial_distribution": "colour distribution",
    "faces": "face map",
    "face_map": "face map",
    "deep": "deep model",
    "center": "centre bias",
    "human": "other observers",
    "ceiling": "ceiling",
    "object_overlay": "object overlay",
    "converted_max": "maximum saliency",
    "converted_mean": "mean saliency",
    "converted_median": "median saliency",
    "converted_mode": "modal saliency",
    "liu_sum": "Liu features, sum",
    "color_histogram": "colour histogram",
    "proto_objects": "proto-objects",
    "random_order": "random order",
    "smallest_first": "smallest first",
    "personal": "personal",
    "generic": "generic",
    "undivided": "no rings",
    "rings_only": "saccade length alone",
    "swapped": "other observers' models",
    "no_face": "no face feature",
    "no_face_images": "no face feature or images",
    "geometry_only": "geometry alone",
    "personal_1": "personal, 1 image",
    "personal_5": "personal, up to 5 images",
    "personal_10": "personal, up to 10 images",
    "personal_50": "personal, up to 50 images",
    "personal_all": "personal, all images",
    "swapped_10": "another's, up to 10 images",
}

METRIC_NAMES = {
    "nss": "NSS",
    "auc": "AUC",
    "sauc": "shuffled AUC",
    "cc": "CC",
    "sim": "SIM",
    "kl": "KL",
    "ig": "information gain",
}

_SMALLEST_P = 0.001
_MOST_DECIMALS = 6


def model_label(model: str) -> str:
    """A model's or a baseline's name in words. A name that the user gave stays as it is.

    >>> model_label("itti_koch"), model_label("center"), model_label("my_net")
    ('Itti–Koch', 'centre bias', 'my_net')
    """
    return MODEL_NAMES.get(model, model)


def metric_label(metric: str) -> str:
    """A metric's name in words. Any other measure's stays as it is."""
    return METRIC_NAMES.get(metric, metric)


def capitalised(text: str) -> str:
    """The text with its first letter a capital, and the rest as they are."""
    return text[:1].upper() + text[1:]


def in_words(items: Iterable[object]) -> str:
    """A list as a sentence has it.

    >>> in_words(["a"]), in_words(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    *others, last = map(str, items)
    if not others:
        return last
    return f"{', '.join(others)} and {last}"


def counted(count: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "image"), counted(56521, "fixation")
    ('1 image', '56,521 fixations')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def say_number(value: float, decimals: int = 2) -> str:
    """A number with a true minus sign.

    >>> say_number(-0.256), say_number(-0.001)
    ('−0.26', '0.00')
    """
    return f"{value:z,.{decimals}f}".replace("-", "−")


def decimals_for(low: float, high: float) -> int:
    """As many decimals as show two digits of an interval's width."""
    width = high - low
    if not 0 < width < math.inf:
        return 2
    return min(max(0, 1 - math.floor(math.log10(width))), _MOST_DECIMALS)


def say_interval(value: float, low: float, high: float, unit: str = "", decimals: int | None = None) -> str:
    """An estimate with its 95% confidence interval.

    >>> say_interval(0.1234, -0.05, 0.3, "bits")
    '0.12 bits, 95% CI −0.05 to 0.30'
    """
    if decimals is None:
        decimals = decimals_for(low, high)
    estimate = f"{say_number(value, decimals)} {unit}".rstrip().replace(" %", "%")
    if math.isnan(low):
        return estimate
    return f"{estimate}, 95% CI {say_number(low, decimals)} to {say_number(high, decimals)}"


def p_digits(p: float) -> str:
    """A p-value with three decimals, or more where three would round it up to the level of the tests.

    >>> p_digits(0.0312), p_digits(1e-9), p_digits(0.04996)
    ('0.031', '< 0.001', '0.0499')
    """
    if p < _SMALLEST_P:
        return f"< {_SMALLEST_P}"
    if p < ALPHA <= round(p, 3):
        return f"{math.floor(p * 1e4) / 1e4:.4f}"
    return f"{p:.3f}"


def say_p(p: float, corrected: bool = False) -> str:
    """A p-value in a sentence.

    >>> say_p(0.0312), say_p(1e-9, corrected=True)
    ('p = 0.031', 'corrected p < 0.001')
    """
    if math.isnan(p):
        return "not tested"
    name = "corrected p" if corrected else "p"
    return f"{name} {p_digits(p)}" if p < _SMALLEST_P else f"{name} = {p_digits(p)}"


def is_reliable(test: "TestResult") -> bool:
    """Whether a finding may rest on a test, once `holm` has corrected it."""
    return bool(test.p_corrected < ALPHA)


def say_test(test: "TestResult", unit: str = "", decimals: int | None = None, what: str = "difference") -> str:
    """The evidence of a corrected test, for the brackets after a finding. If it could not be made, the reason.

    Args:
        test: with `p_corrected`.
        unit: of the difference, such as `bits`.
        decimals: by default, as many as suit the interval.
        what: the name of the number, such as `slope`. It may be empty.
    """
    parts = []
    if not math.isnan(test.difference):
        parts.append(f"{what} {say_interval(test.difference, test.ci_low, test.ci_high, unit, decimals)}".lstrip())
    if math.isnan(test.p_corrected) and test.note:
        reason = test.note.removeprefix("Not tested: ").removesuffix(".")
        parts.append(f"not tested: {reason}")
    else:
        parts.append(say_p(test.p_corrected, corrected=True))
    return "; ".join(parts)


def say_difference(
    test: "TestResult", first: str, second: str, measure: str, unit: str = "", decimals: int | None = None
) -> str:
    """A corrected test of `first` less `second`, as a sentence.

    >>> from saliency_torch.stats.paired import TestResult
    >>> test = TestResult(test="t", comparison="", n=9, difference=0.1, ci_low=-0.1, ci_high=0.3, p_corrected=0.4)
    >>> print(say_difference(test, "search", "memory", "NSS"))
    There is no reliable difference in NSS between search and memory (difference 0.10, 95% CI −0.10 to 0.30; \
corrected p = 0.400).
    """
    evidence = say_test(test, unit, decimals)
    if math.isnan(test.p_corrected):
        return f"The data cannot tell whether {measure} differs between {first} and {second} ({evidence})."
    if not is_reliable(test):
        return f"There is no reliable difference in {measure} between {first} and {second} ({evidence})."
    direction = "higher" if test.difference > 0 else "lower"
    return f"{capitalised(measure)} is {direction} for {first} than for {second} ({evidence})."
