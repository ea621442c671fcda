"""Where data sets are kept, and how they get there."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Remote:
    """A published file, and its checksum as `algorithm:digest`."""

    url: str
    checksum: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def data_home() -> Path:
    if chosen := os.environ.get("PDE_NN_DATA"):
        return Path(chosen).expanduser()
    import pooch

    return Path(pooch.os_cache("pde-nn"))


def fetch(remote: Remote, folder: Path) -> Path:
    """The file in `folder`, checked, and downloaded if it is not there."""
    import pooch

    path = folder / remote.name
    if path.exists():
        # pooch would download over a file that the user put there.
        algorithm, digest = remote.checksum.split(":")
        if pooch.file_hash(str(path), algorithm) != digest:
            raise ValueError(
                f"{path} does not have the published checksum, {remote.checksum}. "
                "Delete it to download it again, or give its path to read it as it is."
            )
        return path
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=2**16, timeout=30)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        pooch.retrieve(remote.url, remote.checksum, remote.name, folder, downloader=downloader)
    except (OSError, ValueError) as error:
        reason = "the checksum is wrong" if type(error) is ValueError else str(error)
        raise OSError(
            f"Could not download {remote.url} ({reason}). Get that file another way and put it at "
            f"{path}, or set PDE_NN_DATA to the folder that holds the data."
        ) from error
    return path
