"""Finding the image that each drawing is of."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from saliency_torch.data.log import Log
from saliency_torch.data.outlines.drawing import Drawing
from saliency_torch.data.paths import NameIndex, some_of
from saliency_torch.runtime.images import Stimulus
from saliency_torch.storage import PathLike


class Source(NamedTuple):
    """A file or a folder of masks. `name` is its path below the place that the user named, less a file's extension."""

    path: Path
    name: str
    drawings: list[Drawing]


class Matched(NamedTuple):
    """A drawing, with the file that it is from and the image that it is of."""

    drawing: Drawing
    file: Path
    stimulus: Stimulus


def _image_name(source: Source, drawing: Drawing, index: NameIndex, image_folders: set[str]) -> str:
    """The name by which a drawing refers to its image."""
    stated = PurePosixPath((drawing.image or "").replace("\\", "/"))
    own = PurePosixPath(source.name)
    if drawing.named_after_image and (not drawing.image or index.candidates(source.name)):
        # The stated extension tells `a.jpg` from `a.png`.
        return source.name + stated.suffix if stated.stem == own.name else source.name

    # Tools often leave out an image's folders. `Art/003.xml` is then about `Art/003.jpg`, even if that is missing.
    has_folders = len(stated.parts) > 1
    mirrors_image = drawing.named_after_image and stated.stem == own.name
    if not has_folders and (mirrors_image or own.parent.name.casefold() in image_folders):
        return (own.parent / stated).as_posix()
    return stated.as_posix()


def _require_same_size(match: Matched) -> None:
    drawing, file, stimulus = match
    if drawing.size is not None and drawing.size != stimulus.size:
        drawn_height, drawn_width = drawing.size
        height, width = stimulus.size
        raise ValueError(
            f"{file}: its outlines were drawn on {drawn_width}×{drawn_height} pixels, but {stimulus.name} has "
            f"{width}×{height}. Use the images that were labelled, or scale the outlines."
        )


def _outlined_twice(first: Matched, second: Matched) -> ValueError:
    image = first.stimulus.name
    if first.file != second.file:
        return ValueError(f"{second.file} and {first.file} both outline {image}. Remove one.")
    names = f"{first.drawing.image!r} and {second.drawing.image!r}"
    return ValueError(f"{first.file}: {names} both mean {image}. Remove one, or give them one name.")


def _none_matched(names: Sequence[str], stimuli: Sequence[Stimulus], place: PathLike) -> ValueError:
    if not names:
        return ValueError(f"{place} holds no outline. Check `outlines`.")
    return ValueError(
        f"{place}: no outline belongs to one of the images, such as {some_of([s.name for s in stimuli], 2)}. "
        f"They are for {some_of(names, 2)}. Name each file after its image, with the image's folders or none, "
        "or give a table a column 'image'."
    )


def match_images(
    sources: Sequence[Source], stimuli: Sequence[Stimulus], index: NameIndex, place: PathLike, log: Log
) -> list[Matched]:
    """Each drawing that is of one of `stimuli`, with that image. `place` is for messages."""
    image_folders = {PurePosixPath(stimulus.name).parent.name.casefold() for stimulus in stimuli}
    drawings = [(source, drawing) for source in sources for drawing in source.drawings]
    names = [_image_name(source, drawing, index, image_folders) for source, drawing in drawings]
    positions = index.find_all(names, place)

    matches: dict[int, Matched] = {}
    for (source, drawing), name in zip(drawings, names, strict=True):
        position = positions[name]
        if position is None:
            log.drop("Outlines of images that are missing or have no fixations", len(drawing.outlines))
            continue
        match = Matched(drawing, source.path, stimuli[position])
        _require_same_size(match)
        if position in matches:
            raise _outlined_twice(matches[position], match)
        matches[position] = match
    if not matches:
        raise _none_matched(names, stimuli, place)
    return list(matches.values())
