"""A method's settings as JSON, so that a run records them and resuming sees them change."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
from torch import Tensor, nn

MOST_SHOWN = 32


def describe(setting: Any) -> Any:
    """Code is not stored, so a function or a module is known by its name, and any buffers."""
    if setting is None or isinstance(setting, bool | int | float | str):
        return setting
    if isinstance(setting, np.generic):
        return describe(setting.item())
    if isinstance(setting, list | tuple):
        return [describe(item) for item in setting]
    if (content := _content(setting)) is not None:
        return {"class": type(setting).__name__, **content}
    return getattr(setting, "__name__", type(setting).__name__)


def _content(setting: Any) -> dict[str, Any] | None:
    match setting:
        case Mapping():
            return {"items": sorted(map(describe, setting.items()), key=repr)}
        case set() | frozenset():
            return {"items": sorted(map(describe, setting), key=repr)}
        case Tensor():
            return _content(setting.detach().cpu().double().numpy())
        case np.ndarray() if setting.size > MOST_SHOWN:
            digest = hashlib.sha256(repr(setting.tolist()).encode())
            return {"shape": list(setting.shape), "sha256": digest.hexdigest()[:16]}
        case np.ndarray():
            return {"values": describe(setting.tolist())}
        case nn.Module() if buffers := dict(setting.named_buffers()):
            return {"buffers": describe(buffers)}
        case _ if hasattr(setting, "to_dict") and hasattr(setting, "__array__"):  # pandas
            return _content(setting.to_dict())
        case partial():
            return {"call": describe([setting.func, setting.args, setting.keywords])}
        case PathLike() | Enum() | range() | complex():
            return {"value": str(setting)}
    if is_dataclass(setting) and not isinstance(setting, type):
        return {f.name: describe(getattr(setting, f.name)) for f in fields(setting) if f.repr}
    return None
