"""The forms that a coefficient can be given in, behind one way of asking for its values."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, Coordinates, is_tensor, like, to_numpy, widest_empty
from ..formula import Formula
from ..grid.cells import Grid, nodes_of
from ..grid.interpolation import Interpolant
from ..grid.nodes import Nodes
from ..intervals import Interval

_KINDS = "Give a number, an array on the grid, a formula or a function of (x, y)."


class Form:
    count: int = 0  # of components; 0 until a call has told
    values: Array = None
    stacked: bool = False  # whether the components came as a list, even of one
    is_constant: bool = False
    is_level: bool = False  # the same everywhere, if not at all times
    depends_on_time: bool = False
    has_bounds: bool = True

    def __call__(self, point: Coordinates, t: float) -> list[Array]:
        """The components, which broadcast with the coordinates."""
        raise NotImplementedError

    def bounds(self, box: Sequence[Interval], t: Any) -> list[Any]:
        """For each component an interval that holds it, or None. `t` may be an interval too."""
        return [None] * self.count

    def on_cells(self, t: float) -> Array:
        """Its (components, ...) values, if it is an array on the grid's own cells."""
        return None

    def prepare(self, cells: Coordinates, t: float, template: Array) -> list[Array]:
        """Learns how it can be asked, and returns the tensors that it holds."""
        return [self.values] if is_tensor(self.values) else []


class Numbers(Form):
    is_constant = is_level = True

    def __init__(self, values: Array) -> None:
        self.values = values.reshape(-1)
        self.count = len(self.values)

    def __call__(self, point: Coordinates, t: float) -> list[Array]:
        return list(self.values)


class Written(Form):
    def __init__(self, formula: Formula) -> None:
        self.formula, self.count, self.stacked = formula, formula.count, formula.count > 1
        self.is_constant, self.is_level = not formula.variables, formula.variables <= {"t"}
        self.depends_on_time = "t" in formula.variables

    def __call__(self, point: Coordinates, t: float) -> list[Array]:
        return self.formula(point, t)

    def bounds(self, box: Sequence[Interval], t: Any) -> list[Any]:
        return list(map(Interval.of, self.formula(box, t)))


class Gridded(Form):
    """(components, ...) values at the nodes of `axes`.

    Unless they are `carried` outward, they are 0 beyond the nodes' cells.
    """

    def __init__(self, values: Array, axes: Sequence[Nodes], stacked: bool, carried: bool) -> None:
        self.values, self.axes, self.stacked, self.carried = values, axes, stacked, carried
        self.count, self.is_level = len(values), all(len(nodes.at) == 1 for nodes in axes)
        self._extremes: dict[tuple[int, ...], list[np.ndarray]] = {}

    def __call__(self, point: Coordinates, t: float) -> list[Array]:
        # A graph can be run backward only once, so a tensor's interpolant is not kept.
        interpolant = self._interpolate() if is_tensor(self.values) else self._interpolant
        rows = zip(interpolant(self._inside(point)), self._is_nonnegative, strict=True)
        found = [row.clip(0, None) if floored else row for row, floored in rows]
        for nodes, coordinate in zip(() if self.carried else self.axes, point, strict=False):
            found = [row * like(nodes.covers(coordinate), row) for row in found]
        return found

    def bounds(self, box: Sequence[Interval], t: Any) -> list[Any]:
        """Those of the nodes round each box. Between two nodes, nothing can hide."""
        from scipy.ndimage import maximum_filter, minimum_filter

        spans = [
            np.abs(nodes.position(each.high) - nodes.position(each.low)).clip(0, len(nodes.at) / 2)
            for nodes, each in zip(self.axes, box, strict=True)
        ]
        sizes = tuple(int(2 ** np.ceil(np.log2(span.max(initial=0.5)))) | 1 for span in spans)
        if max(sizes) == 1:
            return super().bounds(box, t)
        if sizes not in self._extremes:
            modes = ["nearest", *("wrap" if nodes.closed else "nearest" for nodes in self.axes)]
            self._extremes[sizes] = [
                pick(to_numpy(self.values), (1, *sizes), mode=modes)
                for pick in (minimum_filter, maximum_filter)
            ]
        middles = [(each.low + each.high) / 2 for each in box]
        index: Any = (slice(None), *map(Nodes.nearest, self.axes, middles))
        return list(map(Interval, *(each[index] for each in self._extremes[sizes])))

    def _inside(self, point: Coordinates) -> Coordinates:
        return point

    def _interpolate(self) -> Callable[[Coordinates], Array]:
        return Interpolant(self.values, self.axes)

    _interpolant = cached_property(_interpolate)

    @cached_property
    def _is_nonnegative(self) -> np.ndarray:
        """A σ or a density must not dip below 0 between its nodes."""
        return to_numpy(self.values).reshape(self.count, -1).min(1) >= 0


