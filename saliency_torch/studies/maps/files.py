"""The files of a model's maps: their names, which of them are there already, and writing them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from saliency_torch.data.paths import without_suffix
from saliency_torch.report.encoding import grey_png, write_jpeg
from saliency_torch.runtime.decoding import UnreadableImage
from saliency_torch.runtime.images import Stimulus
from saliency_torch.runtime.output_folder import OutputFolder
from saliency_torch.runtime.threads import in_threads
from saliency_torch.studies.maps.render import Rendered

_SUFFIXES = {"maps": "png", "overlays": "jpg", "arrays": "npy"}
"""Each kind of picture has a folder of its name."""

_TAG = "saliency_torch"
"""A map's PNG file says under this key which model and image it was made from."""


def output_names(stimuli: Sequence[Stimulus]) -> dict[Stimulus, str]:
    """Each image's name less its extension; or with it, where two would otherwise collide."""
    uses: Counter[str] = Counter()
    for stimulus in stimuli:
        uses.update({stimulus.name.casefold(), without_suffix(stimulus.name).casefold()})

    names = {}
    for stimulus in stimuli:
        stem = without_suffix(stimulus.name)
        names[stimulus] = stem if uses[stem.casefold()] == 1 else stimulus.name
    return names


class MapFiles:
    """The files of one model's maps.

    Args:
        folder: where they go.
        kinds: of the pictures of each image.
        stimuli: all the images, of every shard.
        model_key: a hash of the model; or None, if nothing tells when it has changed.
    """

    def __init__(
        self, folder: OutputFolder, kinds: list[str], stimuli: Sequence[Stimulus], model_key: str | None
    ) -> None:
        self._folder = folder
        self._kinds = kinds
        self._names = output_names(stimuli)
        self._model_key = model_key
        self._present_kinds = [kind for kind in kinds if (folder.root / kind).exists()]

    def _name(self, kind: str, stimulus: Stimulus) -> str:
        return f"{kind}/{self._names[stimulus]}.{_SUFFIXES[kind]}"

    def _origin(self, stimulus: Stimulus) -> str:
        return f"{self._model_key} {stimulus.digest}"

    def _is_done(self, stimulus: Stimulus) -> bool:
        if not all((self._folder.root / self._name(kind, stimulus)).exists() for kind in self._kinds):
            return False
        try:
            with Image.open(self._folder.root / self._name("maps", stimulus)) as picture:
                stimulus.read()  # Its file may have changed since it was loaded.
                return picture.info.get(_TAG) == self._origin(stimulus)
        except (OSError, UnreadableImage):
            return False

    def missing(self, stimuli: list[Stimulus]) -> list[Stimulus]:
        """The images whose files are not all there, or were made from another image or model."""
        if self._model_key is None or "maps" not in self._present_kinds:
            return stimuli
        done = in_threads(self._is_done, stimuli)
        return [stimulus for stimulus, is_done in zip(stimuli, done, strict=True) if not is_done]

    def require_room(self, stimuli: list[Stimulus], input_folders: set[Path]) -> None:
        """Raise if the images' files would go among the inputs, or replace a file of the user's."""
        for kind in self._present_kinds:
            target = (self._folder.root / kind).resolve()
            if any(folder.resolve().is_relative_to(target) for folder in input_folders):
                raise FileExistsError(f"{self._folder.root / kind} holds the input. Choose another `out`.")
            for stimulus in stimuli:
                self._folder.require_replaceable(self._name(kind, stimulus))

    def write(self, rendered: Rendered) -> None:
        """Write an image's files. The map comes last and says what it was made from, which marks them as done."""
        stimulus, pictures = rendered
        if "arrays" in pictures:
            with self._folder.create(self._name("arrays", stimulus)) as file:
                np.save(file, pictures["arrays"])
        if "overlays" in pictures:
            with self._folder.create(self._name("overlays", stimulus)) as file:
                write_jpeg(file, pictures["overlays"])
        with self._folder.create(self._name("maps", stimulus)) as file:
            file.write(grey_png(pictures["maps"], {_TAG: self._origin(stimulus)}))
