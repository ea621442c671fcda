"""What the caller asked of a reader, and how readers word what they tell the caller."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pde_nn.data.dataset import Schema


@dataclass(frozen=True)
class Options:
    """The arguments of `load_dataset` that readers need. `size` is (height, width)."""

    label: str | None = None
    ignore: tuple[str, ...] = ()
    decimal: str | None = None
    encoding: str | None = None
    size: tuple[int, int] | None = None
    like: Schema | None = None

    @property
    def shape(self) -> tuple[int, ...] | None:
        return tuple(self.like.shape) if self.like else None

    @property
    def columns(self) -> tuple[str, ...] | None:
        return tuple(self.like.columns) if self.like and self.like.columns else None


def some(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted, for a message."""
    quoted = [repr(str(name) if isinstance(name, str | Path) else name) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
