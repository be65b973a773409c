"""Variants of the object study's models, to see which choices could explain our distance from the paper.

Usage: python scripts/explain_object_gaps.py CLARKE_FOLDER. docs/objects.md quotes the result.
"""

import sys
from collections import defaultdict

import numpy as np
import pandas as pd
import torch
from torch import Tensor

import saliency_torch as st
from saliency_torch.data import Dataset
from saliency_torch.objects import Regions
from saliency_torch.objects.scores import liu_features
from saliency_torch.objects.selection import area_under_curve, selection_intervals
from saliency_torch.studies.results import points_of

STOP = 0.5


def pixel_variants(image: Tensor, regions: Regions) -> dict[str, Tensor]:
    """Maps `(1, 1, H, W)` by their names."""
    saliency = st.Torralba()(image)
    variants = {
        "saliency": saliency,
        "saliency, borders wrapped": st.Torralba(wrap=True)(image),
        "saliency, wrapped and not smoothed": st.Torralba(blur=0, wrap=True)(image),
        "saliency, upside down": saliency.flip(2),
        "object_overlay, factor 0.25": st.objects.object_overlay(regions.boxes, regions.size, 0.25),
    }
    start, end = regions.boxes.chunk(2, -1)
    for factor in (0.05, 0.25):
        sigma_px = (factor * (end - start)).clamp(min=0.5)
        peaks = st.ops.gaussians((start + end) / 2, sigma_px, regions.size)
        variants[f"object_overlay, equal heights, factor {factor}"] = peaks[:, None]
    return variants


def object_variants(image: Tensor, regions: Regions) -> dict[str, Tensor]:
    """Scores `(1, K)` by their names."""
    liu = st.Liu()
    contrast, center_surround, color_distribution = liu.features(image).split(1, 1)
    pixel_map = liu.combine(contrast, center_surround, color_distribution)
    features = liu_features(image, regions, contrast, color_distribution)
    return {
        "liu": liu.combine(*features),
        "contrast alone": features.contrast,
        "box histogram alone": features.center_surround,
        "colours alone": features.color_distribution,
        "liu, each feature scaled over the objects": liu.combine(*st.ops.unit_range(torch.stack(features))),
        "liu, mean of the pixel map": st.objects.pool(pixel_map, regions),
    }


def fixation_aucs(dataset: Dataset) -> pd.DataFrame:
    """The AUC in percent, by the paper's rule, for each of `dataset.fixations` (rows) and each variant (columns)."""
    aucs = defaultdict(list)
    for stimulus, rows in zip(dataset.stimuli, dataset.slices(dataset.fixations), strict=True):
        image = st.data.read_image(stimulus.source)
        points = points_of(dataset.fixations[rows], torch.device("cpu"))[None]
        shapes = [outline.shape for outline in dataset.outlines[stimulus.name]]
        regions = Regions([shapes], stimulus.size)
        for name, maps in pixel_variants(image, regions).items():
            without_stop, _ = selection_intervals(maps, points, STOP)[0].unbind(1)
            aucs[name].append(area_under_curve(without_stop))
        for name, scores in object_variants(image, regions).items():
            _, with_stop = selection_intervals(regions.paint(scores), points, STOP)[0].unbind(1)
            aucs[name].append(area_under_curve(with_stop))
    return pd.DataFrame({name: 100 * np.concatenate(by_image) for name, by_image in aucs.items()})


def main(folder: str) -> None:
    """Print each variant's mean over observers, without the starting cross and with it."""
    dataset = st.data.load_clarke(folder)
    fixations = dataset.fixations
    aucs = fixation_aucs(dataset)
    without_cross = aucs[fixations.scored].groupby(fixations.observer).mean()
    with_cross = aucs.groupby(fixations.observer).mean()
    print(pd.DataFrame({"AUC": without_cross.mean(), "with the cross": with_cross.mean()}).round(1))


if __name__ == "__main__":
    main(sys.argv[1])
