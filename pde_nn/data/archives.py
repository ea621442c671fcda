"""Unpacking zip and tar files: whole or not at all, and never outside their folder."""

import gzip
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError)


def unpack(archive: Path, folder: Path) -> Path:
    """`folder`, holding the archive's files. If it exists, it is taken to be whole."""
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=folder.parent) as scratch:
        draft = Path(scratch, "files")
        draft.mkdir()
        try:
            _copy_members(archive, draft)
        # zipfile raises RuntimeError for a password or an unknown compression.
        except (*_DAMAGE, EOFError, RuntimeError) as error:
            reason = str(error).splitlines()[0].rstrip(":")
            raise ValueError(
                f"Cannot unpack {archive} ({reason}). Get a fresh copy, or unpack it yourself."
            ) from error
        try:
            draft.rename(folder)
        except OSError:
            # Another process, such as another rank, may have finished first.
            if not folder.is_dir():
                raise
    return folder


def _copy_members(archive: Path, folder: Path) -> None:
    room = shutil.disk_usage(folder).free
    for name, size, stream in _members(archive):
        # Windows's rules are the stricter: they know drives and both kinds of slash.
        inside = PureWindowsPath(name)
        if stream is None or ".." in inside.parts or any(_is_rooted(p) for p in inside.parts):
            raise ValueError(
                f"{archive} holds {name!r}, which is a link or leads out of its folder. "
                "If you trust the archive, unpack it yourself and give the folder."
            )
        room -= size
        if room < 0:
            raise OSError(
                f"{archive} does not fit on the disk of {folder.parents[1]}. "
                "Make room, or set PDE_NN_DATA to a folder on a larger disk."
            )
        path = folder.joinpath(*inside.parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        with stream, path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)


def _is_rooted(part: str) -> bool:
    return bool(PureWindowsPath(part).anchor)


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    """The name, size and content of all but folders; a link or device has no content."""
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if not info.filename.endswith(("/", "\\")):
                    yield info.filename, info.file_size, zipped.open(info)
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            if not member.isdir():
                yield member.name, member.size, tar.extractfile(member) if member.isfile() else None
        # tarfile takes a cut between two members for the end, which is really marked by zeros.
        assert tar.fileobj is not None
        tar.fileobj.seek(tar.offset)
        if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it is cut short")
