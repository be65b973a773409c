"""Fetching a published data set once."""

import hashlib
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import filelock
import platformdirs

from saliency_torch.storage import PathLike


@dataclass(frozen=True)
class Archive:
    """A GitHub repository at a fixed commit.

    GitHub may compress one commit differently on another day, so the files are checked, not the archive.

    Attributes:
        name: of the folder that it is unpacked into.
        repository: as `owner/name`.
        commit: its full hash.
        keep: how the paths of the wanted files begin.
        checksums: a regular expression for paths, and the SHA-256 of those files, joined in the order of their
            names. The archive's own CRCs cover the rest.
    """

    name: str
    repository: str
    commit: str
    keep: tuple[str, ...]
    checksums: Mapping[str, str] = field(default_factory=dict)

    def locate(self, root: PathLike | None, url: str | None) -> Path:
        """The user's own copy at `root`, or else the downloaded one."""
        if root is None:
            return self.fetch(url)
        return Path(str(root)).expanduser()

    def fetch(self, url: str | None = None, folder: Path | None = None) -> Path:
        """The data's folder. It appears only when everything has arrived and been checked."""
        folder = folder or platformdirs.user_data_path("saliency_torch")
        target = folder / f"{self.name}-{self.commit[:12]}"
        url = url or f"https://github.com/{self.repository}/archive/{self.commit}.zip"
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / f".{self.name}.lock"):
            if not target.exists():
                self._install(url, target)
        return target

    def _install(self, url: str, target: Path) -> None:
        prefix = f".{self.name}-partial"
        for leftover in target.parent.glob(f"{prefix}*"):
            shutil.rmtree(leftover)
        try:
            with tempfile.TemporaryDirectory(prefix=prefix, dir=target.parent) as scratch:
                root = self._download(url, Path(scratch))
                self._verify(root)
                root.rename(target)
        except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise OSError(
                f"Downloading {url} failed ({type(error).__name__}: {str(error)[:160]}). Try again, or "
                "unpack that archive yourself and set `root` to its folder."
            ) from error

    def _download(self, url: str, scratch: Path) -> Path:
        """Unpack the wanted files, and return the one folder that GitHub puts them all in."""
        import pooch

        pooch.HTTPDownloader(progressbar=True, timeout=60)(url, scratch / "archive.zip", None)
        with zipfile.ZipFile(scratch / "archive.zip") as archive:
            wanted = [name for name in archive.namelist() if name.partition("/")[2].startswith(self.keep)]
            archive.extractall(scratch / "files", wanted)
        if not wanted:
            raise ValueError("the archive does not hold the data")
        return next((scratch / "files").iterdir())

    def _verify(self, root: Path) -> None:
        names = sorted(path.relative_to(root).as_posix() for path in root.rglob("*"))
        for pattern, expected in self.checksums.items():
            digest = hashlib.sha256()
            for name in names:
                if re.fullmatch(pattern, name):
                    digest.update((root / name).read_bytes())
            if digest.hexdigest() != expected:
                raise ValueError(f"the checksum of {pattern} is wrong")
