"""Versioned files that are either whole or absent, and that hold no code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from pde_nn.solvers import new_file

RUN_VERSION, RESULT_VERSION, SDE_VERSION = 3, 1, 2


def write_bytes(path: Path, content: bytes) -> None:
    with new_file(path, overwrite=True) as file:
        file.write(content)


def write_json(path: Path, record: dict[str, Any], version: int = RESULT_VERSION) -> None:
    text = json.dumps({"format_version": version, **record}, indent=2, ensure_ascii=False)
    write_bytes(path, (text + "\n").encode())


def read_json(path: Path, newest: int = RESULT_VERSION) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise _damaged(path, error) from error
    return _versioned(path, record, newest)


def write_tensors(
    path: Path, tensors: dict[str, Tensor], record: dict[str, Any], version: int = RUN_VERSION
) -> None:
    header = json.dumps({"format_version": version, **record})
    # Copies, since safetensors refuses tied weights.
    packed = {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}
    write_bytes(path, safetensors.torch.save(packed, {"pde_nn": header}))


def read_header(path: Path, newest: int = RUN_VERSION) -> dict[str, Any]:
    """The record that was stored with some tensors, without reading those."""
    with _opened(path) as (_, record):
        pass
    return _versioned(path, record, newest)


def read_tensors(path: Path, newest: int = RUN_VERSION) -> tuple[dict[str, Tensor], dict[str, Any]]:
    with _opened(path) as (file, record):
        # Copies, so that no tensor stays mapped to a file that will be replaced.
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    return tensors, _versioned(path, record, newest)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            yield file, json.loads((file.metadata() or {}).get("pde_nn", "{}"))
    except (safetensors.SafetensorError, ValueError) as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> ValueError:
    return ValueError(f"{path} is damaged, or not from pde-nn ({error}). Copy it again.")


def _versioned(path: Path, record: Any, newest: int) -> dict[str, Any]:
    version = record.pop("format_version", None) if isinstance(record, dict) else None
    if not isinstance(version, int):
        raise ValueError(f"{path} was not written by pde-nn. Give the folder that train wrote.")
    if version > newest:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to "
            f"{newest}. Upgrade pde-nn."
        )
    return record
