"""The one form that all data takes once it is loaded."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Protocol

import numpy as np

Shape = tuple[int, ...]


class Samples(Protocol):
    """An array, or something that reads rows on demand: `samples[indices]` is an array.

    Vectors are float32 (n, features). Images are uint8 (n, height, width, channels).
    """

    @property
    def shape(self) -> Shape: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: Any, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Split:
    """Samples `x` and their int64 class numbers `y`; or float32 targets, as (n,) or (n, k)."""

    x: Samples
    y: np.ndarray
    imputed: np.ndarray | None = field(default=None, repr=False)
    """Which values of `x` stand for a table's empty cells."""
    groups: np.ndarray | None = field(default=None, repr=False)
    """A number for each sample's subject or series."""
    weights: np.ndarray | None = field(default=None, repr=False)
    """How often training takes each sample."""

    def __post_init__(self) -> None:
        # dataclasses.replace would carry the mask over to other samples.
        if self.imputed is not None and self.imputed.shape != self.x.shape:
            object.__setattr__(self, "imputed", None)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def group_count(self) -> int:
        return len(self if self.groups is None else np.unique(self.groups))


@dataclass(frozen=True)
class Feature:
    """How one of a model's inputs is made from a table's column."""

    column: str
    kind: str = "number"
    fill: float | None = None
    """What an empty cell of a number, a date or a duration stands for."""
    category: str | None = None
    """For the kind "text": the input is 1 where the cell holds this, and otherwise 0."""
    decimal: str | None = None
    """The training table's decimal mark, which settles a doubt in later ones."""
    spelling: str | None = None
    """And so does the order of day and month in its dates. For a number, it is the unit."""


@dataclass(frozen=True)
class Schema:
    """What a model was trained on: one sample's shape, the classes, and a table's columns."""

    shape: Shape
    classes: tuple[str, ...]
    columns: tuple[str, ...] | None = None
    features: tuple[Feature, ...] = ()
    label: str | None = None
    targets: tuple[str, ...] = ()
    """In regression, which has no classes."""
    target_shape: Shape = ()

    def describe(self) -> dict[str, Any]:
        """What `from_description` needs, fit for JSON."""
        return asdict(self)

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "Schema":
        shape, classes, columns = (description[key] for key in ("shape", "classes", "columns"))
        features = tuple(Feature(**each) for each in description.get("features", ()))
        targets = {key: tuple(description.get(key, ())) for key in ("targets", "target_shape")}
        columns, label = columns and tuple(columns), description.get("label")
        return cls(tuple(shape), tuple(classes), columns, features, label, **targets)


@dataclass(frozen=True)
class Data:
    """A data set. Class numbers index `classes`."""

    name: str
    classes: tuple[str, ...]
    train: Split = field(repr=False)
    test: Split | None = field(default=None, repr=False)
    validation: Split | None = field(default=None, repr=False)
    columns: tuple[str, ...] | None = None
    """The names of a table's features; a text column gives one for each category."""
    mirror: bool = False
    """Whether training mirrors the images, which must keep their class."""
    prior: Callable[[Any], Any] | None = field(default=None, repr=False)
    """A random change to a batch, a tensor, that is known to keep its classes."""
    origin: dict[str, Any] | None = field(default=None, repr=False, compare=False)
    """Arguments, fit for JSON, with which `load_dataset` reads it again; None for objects."""
    features: tuple[Feature, ...] = field(default=(), repr=False)
    """How each feature is made from a table's cells."""
    label: str | None = None
    """The table's column of classes."""
    targets: tuple[str, ...] = ()
    """In regression, their names. There are then no classes."""
    asked_size: Shape | None = field(default=None, repr=False, compare=False)
    """The `size` that the images were loaded with, at which a pretrained network then works."""

    @property
    def is_images(self) -> bool:
        return len(self.train.x.shape) == 4

    @property
    def schema(self) -> Schema:
        shape = tuple(self.train.x.shape[1:])
        targets = self.targets, self.train.y.shape[1:]
        return Schema(shape, self.classes, self.columns, self.features, self.label, *targets)

    @property
    def splits(self) -> dict[str, Split]:
        """The splits that are present, by name."""
        every = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: split for name, split in every.items() if split is not None}


def map_splits(data: Data, change: Callable[[Split], Split]) -> Data:
    changed: dict[str, Any] = {name: change(split) for name, split in data.splits.items()}
    return replace(data, **changed)
