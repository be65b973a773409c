"""Fetching a published data set once."""

import hashlib
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import filelock
import platformdirs


@dataclass(frozen=True)
class Archive:
    """A GitHub repository at a fixed commit.

    GitHub may compress one commit differently on another day, so the files are checked, not the
    archive: `checksums` maps a regular expression for paths to the SHA-256 of those files, joined
    in the order of their names. The archive's own CRCs cover the rest.
    """

    name: str
    repository: str
    commit: str
    keep: tuple[str, ...]
    checksums: Mapping[str, str]

    def fetch(self, url: str | None = None, folder: Path | None = None) -> Path:
        """The data's folder. It appears only when everything has arrived and been checked."""
        folder = folder or platformdirs.user_data_path("saliency_torch")
        target = folder / f"{self.name}-{self.commit[:12]}"
        url = url or f"https://github.com/{self.repository}/archive/{self.commit}.zip"
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / f".{self.name}.lock"):
            if not target.exists():
                for leftover in folder.glob(f".{self.name}-partial*"):
                    shutil.rmtree(leftover)
                try:
                    with tempfile.TemporaryDirectory(prefix=f".{self.name}-partial", dir=folder) as scratch:
                        self._download(url, Path(scratch)).rename(target)
                except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
                    raise OSError(
                        f"Downloading {url} failed ({type(error).__name__}: {str(error)[:160]}). Try again, or "
                        "unpack that archive yourself and set data.root to its folder."
                    ) from error
        return target

    def _download(self, url: str, scratch: Path) -> Path:
        import pooch

        pooch.HTTPDownloader(progressbar=True, timeout=60)(url, scratch / "archive.zip", None)
        with zipfile.ZipFile(scratch / "archive.zip") as archive:
            wanted = [name for name in archive.namelist() if name.partition("/")[2].startswith(self.keep)]
            archive.extractall(scratch / "files", wanted)
        if not wanted:
            raise ValueError("the archive does not hold the data")
        root = next((scratch / "files").iterdir())
        names = sorted(path.relative_to(root).as_posix() for path in root.rglob("*"))
        for pattern, expected in self.checksums.items():
            content = b"".join((root / name).read_bytes() for name in names if re.fullmatch(pattern, name))
            if hashlib.sha256(content).hexdigest() != expected:
                raise ValueError(f"the checksum of {pattern} is wrong")
        return root