class Table(Gridded):
    """An array on the grid's own cells."""

    def __init__(self, name: str, values: Array, grid: Grid, carried: bool = True) -> None:
        if values.ndim > grid.ndim + 1 or values.shape[-grid.ndim :] != grid.shape:
            raise ValueError(
                f"{name} has shape {tuple(values.shape)}, but the grid has {grid.shape} cells. "
                "Give an array of that shape, indexed [x, y], or a stack of them, such as one of "
                "shape (2, nx, ny) for a velocity. A time axis also comes before the cells; known "
                "values have none."
            )
        stacked, self._sides = values.ndim > grid.ndim, grid.sides
        super().__init__(values if stacked else values[None], nodes_of(grid), stacked, carried)

    def on_cells(self, t: float) -> Array:
        return self.values

    def _inside(self, point: Coordinates) -> Coordinates:
        """The outermost cells stand for all that lies beyond an open side."""
        return [
            x.clip(
                nodes.at[0] if low.is_open else -np.inf, nodes.at[-1] if high.is_open else np.inf
            )
            for x, nodes, (low, high) in zip(point, self.axes, self._sides, strict=True)
        ]


class ResistiveTable(Table):
    """Positive values are read through their reciprocals, so that layers keep their resistance."""

    def _interpolate(self) -> Callable[[Coordinates], Array]:
        if not (self.values > 0).all():
            return super()._interpolate()
        resistances = Interpolant(1 / self.values, self.axes)
        least = 0.5 / float(to_numpy(self.values).max())
        return lambda point: 1 / resistances(point).clip(least, None)

    _interpolant = cached_property(_interpolate)


class Unplaced(Form):
    """An array, before a grid has said which of its axes are cells."""

    def __init__(self, name: str, values: Array) -> None:
        self.name, self.values = name, values

    def prepare(self, cells: Coordinates, t: float, template: Array) -> list[Array]:
        raise ValueError(f"{self.name} is an array, which needs its grid. Pass grid=.")


class Frames(Form):
    """A form for each of the rising `times`, with straight lines between them."""

    depends_on_time = True

    def __init__(self, frames: Sequence[Form], times: np.ndarray, values: Array = None) -> None:
        """`values` is the array that they were cut from."""
        self.frames, self.times, self.values = frames, times, values
        self.count = frames[0].count
        self.stacked = frames[0].stacked
        self.is_level = frames[0].is_level

    def __call__(self, point: Coordinates, t: float) -> list[Array]:
        before, after, share = self._around(t)
        pairs = zip(before(point, t), after(point, t), strict=True)
        return [first + share * (second - first) for first, second in pairs]

    def bounds(self, box: Sequence[Interval], t: Any) -> list[Any]:
        if isinstance(t, Interval):
            return super().bounds(box, t)
        before, after, share = self._around(t)
        pairs = zip(before.bounds(box, t), after.bounds(box, t), strict=True)
        return [None if a is None else (1 - share) * a + share * b for a, b in pairs]

    def on_cells(self, t: float) -> Array:
        before, after, share = self._around(t)
        first, second = before.on_cells(t), after.on_cells(t)
        return None if first is None else first + share * (second - first)

    def _around(self, t: float) -> tuple[Form, Form, float]:
        k = min(max(int(np.searchsorted(self.times, t)), 1), len(self.times) - 1)
        share = (t - self.times[k - 1]) / (self.times[k] - self.times[k - 1])
        return self.frames[k - 1], self.frames[k], min(max(float(share), 0.0), 1.0)


def stills(form: Form) -> Sequence[Form]:
    return form.frames if isinstance(form, Frames) else [form]


def evenly_in_time(values: Array, duration: float, still: Callable[[Array], Form]) -> Form:
    """The first of `values` is at t = 0, and the last at the end."""
    frames = [still(each) for each in values]
    times = np.linspace(0, duration, len(frames))
    return Frames(frames, times, values) if len(frames) > 1 else frames[0]


def real_array(name: str, value: Any) -> Array:
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked cells. Give each a value, as .filled(0) does.")
    if is_tensor(value) and not value.is_complex():
        return value if value.is_floating_point() else value.to(widest_empty(value.device))
    if not is_tensor(value):
        with suppress(ValueError):  # ragged lists, refused below
            if (array := np.asarray(value)).dtype.kind in "biuf":
                return array.astype(np.float64, copy=False)
    raise ValueError(f"{name} is {value!r:.60}, which is not made of real numbers. {_KINDS}")
