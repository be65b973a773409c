"""What one job was asked to do."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from saliency_torch.cli.schemas import GROUPS, settings_of


def _flatten(node: Any, key: str) -> dict[str, Any]:
    if not isinstance(node, dict):
        return {key: node}
    settings: dict[str, Any] = {}
    for name, item in node.items():
        settings |= _flatten(item, f"{key}.{name}")
    return settings


def _is_recorded(key: str, value: Any) -> bool:
    """A choice's name stands for its own `_target_`, and the shards of a run share one record."""
    is_own_target = key.endswith("._target_") and value.startswith("saliency_torch.")
    return not is_own_target and key != "experiment.shard"


@dataclass(frozen=True)
class Request:
    """A job's config, with what Hydra knows of where it came from.

    Attributes:
        choices: the name of each group's choice, such as `gbvs` for `model`.
        overrides: the job's arguments, such as `model.blur=0.1`.
        job_number: its place in a sweep, or 0.
        out: the folder for its results.
    """

    config: DictConfig
    choices: dict[str, str]
    overrides: list[str]
    is_sweep: bool
    job_number: int
    out: Path

    @staticmethod
    def of_this_job(config: DictConfig) -> "Request":
        """The request of the job that Hydra is running."""
        hydra = HydraConfig.get()
        is_sweep = hydra.mode == RunMode.MULTIRUN
        out = Path(hydra.runtime.output_dir)
        if is_sweep and config.experiment.get("shards", 1) != 1:
            with contextlib.suppress(OSError):
                out.rmdir()  # Hydra has made a folder for the job, but shards fill one together.
            out = Path(hydra.sweep.dir).absolute()
        return Request(
            config=config,
            choices={group: hydra.runtime.choices[group] for group in GROUPS},
            overrides=list(hydra.overrides.task),
            is_sweep=is_sweep,
            job_number=hydra.job.num if is_sweep else 0,
            out=out,
        )

    @property
    def cache_is_off(self) -> bool:
        """Whether the user asked for no feature cache."""
        return self.config.cache in (None, "", "false")

    def settings(self, groups: list[str]) -> dict[str, Any]:
        """What decides the results of a run that uses these groups, by the names that the command takes."""
        settings: dict[str, Any] = {"seed": self.config.seed}
        for group in groups:
            settings[group] = self.choices[group]
            settings |= _flatten(OmegaConf.to_container(self.config[group], resolve=True), group)
        return {key: value for key, value in settings.items() if _is_recorded(key, value)}

    def defaults(self, groups: list[str]) -> dict[str, Any]:
        """What those `settings` would be if only the choices had been given."""
        known = settings_of({group: [self.choices[group]] for group in groups})
        recorded = self.settings(groups)
        return {setting.key: setting.default for setting in known if setting.key in recorded}
