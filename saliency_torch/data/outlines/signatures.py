"""Telling a file's format by what it holds."""

import contextlib
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import defusedxml.ElementTree

from saliency_torch.data.log import Log
from saliency_torch.data.outlines import coco, cvat, interest_areas, labelme_json, labelme_xml, region_table, via
from saliency_torch.data.outlines.drawing import Drawing
from saliency_torch.data.outlines.region_columns import find_columns
from saliency_torch.data.tables import TABLE_SUFFIXES, NotAHeader, read_table, read_text
from saliency_torch.runtime.decoding import UnreadableImage

DOCUMENT_SUFFIXES = (".xml", ".json", ".ias", *TABLE_SUFFIXES)

_BINARY_SUFFIXES = (".xls", ".xlsx", ".ods", ".parquet", ".pq", ".feather")

MAX_NESTING = 200

_XML_FORMATS = (labelme_xml, cvat)
_JSON_FORMATS = (labelme_json, coco, via)

_SIGNATURE_LENGTH = 100_000
"""How many characters from a text's start are looked at."""


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading `path` into one message that names it."""
    try:
        yield
    except UnreadableImage:
        raise
    except NotAHeader as error:
        raise NotAHeader(f"{path}: {error}") from error
    except defusedxml.DefusedXmlException:
        problem = "it declares XML entities, which are never expanded"
    except RecursionError:
        problem = f"it is nested deeper than the limit of {MAX_NESTING} levels"
    except KeyError as error:
        problem = f"an entry refers to {error}, which is missing"
    except (ElementTree.ParseError, defusedxml.ElementTree.ParseError, json.JSONDecodeError) as error:
        problem = f"it is not well formed ({error})"
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
        problem = str(error)
    else:
        return

    # The readers of tables give their own way out, as a full sentence.
    way_out = "" if problem.endswith(".") else ". Correct it, or export it again."
    raise ValueError(f"{path}: {problem}{way_out}")


def _parse_xml(text: str) -> Element:
    # Entities can be declared only in a DOCTYPE, and the parser that refuses them is several times slower.
    parser = defusedxml.ElementTree if "<!DOCTYPE" in text else ElementTree
    events = parser.iterparse(io.StringIO(text.lstrip()), ("start", "end"))
    depth = 0
    for event, _ in events:
        depth += 1 if event == "start" else -1
        if depth > MAX_NESTING:
            raise RecursionError
    return events.root


def _read_xml(text: str, log: Log) -> list[Drawing]:
    root = _parse_xml(text)
    for known in _XML_FORMATS:
        if known.recognises(root):
            return known.read(root, log)
    raise ValueError("it is not a LabelMe annotation, nor CVAT's export for images. Export it as one, or as COCO.")


def _read_json(text: str, log: Log) -> list[Drawing]:
    document = json.loads(text)
    for known in _JSON_FORMATS:
        if isinstance(document, dict) and known.recognises(document):
            return known.read(document, log)
    raise ValueError(
        "it has neither labelme's 'shapes', COCO's 'annotations' nor the 'regions' of VIA 1 or 2. "
        "Export it in one of these formats."
    )


def _check_header(header: Sequence[str]) -> None:
    if not via.recognises_header(header):
        find_columns(header)


def _read_table(path: Path, log: Log) -> list[Drawing]:
    rows = read_table(path, _check_header).rows
    if via.recognises_header(list(rows.columns)):
        return via.read_rows(rows, log)
    return region_table.read_rows(rows, log)


def read_document(path: Path, log: Log) -> list[Drawing]:
    """The drawings in a file that is not a picture. Raises `NotAHeader` if it is no table of regions either."""
    with naming(path):
        suffix = path.suffix.lower()
        if suffix in _BINARY_SUFFIXES:
            return _read_table(path, log)
        text = read_text(path)
        start = text[:_SIGNATURE_LENGTH].lstrip()
        if start.startswith(("<?xml", "<annotation")) or suffix == ".xml":
            return _read_xml(text, log)
        if start.startswith("{") or suffix == ".json":
            return _read_json(text, log)
        if interest_areas.recognises(start) or suffix == ".ias":
            return interest_areas.read(text)
        return _read_table(path, log)
