"""Reading object outlines and giving them to their images."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from saliency_torch.checks import require_choice
from saliency_torch.data.dataset import Outline
from saliency_torch.data.finding import find_files
from saliency_torch.data.log import Log
from saliency_torch.data.outlines import label_image, mask_folder
from saliency_torch.data.outlines.drawing import IGNORED, NOT_OBJECTS, Coordinates
from saliency_torch.data.outlines.matching import Matched, Source, match_images
from saliency_torch.data.outlines.placement import Places, in_image_pixels
from saliency_torch.data.outlines.signatures import DOCUMENT_SUFFIXES, naming, read_document
from saliency_torch.data.paths import IMAGE_SUFFIXES, NameIndex, relative_names, some_of, without_suffix
from saliency_torch.data.tables import NotAHeader
from saliency_torch.runtime.images import Stimulus
from saliency_torch.storage import PathLike

_LABEL_IMAGE_SUFFIXES = (".png", ".bmp", ".tif", ".tiff")
"""The formats that keep values exactly."""


def _without_extension(name: str) -> str:
    return PurePosixPath(name).with_suffix("").as_posix()


def _mask_folders(pictures: dict[Path, str], index: NameIndex) -> dict[str, list[Path]]:
    """The pictures in folders that are named after images, by the folder."""
    folders = defaultdict(list)
    for file, name in pictures.items():
        folder = name.rpartition("/")[0] or file.absolute().parent.name
        has_extension = without_suffix(folder) != folder
        if has_extension or index.candidates(folder):
            folders[folder].append(file)

    # Beside an image `cat.jpg`, a folder `cat` could as well hold label images. Those are all named after images.
    has_extensions = any(without_suffix(folder) != folder for folder in folders)
    are_label_images = all(index.candidates(pictures[file]) for files in folders.values() for file in files)
    if are_label_images and not has_extensions:
        return {}
    return folders


def _read_pictures(pictures: dict[Path, str], index: NameIndex, log: Log) -> list[Source]:
    sources = []
    folders = _mask_folders(pictures, index)
    for name, files in folders.items():
        with naming(files[0].parent):
            sources.append(Source(files[0].parent, name, mask_folder.read(files)))
    if folders:
        return sources

    for file, name in pictures.items():
        if file.suffix.lower() in _LABEL_IMAGE_SUFFIXES:
            with naming(file):
                sources.append(Source(file, _without_extension(name), label_image.read(file, log)))
    return sources


def _read_sources(place: PathLike, stimuli: Sequence[Stimulus], index: NameIndex, log: Log) -> list[Source]:
    """Pictures beside other outlines are not labels, and a table beside any outlines need not hold regions."""
    files = find_files(place, (*DOCUMENT_SUFFIXES, *IMAGE_SUFFIXES), "`outlines`")
    images = {stimulus.source.absolute() for stimulus in stimuli if isinstance(stimulus.source, Path)}
    sources = []
    pictures = {}
    other_tables = {}
    for file, name in zip(files, relative_names(files, place), strict=True):
        if file.suffix.lower() not in IMAGE_SUFFIXES:
            try:
                sources.append(Source(file, _without_extension(name), read_document(file, log)))
            except NotAHeader as error:
                other_tables[name] = error
        elif file.absolute() not in images:
            pictures[file] = name

    sources = sources or _read_pictures(pictures, index, log)
    if other_tables:
        if not sources:
            raise next(iter(other_tables.values()))
        log.note(f"Among the outlines, {some_of(list(other_tables))} had no columns for regions.")
        logging.getLogger(__name__).warning("%s", log.notes[-1])
    return sources


def _objects(match: Matched, log: Log) -> list[Outline]:
    """The outlines that are objects on the image."""
    kept = []
    for outline in match.drawing.outlines:
        label = unicodedata.normalize("NFC", outline.label.strip())
        if label in NOT_OBJECTS:
            log.drop(IGNORED)
        elif not outline.shape.reaches(match.stimulus.size):
            log.drop("Outlines with no area on the image (points, lines)")
        else:
            kept.append(Outline(label, outline.shape))
    return kept


def read_outlines(
    place: PathLike,
    stimuli: Sequence[Stimulus],
    log: Log,
    places: Places | None = None,
    coordinates: str = "auto",
) -> dict[str, list[Outline]]:
    """Read outlines in any of the known formats.

    Args:
        place: a file, folder or glob.
        stimuli: the images.
        log: counts what is left out.
        places: where the images were on the screen. None if the screen's pixels are each image's own.
        coordinates: whether tables and interest areas are in the pixels of the `image` or the `screen`, or `auto`.

    Returns:
        The objects of each image that has any, by the image's name and in its pixels.
    """
    require_choice("outline_coordinates", coordinates, ("auto", "image", "screen"))
    index = NameIndex.of(stimuli)
    sources = _read_sources(place, stimuli, index, log)
    matches = match_images(sources, stimuli, index, place, log)

    found = {}
    for match in in_image_pixels(matches, places, Coordinates(coordinates), log):
        objects = _objects(match, log)
        if objects:
            found[match.stimulus.name] = objects
    if not found:
        raise ValueError(f"{place}: no outline is an object with an area on its image. Check `outlines`.")
    return found
