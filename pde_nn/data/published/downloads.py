"""Where data sets are kept, and how they get there: downloaded, checked and unpacked."""

import os
import shutil
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from pde_nn._version import __version__
from pde_nn.solvers import new_file

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


class Remote(NamedTuple):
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


def obtain(
    name: str, folders: Sequence[str], holds: Callable[[Path], object], remotes: Sequence[Remote]
) -> Path | None:
    """The first of `folders` that `holds` the named set. Failing that, `remotes` are fetched.

    Archives are alternatives: one that is at hand is used, or else the first.
    """
    home = data_home()
    places = [root / folder for root in (home, home / name) for folder in folders]
    if any(map(holds, places)) or not remotes:
        return next(filter(holds, places), None)
    if not remotes[0].name.endswith(ARCHIVE_SUFFIXES):
        for remote in remotes:
            _fetch(remote, home / name)
    elif not (home / name).exists():
        remote = next((remote for remote in remotes if (home / remote.name).is_file()), remotes[0])
        unpack(_fetch(remote, home), home / name)
    if found := next(filter(holds, places), None):
        return found
    raise FileNotFoundError(
        f"{home / name} does not hold {folders[0]}. Move it away to download {name} afresh, or "
        "give its path to read it as it is."
    )


def _fetch(remote: Remote, folder: Path) -> Path:
    import pooch

    path, (algorithm, digest) = folder / remote.name, remote.checksum.split(":")
    if path.exists() and pooch.file_hash(str(path), algorithm) != digest:
        raise ValueError(
            f"{path} does not have the published checksum, {remote.checksum}. "
            "Delete it to download it again, or give its path to read it as it is."
        )
    if path.exists():
        return path
    download = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(),
        chunk_size=2**16,
        timeout=30,
        headers={"User-Agent": f"pde-nn/{__version__}"},  # Zenodo refuses the library's own
    )
    try:
        # `pooch.retrieve` would leave a file that only its owner can read.
        with new_file(path, overwrite=True) as file:
            download(remote.url, file, None)
            file.flush()
            if pooch.file_hash(file.name, algorithm) != digest:
                raise OSError("the checksum is wrong")
    except OSError as error:
        raise OSError(
            f"Could not download {remote.url} ({error}). Get that file another way and put it at "
            f"{path}, or set PDE_NN_DATA to the folder that holds the data."
        ) from error
    return path


def unpack(archive: Path, folder: Path) -> Path:
    """`folder`, holding all of the archive's files. If it exists, it is taken to be whole."""
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=folder.parent) as scratch:
        (draft := Path(scratch, "files")).mkdir()
        try:
            (_unzip if archive.suffix.lower() == ".zip" else _untar)(archive, draft)
            draft.rename(folder)
        except Exception as error:  # On a damaged file, the libraries raise nearly anything.
            # Another process, such as another rank, may have finished first.
            if not folder.is_dir():
                reason = str(error).partition("\n")[0].rstrip(":")
                raise ValueError(
                    f"Cannot unpack {archive} ({reason}). Get a fresh copy, or unpack it yourself."
                ) from error
    return folder


def _unzip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            member.filename = member.filename.replace("\\", "/")  # As older Windows tools write.
        _check_members({each.filename: each.file_size for each in zipped.infolist()}, folder)
        zipped.extractall(folder, zipped.infolist())


def _untar(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as tar:
        _check_members({member.name: member.size for member in tar}, folder)
        # tarfile takes a cut between two members for the end, which is really marked by zeros.
        tar.fileobj.seek(tar.offset)
        if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it is cut short")
        if hasattr(tarfile, "data_filter"):
            tar.extractall(folder, filter="data")
        elif odd := [member.name for member in tar if not (member.isfile() or member.isdir())]:
            raise ValueError(f"{odd[0]!r} is a link or a device, which needs Python 3.11.4")
        else:  # Debian 12 has 3.11.2
            tar.extractall(folder)


def _check_members(sizes: dict[str, int], folder: Path) -> None:
    for name in sizes:
        # The libraries would put some of these inside the folder, without a word.
        if ".." in PureWindowsPath(name).parts or PureWindowsPath(name).anchor:
            raise ValueError(f"{name!r} leads out of its folder")
    if sum(sizes.values()) > shutil.disk_usage(folder).free:
        raise OSError("it does not fit on the disk; make room, or set PDE_NN_DATA to a larger one")
