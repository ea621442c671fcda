"""Cells that nothing enters."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..arguments import require
from ..arrays import to_numpy
from ..formula import Formula
from .labelled import Window, check_cover, is_labelled, read, variables
from .nodes import Nodes

Ranges = Sequence[tuple[float, float]]
_KINDS = "Give a formula such as 'hypot(x, y) < 0.2', a function, or an array of booleans."


class Obstacles:
    """A cell is blocked if its centre is. The lattice of cells goes on beyond the window."""

    def __init__(
        self, given: Any, ranges: Ranges, shape: tuple[int, ...], periodic: Sequence[bool]
    ) -> None:
        self.ranges, self.shape = ranges, shape
        self._rule: Callable[..., Any] | None = None
        self._formula: Formula | None = None
        if isinstance(given, str):
            self._formula = formula = Formula(given)
            allowed = set("xy"[: len(shape)])
            remedy = f"Give one formula in {' and '.join(sorted(allowed))}: obstacles stand still."
            require(formula.variables <= allowed and formula.count == 1, "obstacles", given, remedy)
        elif is_labelled(given):
            self._rule = _labelled_rule(given, list(map(Window, ranges, shape, periodic)))
        elif callable(given):
            self._rule = given
        if self._rule or self._formula:
            self.mask = self._asked(np.indices(shape))
        else:
            require(
                isinstance(given, list | tuple) or hasattr(given, "ndim"),
                "obstacles",
                given,
                _KINDS,
            )
            if tuple(np.shape(given)) != shape:
                raise ValueError(
                    f"obstacles has shape {tuple(np.shape(given))}, but the grid has {shape} "
                    "cells. Give an array of that shape, indexed [x, y]."
                )
            self.mask = _booleans(given)
        self.mask.flags.writeable = False
        if self.mask.all():
            raise ValueError(
                "The obstacles cover the whole grid. They must be true only inside an obstacle, "
                "as 'hypot(x, y) < 0.2' is."
            )

    def at(self, *coordinates: np.ndarray) -> np.ndarray:
        """Whether each point's cell is blocked. An array's outermost cells stand for all beyond."""
        axes = zip(coordinates, self.ranges, self.shape, strict=False)
        cells = [np.floor((along - low) / (high - low) * n) for along, (low, high), n in axes]
        if self._rule or self._formula:
            return self._asked(np.array(np.broadcast_arrays(*cells)))
        inside = (c.clip(0, n - 1).astype(np.intp) for c, n in zip(cells, self.shape, strict=True))
        return self.mask[tuple(inside)]

    def _asked(self, cells: np.ndarray) -> np.ndarray:
        axes = zip(cells, self.ranges, self.shape, strict=True)
        centres = [low + (index + 0.5) * ((high - low) / n) for index, (low, high), n in axes]
        return self.cover(*centres)

    def cover(self, *coordinates: np.ndarray) -> np.ndarray:
        """Whether each point itself is covered. An array knows only its cells."""
        given = coordinates[: len(self.shape)]
        if self._formula:
            values = self._formula(given[0], given[-1], 0.0)[0]
        else:
            values = self._rule(*given) if self._rule else self.at(*given)
        return np.broadcast_to(_booleans(values), given[0].shape).copy()


def _labelled_rule(given: Any, windows: list[Window]) -> Callable[..., np.ndarray]:
    field = read("obstacles", variables("obstacles", given), windows, len(windows))
    masks, axes = _booleans(field.values()), field.axes or ()
    if (masks != masks[0, 0]).any():
        raise ValueError(
            "obstacles changes in time or along another dimension, but obstacles stand still. "
            "Reduce that dimension, as .any('time') does."
        )
    check_cover("obstacles", axes, [window.centres for window in windows])
    return partial(_nearest, masks[0, 0].copy(), axes)


def _nearest(mask: np.ndarray, axes: Sequence[Nodes], *places: np.ndarray) -> np.ndarray:
    return mask[axes[0].nearest(places[0]), axes[1].nearest(places[-1])]


def _booleans(values: Any) -> np.ndarray:
    plain = to_numpy(values)
    if (wrong := (plain < 0) | (plain != plain.round())).any():
        raise ValueError(f"obstacles is {plain[wrong][0]:g} in places, not true or false. {_KINDS}")
    return np.asarray(plain > 0)
