"""Images to maps, one method a file."""

from saliency_torch.layers.base import Layer
from saliency_torch.layers.center_surround import CenterSurroundHistogram
from saliency_torch.layers.color_clusters import ColorClusters
from saliency_torch.layers.color_spatial import ColorSpatialDistribution
from saliency_torch.layers.contrast import MultiscaleContrast
from saliency_torch.layers.deep import DeepFeatures, DeepSaliency
from saliency_torch.layers.faces import FaceMap
from saliency_torch.layers.gbvs import GBVS, GBVSFeatures
from saliency_torch.layers.itti_koch import IttiKoch
from saliency_torch.layers.liu import Liu
from saliency_torch.layers.pyramid import SteerablePyramid
from saliency_torch.layers.torralba import Torralba

__all__ = [
    "GBVS",
    "CenterSurroundHistogram",
    "ColorClusters",
    "ColorSpatialDistribution",
    "DeepFeatures",
    "DeepSaliency",
    "FaceMap",
    "GBVSFeatures",
    "IttiKoch",
    "Layer",
    "Liu",
    "MultiscaleContrast",
    "SteerablePyramid",
    "Torralba",
]
