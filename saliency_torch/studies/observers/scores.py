"""Scoring each observer's ring models on their test saccades."""

import numpy as np
import pandas as pd
import torch

from saliency_torch.data.dataset import Dataset
from saliency_torch.studies.observers.fit import RingFits
from saliency_torch.studies.observers.plans import ModelKey, ModelName
from saliency_torch.studies.results import trial_scores

MAIN_MODELS = ("personal", "generic", "undivided", "rings_only", "swapped")
"""Those of `scores.csv`. `swapped` is the mean over the other observers' personal models."""

FACE_CONDITIONS: tuple[ModelName, ...] = ("personal", "no_face", "no_face_images")
"""Those of `face_scores.csv`, in the order of the paper's conditions."""

_OWN_MODELS: tuple[ModelName, ...] = ("personal", "generic", "undivided", "rings_only", "no_face", "no_face_images")
"""Those that are fitted for the observer whom they are scored on."""


def score_models(dataset: Dataset, test: pd.DataFrame, fits: RingFits) -> pd.DataFrame:
    """The NSS of the main models and the face conditions in each test trial, as rows of `scores.csv`."""
    device = fits.sums.device
    observers = fits.observers_with("personal")
    nss = {name: np.full(len(test), np.nan) for name in (*MAIN_MODELS, *FACE_CONDITIONS)}
    for observer, positions in test.groupby("observer_index").indices.items():
        if observer not in observers:
            continue
        own = [ModelKey(name, observer) for name in _OWN_MODELS]
        own = [key for key in own if key in fits.flat_weights]
        swapped = [ModelKey("personal", other) for other in observers if other != observer]
        weights = torch.stack([fits.flat_weights[key] for key in own + swapped])
        rows = torch.tensor(test.index[positions].to_numpy(), device=device)
        by_model = fits.sums.nss(rows, weights.to(device)).cpu().numpy()

        for column, key in enumerate(own):
            nss[key.name][positions] = by_model[:, column]
        if swapped:
            nss["swapped"][positions] = by_model[:, len(own) :].mean(1)
    return trial_scores(dataset, test, {(name, "nss"): values for name, values in nss.items()})
