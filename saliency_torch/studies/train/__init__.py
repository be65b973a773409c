"""Fitting the deep model's readout to a data set."""

from saliency_torch.studies.train.study import train

__all__ = ["train"]
