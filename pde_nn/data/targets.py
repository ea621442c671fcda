"""Numeric targets, for regression."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pde_nn.data.arrays import check_precision, to_array
from pde_nn.data.dataset import Data, Samples, Split
from pde_nn.data.options import Options, some

MOST_TARGETS = 256


def with_targets(
    name: str, parts: Mapping[str, tuple[Samples, Any]], options: Options, **fields: Any
) -> Data:
    """A data set from each split's samples and targets. A frame or a series names its own."""
    for split, (x, y) in parts.items():
        names = [str(each) for each in getattr(y, "columns", [getattr(y, "name", None) or "y"])]
        values = _numbers(y, len(x))
        if values[0].size != len(names):
            names = [f"y{place + 1}" for place in range(values[0].size)]
        if options.like:
            values, names = _as_known(values, names, options.like.targets), options.like.targets  # type: ignore[assignment]
        else:
            check_precision(values, names)
        fields[split] = Split(x, values.astype(np.float32))
    return Data(name, (), targets=tuple(names), **fields)


def _numbers(y: Any, count: int) -> np.ndarray:
    try:
        values = np.asarray(to_array(y), np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The targets are not numbers ({error}). If they are classes, leave task out."
        ) from error
    if values.shape[:1] != (count,) or values.ndim > 2 or not 0 < values[0].size <= MOST_TARGETS:
        raise ValueError(
            f"The targets have shape {values.shape}. For {count:,} samples give ({count},), or "
            f"({count}, k) with k up to {MOST_TARGETS}."
        )
    if len(bad := np.argwhere(~(np.abs(values) < 1e18))):
        raise ValueError(
            f"The target of row {bad[0, 0]} is {values[tuple(bad[0])]} ({len(bad):,} such in all). "
            "Remove those rows, or give finite numbers below 1e18."
        )
    return values


def _as_known(values: np.ndarray, names: list[str], known: Sequence[str]) -> np.ndarray:
    if len(names) != len(known):
        raise ValueError(
            f"The data has {len(names)} target(s), but the model's are {some(known)}. Give those."
        )
    reordered = len(names) > 1 and set(names) == set(known)
    return values[:, [names.index(name) for name in known]] if reordered else values
