"""Variants of the object study's models, to see which choices could explain our distance from the paper.

Usage: python scripts/explain_object_gaps.py CLARKE_FOLDER. docs/objects.md quotes the result.
"""

import sys
from collections import defaultdict

import numpy as np
import pandas as pd
import torch

import saliency_torch as st
from saliency_torch.objects.scores import liu_features
from saliency_torch.objects.selection import area_under_curve, selection_intervals
from saliency_torch.studies.results import points_of

dataset, liu, aucs = st.data.load_clarke(sys.argv[1]), st.Liu(), defaultdict(list)
for stimulus, rows in zip(dataset.stimuli, dataset.slices(dataset.fixations), strict=True):
    image, points = st.data.read_image(stimulus.source), points_of(dataset.fixations[rows], torch.device("cpu"))[None]
    regions = st.objects.Regions([[outline.shape for outline in dataset.outlines[stimulus.name]]], stimulus.size)
    start, end = regions.boxes.chunk(2, -1)
    saliency, rough, maps = st.Torralba()(image), st.Torralba(blur=0, wrap=True)(image), liu.features(image)
    by_pixel = {
        "saliency": saliency,
        "saliency, borders wrapped": st.Torralba(wrap=True)(image),
        "saliency, wrapped and not smoothed": rough,
        "saliency, upside down": saliency.flip(2),
        "object_overlay, factor 0.25": st.objects.object_overlay(regions.boxes, stimulus.size, 0.25),
    }
    for factor in (0.05, 0.25):
        peaks = st.ops.gaussians((start + end) / 2, (factor * (end - start)).clamp(min=0.5), stimulus.size)
        by_pixel[f"object_overlay, equal heights, factor {factor}"] = peaks[:, None]
    features = liu_features(image, regions, maps[:, :1], maps[:, 2:])
    by_object = {
        "liu": liu.combine(*features.unbind(-1)),
        **dict(zip(("contrast alone", "box histogram alone", "colours alone"), features.unbind(-1), strict=True)),
        "liu, each feature scaled over the objects": liu.combine(*st.ops.unit_range(features.movedim(2, 0))),
        "liu, mean of the pixel map": st.objects.pool(liu.combine(*maps.split(1, 1)), regions),
    }
    for name, map_ in (by_pixel | {name: regions.paint(scores) for name, scores in by_object.items()}).items():
        aucs[name].append(area_under_curve(selection_intervals(map_, points, 0.5)[0, :, int(name in by_object)]))

table, fixations = pd.DataFrame({name: 100 * np.concatenate(parts) for name, parts in aucs.items()}), dataset.fixations
choices = {"AUC": fixations.scored, "with the cross": slice(None)}
print(
    pd.DataFrame({key: table[rows].groupby(fixations.observer).mean().mean() for key, rows in choices.items()}).round(1)
)
