"""What the images hold at each fixation: a model's saliency, faces and regions. None of it depends on the column."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.layers.faces import FaceMap
from saliency_torch.ops.raster import Shape, rasterise
from saliency_torch.report.methods import describe_model
from saliency_torch.runtime.images import order_by_size
from saliency_torch.runtime.workspace import Model, Workspace
from saliency_torch.studies.conditions.column import merge_spellings
from saliency_torch.studies.evaluate.fit import fit_models
from saliency_torch.studies.evaluate.tables import score_table
from saliency_torch.studies.scoring.baselines import Baselines
from saliency_torch.studies.scoring.model_scores import score_model
from saliency_torch.studies.scoring.negatives import Negatives

LEAST_IMAGES = 3
"""Faces, or a kind of region, are measured if this many pictures have any."""


class Coverage(NamedTuple):
    """Which scored fixations are `inside` each kind of region, as `_is_inside` gives it, and the notices."""

    inside: pd.DataFrame
    notices: list[str]


class Content(NamedTuple):
    """Values for the rows of `dataset.scored`.

    Attributes:
        model: its name.
        method: the model as a methods paragraph describes it.
        saliency: the columns `nss` and `ig`.
        on_face: 1 or 0, and NaN in an image without a face.
        on_region: the same, with a column for each label.
        scores: the content of `scores.csv`.
        notices: what the report must say.
    """

    model: str
    method: str
    saliency: pd.DataFrame
    on_face: pd.Series
    on_region: pd.DataFrame
    scores: pd.DataFrame
    notices: list[str]


def _is_inside(dataset: Dataset, shapes: pd.DataFrame, kinds: list[str]) -> pd.DataFrame:
    """For each scored fixation and kind: 1 inside a shape of that kind, 0 outside, and NaN if the image has none.

    Args:
        shapes: a row each, with its `image` (a position), `kind` and `shape`.
    """
    fixations = dataset.scored
    slices = dataset.slices(fixations)
    x, y = fixations[["x", "y"]].to_numpy().astype(int).T
    inside = np.full((len(fixations), len(kinds)), np.nan)
    for image, own in shapes[shapes.kind.isin(kinds)].groupby("image"):
        by_kind = {kind: Shape.of(list(parts)) for kind, parts in own.groupby("kind")["shape"]}
        size = dataset.stimuli[image].size
        _, width = size
        runs = rasterise(list(by_kind.values()), size)
        pixels = y[slices[image]] * width + x[slices[image]]
        for owner, kind in enumerate(by_kind):
            starts = runs.start[runs.owner == owner].numpy()
            ends = starts + runs.length[runs.owner == owner].numpy()
            is_in_run = starts.searchsorted(pixels, "right") > ends.searchsorted(pixels, "right")
            inside[slices[image], kinds.index(kind)] = is_in_run
    return pd.DataFrame(inside, columns=kinds)


def _detect_faces(dataset: Dataset, images: list[int], workspace: Workspace) -> np.ndarray:
    """A row for each face in these images: its image, left, top, right and bottom."""
    detector = FaceMap()
    stimuli = [dataset.stimuli[image] for image in images]

    def detect() -> np.ndarray:
        order = order_by_size(stimuli)
        batches = workspace.stream([], [stimuli[position] for position in order], images=True)
        faces = []
        for batch in workspace.track_batches(batches, len(stimuli), "faces"):
            assert batch.images is not None
            boxes, is_face = (found.cpu().numpy() for found in detector.detect(batch.images))
            of_batch = np.array([images[order[position]] for position in batch.positions])
            faces.append(np.column_stack([of_batch.repeat(is_face.sum(1)), boxes[is_face]]))
        return np.concatenate(faces)

    return workspace.remember(("faces", detector, images, [stimulus.digest for stimulus in stimuli]), detect)


def _on_faces(dataset: Dataset, workspace: Workspace) -> tuple[pd.Series, list[str]]:
    nothing = pd.Series(np.nan, dataset.scored.index)
    boxes = []
    unknown = []
    for image, stimulus in enumerate(dataset.stimuli):
        if stimulus.faces is None:
            unknown.append(image)
        else:
            boxes += [(image, *box) for box in np.reshape(stimulus.faces, (-1, 4))]
    try:
        boxes += _detect_faces(dataset, unknown, workspace).tolist() if unknown else []
    except FileNotFoundError as error:
        return nothing, [f"Looking at faces was not measured. {error}"]

    shapes = pd.DataFrame(
        [
            (int(image), "face", Shape.of([(left, top), (right, top), (right, bottom), (left, bottom)]))
            for image, left, top, right, bottom in boxes
        ],
        columns=["image", "kind", "shape"],
    )
    count = len({dataset.pictures[image] for image in shapes.image})
    if count < LEAST_IMAGES:
        return nothing, [
            f"Looking at faces was not measured: it takes {LEAST_IMAGES} images with one, and the data has {count}."
        ]
    return _is_inside(dataset, shapes, ["face"]).face, []


def find_regions(dataset: Dataset, most: int) -> Coverage:
    """The fixations on each of the kinds of outline that are in the most pictures."""
    outlines = dataset.outlines
    shapes = pd.DataFrame(
        [
            (image, outline.label.strip() or "unlabelled", outline.shape)
            for image, stimulus in enumerate(dataset.stimuli)
            for outline in outlines.get(stimulus.name, ())
        ],
        columns=["image", "kind", "shape"],
    ).astype({"image": int})
    shapes["kind"] = shapes.kind.map(merge_spellings(shapes.kind))
    pictures = shapes.assign(picture=dataset.pictures[shapes.image]).groupby("kind").picture.nunique()
    kinds = sorted(pictures[pictures >= LEAST_IMAGES].nlargest(most).index)

    notices = []
    if most > 0 and len(kinds) < len(pictures):
        notices.append(
            f"{len(kinds)} of the {len(pictures)} kinds of region are measured: those in the most images, up to "
            f"`labels`, and none that is in fewer than {LEAST_IMAGES}."
        )
    return Coverage(_is_inside(dataset, shapes, kinds), notices)


def read_content(
    dataset: Dataset,
    name: str,
    model: Model,
    workspace: Workspace,
    seed: int,
    folds: int,
    faces: bool,
    regions: Coverage,
) -> Content:
    """Run the model and the face detector, and look up each fixation. `regions` is from `find_regions`."""
    baselines = Baselines(dataset, workspace, folds, seed)
    fitted = fit_models({name: model}, baselines, refit=False)[name]
    scores = score_model(baselines, fitted.maps, fitted.calibrations, Negatives(baselines))
    saliency = pd.DataFrame({metric: scores.at_fixations(metric) for metric in ("nss", "ig")}, dtype=float)

    on_face, about_faces = _on_faces(dataset, workspace) if faces else (pd.Series(np.nan, saliency.index), [])
    on_region, about_regions = regions
    notices = [*fitted.maps.notices, *about_faces, *about_regions]
    table = score_table(dataset, {name: scores})
    return Content(name, describe_model(model), saliency, on_face, on_region, table, notices)
