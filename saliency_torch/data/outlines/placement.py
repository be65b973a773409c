"""Bringing regions that may be in the screen's pixels onto their images."""

from collections.abc import Mapping, Sequence

import numpy as np

from saliency_torch.data.dataset import Outline
from saliency_torch.data.log import Log
from saliency_torch.data.outlines.drawing import Coordinates, Drawing
from saliency_torch.data.outlines.matching import Matched
from saliency_torch.ops.raster import Shape
from saliency_torch.runtime.images import Stimulus

Place = tuple[float, float, float, float]
"""An image's left, top, width and height, in pixels from the screen's top-left corner."""

Places = Mapping[str, Place | None]
"""By the image's name. None where it is not known, or was not the same in all trials."""

_MARGIN = 0.02
"""A region is within its image if it reaches no further beyond it than this share of the image's sides."""

_MOST_STRAYS = 0.2
"""The share of a table's regions that may reach beyond their images, where nothing else speaks for the screen."""

_LARGEST_FRACTION = 1.5
"""Coordinates that all stay below this are fractions of a side."""


def _own_place(stimulus: Stimulus) -> Place:
    height, width = stimulus.size
    return 0, 0, width, height


def _place(stimulus: Stimulus, places: Places | None) -> Place | None:
    return _own_place(stimulus) if places is None else places.get(stimulus.name)


def _fills_screen(stimulus: Stimulus, places: Places | None) -> bool:
    """Whether the screen's pixels are the image's. MATLAB's way of counting moves them by less than one."""
    place = _place(stimulus, places)
    return place is not None and np.allclose(place, _own_place(stimulus), atol=1, rtol=0)


def _polygons(drawing: Drawing) -> list[np.ndarray]:
    return [polygon for outline in drawing.outlines for polygon in outline.shape.polygons]


def _share_beyond(matches: Sequence[Matched], places: Places | None) -> float:
    """The share of regions that reach beyond their images, when those lie at `places`."""
    are_beyond = []
    for drawing, _, stimulus in matches:
        corner, extent = np.array(_place(stimulus, places), float).reshape(2, 2)
        for polygon in _polygons(drawing):
            shares = (polygon - corner) / extent
            are_beyond.append(shares.min() < -_MARGIN or shares.max() > 1 + _MARGIN)
    return float(np.mean(are_beyond)) if are_beyond else 0.0


def _require_pixels(matches: Sequence[Matched]) -> None:
    polygons = [polygon for match in matches for polygon in _polygons(match.drawing)]
    if polygons and np.abs(np.concatenate(polygons)).max() < _LARGEST_FRACTION:
        raise ValueError(f"{matches[0].file}: its coordinates are too small to be pixels. Convert them to pixels.")


def _require_fit(matches: Sequence[Matched], most_strays: float) -> None:
    """With no screen in the settings, regions that reach beyond their images are the only sign of a larger one."""
    share = _share_beyond(matches, None)
    if share > most_strays:
        raise ValueError(
            f"{matches[0].file}: {share:.0%} of the regions reach beyond their images. If they are in the screen's "
            "pixels, say where the images were with `screen=Screen(size=(WIDTH, HEIGHT))`. If they are in the "
            "image's, counted from its top-left corner, set `outline_coordinates='image'`."
        )


def _infer(matches: Sequence[Matched], places: Places | None, log: Log) -> Coordinates:
    """A table is in the image's pixels or the screen's if all its regions are within their images only that way."""
    if all(_place(match.stimulus, places) is not None for match in matches):
        fits_image = _share_beyond(matches, None) == 0
        fits_screen = _share_beyond(matches, places) == 0
        if fits_image != fits_screen:
            found = Coordinates.IMAGE if fits_image else Coordinates.SCREEN
            log.note(f"The regions fit their images only in the {found.value}'s pixels (`outline_coordinates`).")
            return found
    raise ValueError(
        f"{matches[0].file}: the fixations are not in the images' own pixels, and the regions could be in the image's "
        "or the screen's. Set `outline_coordinates='image'` or `outline_coordinates='screen'`."
    )


def _decide(matches: Sequence[Matched], places: Places | None, stated: Coordinates, log: Log) -> Coordinates:
    """Whose pixels some drawings are in, where their format says `stated` and the user has said nothing."""
    if all(_fills_screen(match.stimulus, places) for match in matches):
        is_table = stated is Coordinates.UNSTATED
        _require_fit(matches, _MOST_STRAYS if is_table else 0)
        return Coordinates.IMAGE
    if stated is Coordinates.UNSTATED:
        return _infer(matches, places, log)
    return stated


def _from_screen(match: Matched, places: Places | None) -> Matched:
    place = _place(match.stimulus, places)
    if place is None:
        raise ValueError(
            f"{match.file}: its regions are in the screen's pixels, but {match.stimulus.name} has no one known place "
            "on the screen. Give the regions in the image's pixels, with `outline_coordinates='image'`."
        )
    corner, extent = np.reshape(place, (2, 2))
    zoom = extent / match.stimulus.size[::-1]
    outlines = []
    for outline in match.drawing.outlines:
        polygons = [(polygon - corner) / zoom for polygon in outline.shape.polygons]
        outlines.append(Outline(outline.label, Shape.of(polygons)))
    return match._replace(drawing=match.drawing._replace(outlines=outlines))


def in_image_pixels(matches: Sequence[Matched], places: Places | None, said: Coordinates, log: Log) -> list[Matched]:
    """All drawings in their images' pixels. What the user `said` applies to tables and interest areas."""
    placed = [match for match in matches if match.drawing.coordinates is Coordinates.IMAGE]
    for stated in (Coordinates.SCREEN, Coordinates.UNSTATED):
        group = [match for match in matches if match.drawing.coordinates is stated]
        if not group:
            continue
        _require_pixels(group)
        coordinates = _decide(group, places, stated, log) if said is Coordinates.UNSTATED else said
        if coordinates is Coordinates.SCREEN:
            group = [_from_screen(match, places) for match in group]
        placed += group
    return placed
