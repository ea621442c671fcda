"""Cells that nothing enters."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ..arguments import require
from ..arrays import to_numpy
from ..formula import AXES, Formula
from ..intervals import Interval
from .labelled import check_cover, is_labelled, read, variables
from .nodes import Nodes, Window

_KINDS = "Give a formula such as 'hypot(x, y) < 0.2', a function, or an array of booleans."
_HALVINGS = 40  # of the line between two centres, in search of a fence


class Obstacles:
    """A cell is blocked if its centre is, or if a fence would otherwise fall between two centres.

    The lattice of cells goes on beyond the window.
    """

    def __init__(self, given: Any, windows: Sequence[Window]) -> None:
        self.ranges, self.shape = [w.edges for w in windows], tuple(w.cells for w in windows)
        self._rule: Callable[..., Any] | None = given if callable(given) else None
        if isinstance(given, str):
            formula, allowed = Formula(given), AXES[: len(windows)]
            remedy = f"Give one formula in {' and '.join(allowed)}: obstacles stand still."
            fits = formula.variables <= set(allowed) and formula.count == 1
            require(fits, "obstacles", given, remedy)
            self._rule = lambda *point: formula(point, 0.0)[0]
        elif is_labelled(given):
            self._rule = _labelled_rule(given, windows)
        self.mask = self._asked(np.indices(self.shape)) if self._rule else self._checked(given)
        with suppress(Exception):  # a function that takes no intervals can raise anything
            for axis in range(len(windows) if self._rule else 0):
                self._block_fences(axis)
        self.mask.flags.writeable = False
        if self.mask.all():
            raise ValueError(
                "The obstacles cover the whole grid. They must be true only inside an obstacle, "
                "as 'hypot(x, y) < 0.2' is."
            )

    def at(self, *point: np.ndarray) -> np.ndarray:
        """Whether each point's cell is blocked. An array's outermost cells stand for all beyond."""
        axes = zip(np.broadcast_arrays(*point), self.ranges, self.shape, strict=False)
        cells = np.array([np.floor((x - low) / (high - low) * n) for x, (low, high), n in axes])
        inside = np.array([c.clip(0, n - 1) for c, n in zip(cells, self.shape, strict=True)])
        found = np.asarray(self.mask[tuple(inside.astype(np.intp))])
        if self._rule and (beyond := (inside != cells).any(axis=0)).any():
            found[beyond] = self._asked(cells[:, beyond])
        return found

    def _checked(self, given: Any) -> np.ndarray:
        is_array = isinstance(given, list | tuple) or hasattr(given, "ndim")
        require(is_array, "obstacles", given, _KINDS)
        if tuple(np.shape(given)) != self.shape:
            raise ValueError(
                f"obstacles has shape {tuple(np.shape(given))}, but the grid has {self.shape} "
                "cells. Give an array of that shape, indexed [x, y]."
            )
        return _booleans(given)

    def _centres(self, cells: np.ndarray) -> list[np.ndarray]:
        axes = zip(cells, self.ranges, self.shape, strict=True)
        return [low + (index + 0.5) * ((high - low) / n) for index, (low, high), n in axes]

    def _asked(self, cells: np.ndarray) -> np.ndarray:
        assert self._rule
        return np.broadcast_to(_booleans(self._rule(*self._centres(cells))), cells.shape[1:]).copy()

    def _block_fences(self, axis: int) -> None:
        """Halves the lines between free centres, for as long as bounds leave room for a fence."""
        assert self._rule
        free, step = ~self.mask, np.eye(len(self.shape))[axis, :, None]
        starts = np.argwhere(np.delete(free, -1, axis) & np.delete(free, 0, axis)).T * 1.0
        most = 4 * starts.shape[1]
        for _ in range(_HALVINGS):
            box = map(Interval, self._centres(starts), self._centres(starts + step))
            with np.errstate(all="ignore"):
                starts = starts[:, np.broadcast_to(self._rule(*box).high > 0, starts.shape[1:])]
            step = step / 2
            self.mask[
                tuple(np.rint(starts + step).astype(np.intp)[:, self._asked(starts + step)])
            ] = True
            starts = np.hstack([starts, starts + step])
            ends = np.array([np.floor(starts), np.ceil(starts + step)], np.intp)
            starts = starts[:, ~np.logical_or(*(self.mask[tuple(end)] for end in ends))][:, :most]
            if not starts.size:
                return


def _labelled_rule(given: Any, windows: Sequence[Window]) -> Callable[..., np.ndarray]:
    field = read("obstacles", variables("obstacles", given), windows, len(windows))
    masks, axes = _booleans(field.values()), field.axes or ()
    if (masks != masks[0, 0]).any():
        raise ValueError(
            "obstacles changes in time or along another dimension, but obstacles stand still. "
            "Reduce that dimension, as .any('time') does."
        )
    check_cover("obstacles", axes, [window.centres for window in windows])
    return partial(_nearest, masks[0, 0].copy(), axes)


def _nearest(mask: np.ndarray, axes: Sequence[Nodes], *point: np.ndarray) -> np.ndarray:
    return mask[tuple(map(Nodes.nearest, axes, point))].reshape(point[0].shape)


def _booleans(values: Any) -> np.ndarray:
    plain = to_numpy(values)
    if (wrong := (plain < 0) | (plain != plain.round())).any():
        raise ValueError(f"obstacles is {plain[wrong][0]:g} in places, not true or false. {_KINDS}")
    return np.asarray(plain > 0)
