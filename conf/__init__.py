"""The settings of the `saliency-torch` command.

`config.yaml` names the groups, and each group has a module here with a dataclass for each of its choices. Hydra takes
those as structured configs, so it refuses a setting that is unknown or of the wrong type. A choice's `_target_` is the
function or class that gets its other fields as arguments. That function checks their values, and a test holds the
defaults here equal to its own.
"""

from dataclasses import field
from typing import Any

NEEDED: Any = "???"
"""The default of a setting that has none. This is OmegaConf's mark for a missing value."""


def listed(*items: Any) -> Any:
    """A default that is a list."""
    return field(default_factory=lambda: list(items))
