"""A velocity, a σ or the known values, in whatever form they were given."""

from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array, no_gradients, to_numpy
from ..formula import Formula
from ..grid import Grid
from ..grid.cells import filled
from ..grid.labelled import Window, check_cover, is_labelled, read, variables
from ..memo import Memo
from .forms import Form, Function, Numbers, Table, real_array
from .frames import Frames, Scope, evenly_in_time, stills, time_first
from .measured import Measured, Places, needed_frames, warn_of_units, without_gaps


class Coefficient:
    """A list of components over the plane: as it stands, any number of fields.

    Bound to a grid, it can be asked for anywhere: an array is interpolated, and carried outward.
    On a line it ignores y. `ndim` is None while no grid has said which it is.

    `arrays` are its values on the grid's cells, and `measured` those at a resolution of their own.
    `kinks` are the times between which it is linear in t; None if that is not known.
    """

    per_axis = False  # whether two bare numbers are a component for each axis
    nonnegative: str | None = None  # what it is, if that cannot be negative
    carried = True  # whether an array's edge values stand for what lies beyond; or else 0 does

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
        changing = [part for part in self.parts if part.depends_on_time]
        self.depends_on_time = bool(changing)
        self.is_constant = all(part.is_constant for part in self.parts)
        times = [part.times for part in changing if isinstance(part, Frames)]
        self.kinks = np.concatenate([[], *times]) if len(times) == len(changing) else None
        every = [each for part in self.parts for each in stills(part)]
        self.is_level = all(map(_is_level, every))  # the same everywhere, if not at all times
        self.arrays = [each.values for each in every if isinstance(each, Table)]
        self.measured = [each for each in every if isinstance(each, Measured)]
        if all(part.count for part in self.parts):
            self._check_count(sum(part.count for part in self.parts))

    def components(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        """Arrays or tensors that broadcast to the shape of x and y."""
        values = [value for part in self.parts for value in part(x, y, t)]
        self._check_count(len(values))
        return values

    def sample(self, x: np.ndarray, y: np.ndarray, t: float) -> np.ndarray:
        """A NumPy array of shape (components, *x.shape)."""
        with no_gradients():
            return self.stacked(self.components(x, y, t), x.shape)

    @staticmethod
    def stacked(components: list[Array], shape: tuple[int, ...]) -> np.ndarray:
        values = np.empty((len(components), *shape))
        for row, component in zip(values, components, strict=True):
            row[...] = to_numpy(component)
        return values

    def finite_sample(self, x: np.ndarray, y: np.ndarray, t: float) -> np.ndarray:
        values = self.sample(x, y, t)
        self.refuse(values, ~np.isfinite(values), x, y, t)
        return values

    def is_pointwise(self, x: np.ndarray, y: np.ndarray, t: float, values: np.ndarray) -> bool:
        """Whether it can be asked for anywhere, given its `values` on a lattice.

        A function that closes over an array, differences its input or draws at random cannot.
        """
        if not any(isinstance(part, Function) for part in self.parts):
            return True
        i, j = (np.arange(7) * 0.618 + shift for shift in (0.2, 0.7))
        i, j = (i % 1 * x.shape[0]).astype(int), (j % 1 * x.shape[1]).astype(int)
        try:
            again = self.sample(x[i, j], y[i, j], t)
            slack = 1e-4 * np.abs(values[:, i, j]).max()  # a network rounds by its batch's size
            return (
                again.shape == (len(values), 7) and not (abs(again - values[:, i, j]) > slack).any()
            )
        except Exception:  # input of another shape can raise anything
            return False

    def find_tensors(self, x: np.ndarray, y: np.ndarray, t: float, template: Array) -> list[Array]:
        return [tensor for part in self.parts for tensor in part.find_tensors(x, y, t, template)]

    @property
    def has_field_axis(self) -> bool:
        """Whether the values come as a list of fields, even of one. Known once evaluated."""
        return self._listed or any(part.stacked for part in self.parts)

    def refuse(self, values: np.ndarray, wrong: np.ndarray, x: Array, y: Array, t: float) -> None:
        """Raises an error that names the first wrong value, if there is one."""
        if wrong.any():
            index = tuple(np.argwhere(wrong)[0])
            when = f", t={t:g}" if self.depends_on_time else ""
            finite = np.isfinite(values[index])
            need = f"{self.nonnegative}, zero or more" if finite else "finite everywhere"
            where = f"x={x[index[1:]]:g}" + ("" if self.ndim == 1 else f", y={y[index[1:]]:g}")
            oddity = ", which is negative" if finite else " (NaN)" * bool(np.isnan(values[index]))
            raise ValueError(
                f"{self.name} is {values[index]:g} at {where}{when}{oddity}. Make it {need}."
            )

    def _part(self, item: Any) -> Form:
        if isinstance(item, str):
            formula = Formula(item)
            if self.ndim == 1 and "y" in formula.variables:
                raise ValueError(
                    f"{self.name} is {item!r:.80}, but a line has no y. Use only x and t, or give "
                    "the grid a y_range."
                )
            return formula
        if callable(item):
            return Function(self.name, item, self.per_axis, self.ndim)
        if is_labelled(item):
            return self._field(variables(self.name, item))
        values = self._checked(item)
        if values.ndim == 0 or (values.shape == (2,) and self.per_axis):
            return Numbers(values)
        table = partial(Table, self.name, grid=self.grid, carried=self.carried)
        grid = self.grid
        if grid is None or values.shape[-grid.ndim :] != grid.shape or not self.scope.fields:
            return table(values)
        frames = time_first(self.name, values, grid.ndim, self._takes)
        return (
            table(values) if frames is None else evenly_in_time(frames, self.scope.duration, table)
        )

    def _checked(self, item: Any) -> Array:
        """Cells may be NaN or masked in an obstacle. Until there is a grid, any might be in one."""
        masked = np.ma.is_masked(item) if hasattr(item, "mask") else False
        values = real_array(self.name, item.astype(float).filled(np.nan) if masked else item)
        plain, grid = to_numpy(values), self.grid
        if (wrong := ~np.isfinite(plain)).any():
            if grid is None and plain.size > 2 and not wrong.all():
                wrong = np.isinf(plain)
            elif grid and plain.shape[-grid.ndim :] == grid.shape:
                wrong, values = wrong & ~grid.blocked, filled(values, grid)
                plain = plain if wrong.any() else to_numpy(values)
        if wrong.any():
            index = tuple(np.argwhere(wrong)[0].tolist())
            shown = "nan (NaN)" if np.isnan(plain[index]) else plain[index]
            found = "has masked cells, one" if masked else f"is {shown}"
            where = f" at index {index}" if index else ""
            other = ", or give the grid obstacles= there" * (plain.size > 2)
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
        kinds = zip(grid.ranges, grid.shape, grid.boundary, strict=True) if grid else ()
        windows = [Window(edges, cells, kind == "periodic") for edges, cells, kind in kinds]
        field = read(name, array, windows, self.ndim, self.per_axis)
        frames, times = needed_frames(name, field, self.scope)
        values, stacked = field.values(frames), field.stack is not None
        if field.axes is None:
            return Table(name, values, None)
        countable = self.scope.fields and (self.ndim or self.per_axis)
        if stacked and countable and not self._takes(values.shape[1]):
            raise ValueError(
                f"{name} has {values.shape[1]} values along {field.stack!r}, which cannot be its "
                "components. Pick one with .sel; or, if it is time, .rename it to t."
            )
        self.origins |= {field.origin} - {None}
        self._check_sign(values)
        if self.ndim is None:
            warn_of_units(name, field, values, self.scope)
        if places:
            check_cover(name, field.axes, (places.x, places.y)[: self.ndim])
        if self.ndim and not np.isfinite(values).all():
            own = Places(field.axes[0].at, field.axes[1].at, None)
            values = without_gaps(name, values, field.axes, places or own)
        forms: list[Form]
        if grid and places and places.are(field.axes, grid):
            on_cells = values.reshape(len(values), *[-1] * stacked, *grid.shape)
            forms = [Table(name, each, grid, self.carried) for each in on_cells]
        else:
            kept = Memo()
            forms = [Measured(each, field.axes, stacked, self.carried, kept) for each in values]
        return Frames(forms, times) if len(forms) > 1 else forms[0]

    def _places(self) -> Places | None:
        if (grid := self.grid) is None:
            return None
        x, y = grid.x, grid.y if grid.ndim == 2 else np.zeros(1)
        return Places(x, y, None if grid.obstacles is None else grid.blocked.reshape(len(x), -1))

    def _takes(self, count: int) -> bool:
        """Whether one array can hold that many components. In a list, each holds one."""
        return count == 1 or (self._alone and count == self._most_components())

    def _most_components(self) -> int:
        if self.per_axis:
            return self.ndim or 2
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


def _is_level(form: Form) -> bool:
    if isinstance(form, Formula):
        return form.variables <= {"t"}
    if isinstance(form, Measured):
        return form.values.shape[1:] == (1, 1)
    return form.is_constant or (isinstance(form, Function) and form.ndim == 0)
