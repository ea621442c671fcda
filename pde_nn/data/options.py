"""What the caller asked of a reader, and how readers word what they tell the caller."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pde_nn.data.dataset import Schema, Shape
from pde_nn.solvers import check_name


@dataclass(frozen=True)
class Options:
    """The arguments of `load_dataset` that readers need. `size` is (height, width)."""

    label: Any = None
    """A column's name; in regression, maybe a tuple of several."""
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    decimal: str | None = None
    encoding: str | None = None
    size: Shape | None = None
    like: Schema | None = None
    task: str | None = None
    groups: str | None = None

    def __post_init__(self) -> None:
        check_name("decimal mark", self.decimal or ".", (".", ","))
        if self.task is not None:
            check_name("task", self.task, ("classification", "regression"))
        if self.like and self.task and self.regression != bool(self.like.targets):
            raise ValueError(f"The model was not trained for task={self.task!r}. Leave task out.")

    @property
    def regression(self) -> bool:
        return self.task == "regression" if self.task else bool(self.like and self.like.targets)

    @property
    def shape(self) -> Shape | None:
        return tuple(self.like.shape) if self.like else None

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.like.classes) if self.like else ()


def some(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted, for a message."""
    quoted = [repr(str(name) if isinstance(name, str | Path) else name) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def printable(text: str) -> str:
    """With what a terminal would obey, such as an escape, written out."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def damaged(path: Path, reason: object) -> ValueError:
    return ValueError(f"{path} is not as published: {reason}. Replace it with a fresh copy.")
