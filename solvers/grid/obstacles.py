"""The region that nothing enters, and where a straight way meets it."""

import inspect
from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ..arguments import require
from ..arrays import Coordinates, to_numpy
from ..formula import AXES, Formula
from ..intervals import Interval
from .labelled import check_cover, is_labelled, read, variables
from .nodes import Nodes, Window

_KINDS = "Give a formula such as 'hypot(x, y) < 0.2', a function, or an array of booleans."
_HALVINGS = 30  # of a box along each axis, in search of a fence, a speck or a slit
_CUTS, _ROUNDS = 4, 10  # of a way, which find a surface to a millionth of it


class Obstacles:
    """As they stand at the time `t`. Points are (axis, n), or coordinates that broadcast."""

    moves, is_cellular = False, False

    def __init__(self, windows: Sequence[Window]) -> None:
        self.windows, self.t = windows, 0.0

    def at(self, t: float) -> "Obstacles":
        later = copy(self)
        later.t = t
        vars(later).pop("mask", None)
        return later

    @cached_property
    def mask(self) -> np.ndarray:
        """Whether each cell's centre is blocked."""
        found = self.hold(np.ix_(*(window.centres for window in self.windows))).copy()
        found.flags.writeable = False
        return found

    def hold(self, point: Coordinates) -> np.ndarray:
        """Whether each point is blocked."""
        raise NotImplementedError

    def may_be(self, blocked: bool, low: Coordinates, high: Coordinates) -> np.ndarray:
        """Whether to search each box for such a point: as it stands, if it is wider than a cell."""
        spans = zip(low, high, self.windows, strict=True)
        wide = reduce(np.maximum, (b - a > window.spacing for a, b, window in spans))
        return np.broadcast_to(wide, np.broadcast(*low).shape)

    def hidden(self, blocked: bool, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Such a point in each box, or NaN. Boxes are halved while bounds leave room for one."""
        found, owner = np.full(low.shape, np.nan), np.arange(low.shape[1])
        axes, most = np.flatnonzero((low != high).any(1)), 4 * low.shape[1] + 256
        for axis in np.tile(axes, _HALVINGS):
            kept = np.flatnonzero(self.may_be(blocked, low, high) & np.isnan(found[0, owner]))
            kept = kept[:most]
            if not len(kept):
                break
            low, high, owner = low[:, kept], high[:, kept], owner[kept]
            middle = (low + high) / 2
            fits = self.hold(middle) == blocked
            found[:, owner[fits]] = middle[:, fits]
            low, high, owner = np.tile(low, 2), np.tile(high, 2), np.tile(owner, 2)
            high[axis, : len(kept)] = low[axis, len(kept) :] = middle[axis]
        return found

    def seal(self, axis: int, end: int) -> bool:
        """Whether they stand still, and cover that end of an axis."""
        spans = [np.linspace(*window.edges, window.cells + 1) for window in self.windows]
        spans[axis] = np.full(2, self.windows[axis].edges[end])
        low, high = (np.ix_(*(each[k] for each in spans)) for k in (slice(-1), slice(1, None)))
        is_covered = self.hold(np.ix_(*spans)).all() and not self.may_be(False, low, high).any()
        return bool(is_covered and not self.moves and not self.is_cellular)

    def clearance(self, free: np.ndarray, blocked: np.ndarray) -> np.ndarray:
        """The share of the way from each free point to a blocked one that is clear."""
        share, cuts = np.zeros(free.shape[1]), np.arange(1, _CUTS)[:, None]
        for step in float(_CUTS) ** -np.arange(1, _ROUNDS + 1 if share.size else 0):
            way = (blocked - free)[:, None] * (share + step * cuts)
            share += step * (~self.hold(free[:, None] + way)).cumprod(0).sum(0)
        return share


class Region(Obstacles):
    """Where a formula or a function is true. It goes on beyond an open window."""

    def __init__(self, given: str | Callable[..., Any], windows: Sequence[Window]) -> None:
        super().__init__(windows)
        self._given = Formula(given) if isinstance(given, str) else given
        if isinstance(self._given, Formula):
            names, allowed = self._given.variables, AXES[: len(windows)]
            fits = names <= {*allowed, "t"} and self._given.count == 1
            require(fits, "obstacles", given, f"Give one formula in {', '.join(allowed)} and t.")
            self.moves = "t" in names
        else:
            self.moves = "t" in inspect.signature(self._given).parameters

    def _rule(self, point: Coordinates) -> Any:
        if isinstance(self._given, Formula):
            return self._given(point, self.t)[0]
        return self._given(*point, t=self.t) if self.moves else self._given(*point)

    def hold(self, point: Coordinates) -> np.ndarray:
        point = np.broadcast_arrays(*map(_wrapped, point, self.windows))
        with np.errstate(all="ignore"):
            return np.broadcast_to(_booleans(self._rule(point)), point[0].shape)

    def may_be(self, blocked: bool, low: Coordinates, high: Coordinates) -> np.ndarray:
        """A function that takes no intervals is only sampled, once in each of the grid's cells."""
        box = list(map(_wrapped, map(Interval, low, high), self.windows))
        try:
            with np.errstate(all="ignore"):
                bounds = Interval.of(self._rule(box))
        except Exception:  # it can raise anything
            return super().may_be(blocked, low, high)
        found = bounds.high > 0 if blocked else bounds.low <= 0
        return np.broadcast_to(found, np.broadcast(*low).shape)


class Stills(NamedTuple):
    """The blocked cells at some times."""

    times: np.ndarray
    masks: np.ndarray


class Cells(Obstacles):
    """Whole cells of the grid. A rule may say what lies `beyond`; or else the outermost do."""

    is_cellular = True

    def __init__(
        self, stills: Stills, windows: Sequence[Window], beyond: Callable[..., Any] | None = None
    ) -> None:
        super().__init__(windows)
        self._stills, self._beyond, self.moves = stills, beyond, len(stills.times) > 1

    @cached_property
    def mask(self) -> np.ndarray:
        found = self._stills.masks[np.abs(self._stills.times - self.t).argmin()]
        found.flags.writeable = False
        return found

    def hold(self, point: Coordinates) -> np.ndarray:
        axes = [
            (np.floor(np.nan_to_num((_wrapped(x, w) - w.edges[0]) / w.spacing)), w)
            for x, w in zip(point, self.windows, strict=True)
        ]
        if self._beyond:
            return self._beyond(*(w.edges[0] + (k + 0.5) * w.spacing for k, w in axes))
        return self.mask[tuple(k.clip(0, w.cells - 1).astype(np.intp) for k, w in axes)]


def obstacles_of(given: Any, windows: Sequence[Window]) -> Obstacles:
    found: Obstacles
    if isinstance(given, str) or callable(given):
        found = Region(given, windows)
    elif isinstance(given, Stills):
        found = Cells(given, windows)
    elif is_labelled(given):
        rule = _labelled_rule(given, windows)
        mask = rule(*np.ix_(*(window.centres for window in windows)))
        found = Cells(Stills(np.zeros(1), mask[None]), windows, rule)
    else:
        found = Cells(Stills(np.zeros(1), _array(given, windows)[None]), windows)
    if found.mask.all() and not found.moves:
        raise ValueError(
            "The obstacles cover the whole grid, at every cell's centre. They must be true only "
            "inside an obstacle, as 'hypot(x, y) < 0.2' is. A narrow shape needs smaller cells."
        )
    return found


def _wrapped(along: Any, window: Window) -> Any:
    low = window.edges[0]
    return low + (along - low) % window.length if window.periodic else along


def _array(given: Any, windows: Sequence[Window]) -> np.ndarray:
    require(isinstance(given, list | tuple) or hasattr(given, "ndim"), "obstacles", given, _KINDS)
    if tuple(np.shape(given)) != (shape := tuple(window.cells for window in windows)):
        raise ValueError(
            f"obstacles has shape {tuple(np.shape(given))}, but the grid has {shape} cells. Give "
            "an array of that shape, indexed [x, y]. Only a formula or a function can move."
        )
    return _booleans(given)


def _labelled_rule(given: Any, windows: Sequence[Window]) -> Callable[..., np.ndarray]:
    field = read("obstacles", variables("obstacles", given), windows, len(windows))
    masks, axes = _booleans(field.values()), field.axes or ()
    if (masks != masks[0, 0]).any():
        raise ValueError(
            "obstacles changes in time or along another dimension, but only a formula or a "
            "function can move. Reduce that dimension, as .any('time') does."
        )
    check_cover("obstacles", axes, [window.centres for window in windows])
    return partial(_nearest, masks[0, 0].copy(), axes)


def _nearest(mask: np.ndarray, axes: Sequence[Nodes], *point: np.ndarray) -> np.ndarray:
    return mask[tuple(map(Nodes.nearest, axes, point))]


def _booleans(values: Any) -> np.ndarray:
    plain = to_numpy(values)
    if (wrong := (plain < 0) | (plain != plain.round())).any():
        raise ValueError(f"obstacles is {plain[wrong][0]:g} in places, not true or false. {_KINDS}")
    return np.asarray(plain > 0)
