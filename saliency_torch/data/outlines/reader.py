"""Reading object outlines and giving them to their images."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from defusedxml import DefusedXmlException, ElementTree

from saliency_torch.data.dataset import Outline
from saliency_torch.data.log import Log
from saliency_torch.data.outlines import formats
from saliency_torch.data.paths import NameIndex, find_files, relative_names, some_of
from saliency_torch.runtime.images import Stimulus
from saliency_torch.storage import PathLike

_READERS: dict[str, Callable[[Path, Log], Iterator[formats.Labelled]]] = {
    ".xml": formats.read_labelme_xml,
    ".json": formats.read_json,
    **dict.fromkeys((".png", ".bmp", ".tif", ".tiff"), formats.read_label_image),
}


def _read(path: Path, log: Log) -> list[formats.Labelled]:
    try:
        if path.suffix.lower() not in _READERS:
            raise ValueError(f"outlines must be in a {', '.join(_READERS)} file")
        return list(_READERS[path.suffix.lower()](path, log))
    except DefusedXmlException:
        problem = "it declares XML entities, which are never expanded"
    except RecursionError:
        problem = f"it is nested deeper than the limit of {formats.MAX_NESTING} levels"
    except KeyError as error:
        problem = f"an entry refers to {error}, which is missing"
    except (ElementTree.ParseError, json.JSONDecodeError) as error:
        problem = f"it is not well formed ({error})"
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
        problem = str(error).rstrip(".")
    raise ValueError(f"{path}: {problem}. Correct it, or export it again.")


def read_outlines(place: PathLike, stimuli: list[Stimulus], log: Log) -> dict[str, list[Outline]]:
    """The objects of each of `stimuli` that has any, from a file, folder or glob."""
    files = find_files(place, _READERS, "data.outlines")
    if any(file.suffix.lower() in (".xml", ".json") for file in files):  # Any pictures beside them are not labels.
        files = [file for file in files if file.suffix.lower() in (".xml", ".json")]
    index, pictures = (NameIndex([s.name for s in stimuli]), {s.source for s in stimuli if isinstance(s.source, Path)})
    found: dict[str, list[Outline]] = {}
    origin: dict[str, Path] = {}
    for file, name in zip(files, relative_names(files, place), strict=True):
        if file in pictures:
            continue
        entries = _read(file, log)
        for entry in entries:
            position = _find_image(entry, name if len(entries) == 1 else None, index, file)
            if position is None:
                log.drop("Outlines of images that are missing or have no fixations", len(entry.outlines))
                continue
            stimulus = stimuli[position]
            if entry.size not in (None, stimulus.size):
                drawn, actual = (f"{size[1]}×{size[0]}" for size in (entry.size, stimulus.size) if size)
                raise ValueError(
                    f"{file}: its outlines were drawn on {drawn} pixels, but {stimulus.name} has {actual}. "
                    "Use the images that were labelled, or scale the outlines."
                )
            if stimulus.name in origin:
                raise ValueError(f"{file} and {origin[stimulus.name]} both outline {stimulus.name}. Remove one.")
            origin[stimulus.name] = file
            kept = [outline for outline in entry.outlines if outline.shape.reaches(stimulus.size)]
            log.drop("Outlines with no area on the image (points, lines)", len(entry.outlines) - len(kept))
            if kept:
                found[stimulus.name] = kept
    if not found:
        raise ValueError(
            f"{place}: no outline belongs to one of the images, such as {some_of([s.name for s in stimuli], 2)}. "
            "Check data.outlines."
        )
    return found


def _find_image(entry: formats.Labelled, file_name: str | None, index: NameIndex, file: Path) -> int | None:
    """A file about one image goes by its own name, which survives renaming, and else by the name in it."""
    if file_name is not None:
        path, inner = Path(file_name), Path((entry.image or "").replace("\\", "/"))
        position = index.find(path.with_suffix(inner.suffix if inner.stem == path.stem else "").as_posix(), file)
        if position is not None:
            return position
    return index.find(entry.image, file) if entry.image else None
