"""The choices of `data=`. Each loader's docstring describes its settings."""

from dataclasses import dataclass, field

from saliency_torch.conf import NEEDED


@dataclass
class AnyData:
    """What every loader takes: side tables that are joined by id, and a selection."""

    _target_: str = NEEDED
    trials: str | None = None
    observers: str | None = None
    stimuli: str | None = None
    select: str | None = None  # A condition, such as "task == 'search' and onset < 3000".


@dataclass
class Columns:
    """The heading of each column of the fixations. One is needed only where it is not a known one."""

    observer: str | None = None
    image: str | None = None
    x: str | None = None
    y: str | None = None
    order: str | None = None
    onset: str | None = None
    duration: str | None = None
    trial: str | None = None  # Tells two showings of one image apart.
    event: str | None = None  # Fixation, saccade, blink and so on.
    event_index: str | None = None  # The same on every sample of one fixation.
    end: str | None = None
    appeared: str | None = None  # When the image appeared, on the clock of the onsets.
    recording: str | None = None  # Tells showings apart, but is not their id.
    eye: str | None = None


@dataclass
class Screen:
    _target_: str = "saliency_torch.data.Screen"
    size: list[float] | None = None  # [width,height]. The images were centred on it.
    scale: int | float | str = 1.0  # Screen pixels for each image pixel, or fit, or stretch.
    offset: list[float] | None = None  # [x,y] of the images' top-left corner, in place of centring.
    origin: int | str | None = None  # 0, 1 if the first pixel is (1, 1), or center.
    y_up: bool | None = None
    units: str | None = None  # pixels, fractions, norm, heights or degrees


@dataclass
class Files(AnyData):
    _target_: str = "saliency_torch.data.load_files"
    images: str = NEEDED  # A folder, glob or file.
    fixations: str | None = None  # A table of fixations or gaze samples: a file, folder or glob.
    outlines: str | None = None
    outline_coordinates: str = "auto"  # Whether tables of regions are in the pixels of the image or the screen.
    columns: Columns = field(default_factory=Columns)
    screen: Screen = field(default_factory=Screen)
    pixels_per_degree: float | None = None
    starting_cross: bool | str = "auto"  # Whether each trial's first fixation is on a cross.
    eye: str = "auto"  # left or right, where both are listed
    samples: bool | str = "auto"  # Whether the rows are raw gaze samples.
    velocity_deg_s: float = 22.0
    time_unit: str = "ms"  # s, ms or us
    decimal: str = "auto"  # point or comma
    check_fit: bool = True  # Stop if the fixations plainly do not fit the images.


@dataclass
class Published(AnyData):
    root: str | None = None  # Left out, the data is downloaded once.
    url: str | None = None  # A mirror of the archive.


@dataclass
class Osie(Published):
    _target_: str = "saliency_torch.data.load_osie"
    outlines: str | None = None
    pixels_per_degree: float = 24.0
    pool_blocks: bool = False


@dataclass
class MIT1003(Published):
    _target_: str = "saliency_torch.data.load_mit1003"
    outlines: str | None = None


@dataclass
class EyeCrowd(Published):
    _target_: str = "saliency_torch.data.load_eyecrowd"
    outlines: str | None = None


@dataclass
class Clarke(Published):
    _target_: str = "saliency_torch.data.load_clarke"


@dataclass
class Simulated(AnyData):
    _target_: str = "saliency_torch.data.simulate"
    images: int = 60
    people: int = 12
    fixations: int = 12  # A trial.
    difference: float = 1.0  # At 0, all observers are the same.
    condition: float | None = None  # The size of a planted effect of the column `condition`.
    condition_by: str = "trials"  # trials, observers or stimuli
    seed: int = 0


CHOICES = {
    "simulated": Simulated,
    "files": Files,
    "osie": Osie,
    "mit1003": MIT1003,
    "eyecrowd": EyeCrowd,
    "clarke": Clarke,
}
