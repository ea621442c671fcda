"""A velocity, a σ or the known values, in whatever form they were given."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..arguments import require
from ..arrays import Array, Coordinates, is_tensor, no_gradients, stacked, to_numpy
from ..formula import AXES, Formula
from ..grid.cells import KINDS, Grid, filled
from ..grid.labelled import check_cover, is_labelled, read, variables
from ..intervals import Interval
from .forms import (
    Form,
    Frames,
    Gridded,
    Numbers,
    Table,
    Unplaced,
    Written,
    evenly_in_time,
    real_array,
    stills,
)
from .function import Function, OfStates
from .measured import Places, needed_frames, warn_of_units, without_gaps
from .point import Point
from .shapes import Scope, time_first

_NO_POINT = "Only the known values and the source can be a Point."


class Coefficient:
    """A list of components over space: as it stands, any number of fields.

    Bound to a grid, it can be asked for anywhere: an array is interpolated, and carried outward.
    `ndim` is None while no grid has said how many axes there are. `arrays` are its parts that are
    known only at nodes, and `kinks` the times at which any of those has a frame.
    """

    per_axis = False  # whether a few bare numbers are a component for each axis
    nonnegative: str | None = None  # what it is, if that cannot be negative
    carried = True  # whether an array's edge values stand for what lies beyond; or else 0 does
    table = Table  # the form of an array on the grid

    def __init__(
        self, name: str, given: Any, grid: Grid | None, ndim: int | None = None,
        scope: Scope | None = None,
    ) -> None:  # fmt: skip
        self.name, self.grid, self.ndim = name, grid, grid.ndim if grid else ndim
        self.scope = scope or Scope()
        self.origins: set[Any] = set()  # the dates that its fields take for t = 0
        given = variables(name, given, self.per_axis and self.ndim != 1)
        if isinstance(given, tuple | list) and given and self._is_table(given):
            given = np.array(given)
        self._listed = isinstance(given, tuple | list)
        self._alone = not self._listed or len(given) == 1
        self.parts = [self._part(item) for item in (given if self._listed else [given])]
        self.depends_on_time = any(part.depends_on_time for part in self.parts)
        self.is_constant = all(part.is_constant for part in self.parts)
        self.is_level = all(part.is_level for part in self.parts)
        self.kinks = np.concatenate([[], *(p.times for p in self.parts if isinstance(p, Frames))])
        self.arrays = [a for part in self.parts for a in stills(part) if isinstance(a, Gridded)]
        if all(part.count for part in self.parts):
            self._check_count(self.count)

    @property
    def count(self) -> int:
        """Of the components as given. For a function, it is known once that is prepared."""
        return sum(part.count for part in self.parts)

    @property
    def has_field_axis(self) -> bool:
        """Whether the values come as a list of fields, even of one."""
        return self._listed or any(part.stacked for part in self.parts)

    def components(self, point: Coordinates, t: float) -> list[Array]:
        """Arrays or tensors that broadcast with the coordinates."""
        return [value for part in self.parts for value in part(point, t)]

    def bounds(self, box: Sequence[Interval], t: Any) -> list[Any]:
        """For each component an interval that holds it, or None. `t` may be an interval too."""
        return [each for part in self.parts for each in part.bounds(box, t)]

    def on_cells(self, t: float) -> Array:
        """Its (components, ...) values, if all are arrays on the grid's own cells."""
        tables = [part.on_cells(t) for part in self.parts]
        if any(table is None for table in tables):
            return None
        template = next((table for table in tables if is_tensor(table)), tables[0])
        return stacked([row for table in tables for row in table], template)

    def sample(self, point: Coordinates, t: float) -> np.ndarray:
        """A NumPy array of shape (components, ...)."""
        with no_gradients():
            return stacked(self.components(point, t), np.empty(0), np.broadcast(*point).shape)

    def prepare(self, cells: Coordinates, t: float, template: Array) -> list[Array]:
        """Tries each function among `cells`. Returns the tensors found among the values."""
        found = [tensor for part in self.parts for tensor in part.prepare(cells, t, template)]
        self._check_count(self.count)
        return found

    def faults(self, values: np.ndarray) -> np.ndarray:
        """Which of its values are not allowed."""
        wrong = ~np.isfinite(values)
        if self.nonnegative:
            wrong |= values < -1e-12 * np.abs(values[~wrong]).max(initial=0)
        return wrong

    def check(self, components: Sequence[Array]) -> None:
        """Refuses components that do not go together."""

    def refuse(self, values: np.ndarray, wrong: np.ndarray, point: Coordinates, t: float) -> None:
        """Raises an error that names the first wrong value, if there is one."""
        if wrong.any():
            values, wrong, *point = np.broadcast_arrays(values, wrong, *point)
            index = tuple(np.argwhere(wrong)[0])
            where = ", ".join(f"{axis}={x[index]:g}" for axis, x in zip(AXES, point, strict=False))
            where += " and so on" * (len(point) > len(AXES))
            when = f", t={t:g}" if self.depends_on_time else ""
            finite = np.isfinite(values[index])
            need = f"{self.nonnegative}, zero or more" if finite else "finite everywhere"
            oddity = ", which is negative" if finite else " (NaN)" * bool(np.isnan(values[index]))
            raise ValueError(
                f"{self.name} is {values[index]:g} at {where}{when}{oddity}. Make it {need}."
            )

    def _part(self, item: Any) -> Form:
        if isinstance(item, str):
            formula = Formula(item)
            for axis in sorted(formula.variables & set(AXES[self.ndim or len(AXES) :])):
                raise ValueError(
                    f"{self.name} is {item!r:.80}, but a {KINDS[self.ndim or 0]} has no {axis}. "
                    f"Use only {', '.join(AXES[: self.ndim])} and t, or give the grid a "
                    f"{axis}_range."
                )
            return Written(formula)
        if callable(item):
            return self._function(item, self.grid)
        if is_labelled(item):
            return self._field(variables(self.name, item))
        require(not isinstance(item, Point), self.name, item, _NO_POINT)
        values, grid = self._checked(item), self.grid
        whole = None if grid else (self.ndim,)
        if values.ndim == 0 or (self.per_axis and values.shape in ((2,), (3,), whole)):
            return Numbers(values)
        if grid is None:
            return Unplaced(self.name, values)
        table, frames = partial(self.table, self.name, grid=grid, carried=self.carried), None
        if values.shape[-grid.ndim :] == grid.shape and self.scope.fields:
            frames = time_first(self.name, values, grid.ndim, self._takes)
        return (
            table(values) if frames is None else evenly_in_time(frames, self.scope.duration, table)
        )

    def _function(self, item: Any, grid: Grid | None) -> Function:
        if self.scope.whole_states:
            return OfStates(self.name, item)
        return Function(self.name, item, self.per_axis, self.ndim, grid, self.carried)

    def _checked(self, item: Any) -> Array:
        """Cells may be NaN or masked in an obstacle. Until there is a grid, any might be in one."""
        masked = np.ma.is_masked(item) if hasattr(item, "mask") else False
        values = real_array(self.name, item.astype(float).filled(np.nan) if masked else item)
        plain, grid = to_numpy(values), self.grid
        if (wrong := ~np.isfinite(plain)).any():
            if grid is None and plain.size > 3 and not wrong.all():
                wrong = np.isinf(plain)
            elif grid and plain.shape[-grid.ndim :] == grid.shape:
                wrong, values = wrong & ~grid.blocked, filled(values, grid)
                plain = plain if wrong.any() else to_numpy(values)
        if wrong.any():
            index = tuple(np.argwhere(wrong)[0].tolist())
            shown = "nan (NaN)" if np.isnan(plain[index]) else plain[index]
            found = "has masked cells, one" if masked else f"is {shown}"
            where = f" at index {index}" if index else ""
            other = ", or give the grid obstacles= there" * (plain.size > 3)
            raise ValueError(f"{self.name} {found}{where}. Make it finite everywhere{other}.")
        self._check_sign(plain)
        return values

    def _check_sign(self, values: np.ndarray) -> None:
        if not self.nonnegative:
            return
        if (least := np.nanmin(values, initial=0)) < -1e-12 * np.nanmax(values, initial=0):
            raise ValueError(
                f"{self.name} is {least:g}, which is negative. It is {self.nonnegative}: "
                "make it zero or more."
            )

    def _field(self, array: Any) -> Form:
        """The form of a DataArray."""
        name, grid, places = self.name, self.grid, self._places()
        if not array.indexes and all(str(dim).startswith("dim_") for dim in array.dims):
            return self._part(array.values)
        field = read(name, array, grid.windows if grid else (), self.ndim, self.per_axis)
        frames, times = needed_frames(name, field, self.scope)
        values, stacked = field.values(frames), field.stack is not None
        if field.axes is None:
            return Unplaced(name, values)
        if stacked and self.scope.fields and self.ndim and not self._takes(values.shape[1]):
            raise ValueError(
                f"{name} has {values.shape[1]} values along {field.stack!r}, which cannot be its "
                "components. Pick one with .sel; or, if it is time, .rename it to t."
            )
        self.origins |= {field.origin} - {None}
        self._check_sign(values)
        if self.ndim is None:
            warn_of_units(name, field, values, self.scope)
        if places:
            check_cover(name, field.axes, places.coordinates)
        if self.ndim and not np.isfinite(values).all():
            own = Places([nodes.at for nodes in field.axes], None)
            values = without_gaps(name, values, field.axes, places or own)
        forms: list[Form]
        if grid and places and places.are(field.axes, grid):
            on_cells = values.reshape(len(values), *[-1] * stacked, *grid.shape)
            forms = [self.table(name, each, grid, self.carried) for each in on_cells]
        else:
            forms = [Gridded(each, field.axes, stacked, self.carried) for each in values]
        return Frames(forms, times) if len(forms) > 1 else forms[0]

    def _places(self) -> Places | None:
        if (grid := self.grid) is None:
            return None
        blocked = None if grid.obstacles is None else grid.blocked
        return Places([window.centres for window in grid.windows], blocked)

    def _takes(self, count: int) -> bool:
        """Whether one array can hold that many components. In a list, each holds one."""
        return count == 1 or (self._alone and count == self._most_components())

    def _most_components(self) -> int:
        if self.per_axis:
            return self.ndim or 0
        return self.scope.fields() if self.scope.fields else 1

    def _check_count(self, count: int) -> None:
        if count == 0:
            raise ValueError(f"{self.name} has 0 components. Give one or more.")

    def _is_table(self, items: tuple[Any, ...] | list[Any]) -> bool:
        """Whether lists spell out an array."""
        if all(isinstance(row, tuple | list) and len(row) == len(items[0]) for row in items):
            return True
        along_line = (
            (len(items),) == self.grid.shape if self.grid else self.ndim is None and len(items) > 4
        )
        return along_line and all(isinstance(item, int | float) for item in items)
