"""The one form that all data takes once it is loaded."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


class Samples(Protocol):
    """An array, or something that reads rows on demand: `samples[indices]` is an array.

    Vectors are float32 (n, features). Images are uint8 (n, height, width, channels).
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, index: Any, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Split:
    """Samples `x` and their int64 class numbers `y`."""

    x: Samples
    y: np.ndarray

    def __len__(self) -> int:
        return len(self.y)


@dataclass(frozen=True)
class Schema:
    """What a model was trained on: one sample's shape, the classes, and a table's columns."""

    shape: tuple[int, ...]
    classes: tuple[str, ...]
    columns: tuple[str, ...] | None = None

    def describe(self) -> dict[str, Any]:
        """What `from_description` needs, fit for JSON."""
        return asdict(self)

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "Schema":
        return cls(**{key: value and tuple(value) for key, value in description.items()})


@dataclass(frozen=True)
class Data:
    """A data set. Class numbers index `classes`."""

    name: str
    classes: tuple[str, ...]
    train: Split = field(repr=False)
    test: Split | None = field(default=None, repr=False)
    validation: Split | None = field(default=None, repr=False)
    columns: tuple[str, ...] | None = None
    """The names of a table's features."""
    mirror: bool = True
    """Whether a mirrored image keeps its class; a digit does not."""
    prior: "Callable[[Tensor], Tensor] | None" = field(default=None, repr=False)
    """A random change to a batch that is known to keep its classes."""
    origin: dict[str, Any] | None = field(default=None, repr=False, compare=False)
    """Arguments, fit for JSON, with which `load_dataset` reads it again; None for objects."""

    @property
    def is_images(self) -> bool:
        return len(self.train.x.shape) == 4

    @property
    def schema(self) -> Schema:
        return Schema(tuple(self.train.x.shape[1:]), self.classes, self.columns)

    @property
    def splits(self) -> dict[str, Split]:
        """The splits that are present, by name."""
        every = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: split for name, split in every.items() if split is not None}


def map_splits(data: Data, change: Callable[[Split], Split]) -> Data:
    changed: dict[str, Any] = {name: change(split) for name, split in data.splits.items()}
    return replace(data, **changed)
