"""Files to one `Dataset`, and the simulator."""

from saliency_torch.data.dataset import Dataset, Outline
from saliency_torch.data.files import load_files
from saliency_torch.data.map_folder import MapFolder
from saliency_torch.data.published.clarke import load_clarke
from saliency_torch.data.published.eyecrowd import load_eyecrowd
from saliency_torch.data.published.mit1003 import load_mit1003
from saliency_torch.data.published.osie import load_osie
from saliency_torch.data.screen import Screen
from saliency_torch.data.simulated.experiment import simulate
from saliency_torch.runtime.images import Stimulus, read_image
from saliency_torch.runtime.workspace import Workspace

__all__ = [
    "Dataset",
    "MapFolder",
    "Outline",
    "Screen",
    "Stimulus",
    "Workspace",
    "load_clarke",
    "load_eyecrowd",
    "load_files",
    "load_mit1003",
    "load_osie",
    "read_image",
    "simulate",
]
