"""Files that are either whole or absent."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

DRAFTS = ".*.partial"
"""The pattern of what a killed writer leaves."""
PAUSES = (0.01, 0.04, 0.2, 0.75, 2.0, 2.0)  # seconds between tries to replace a file


@contextmanager
def new_file(path: str | os.PathLike[str], overwrite: bool) -> Iterator[IO[bytes]]:
    """A file that appears at `path` only once it is complete."""
    path = Path(path)
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists already. Choose another name, or overwrite=True.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _replace(draft: Path, path: Path) -> None:
    """Windows replaces no file that is open, as one briefly is to a reader or a virus scanner."""
    for pause in PAUSES:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    try:
        draft.replace(path)
    except PermissionError as error:
        remedy = "Close any program that has it open, and check that you may write there"
        raise PermissionError(error.errno, f"{path} cannot be replaced. {remedy}") from error
