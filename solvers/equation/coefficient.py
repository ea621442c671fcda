"""A velocity, a σ or the known values, in whatever form they were given."""

from typing import Any

import numpy as np

from ..arrays import Array, no_gradients, to_numpy
from ..formula import Formula
from ..grid import Grid
from .forms import Form, Function, Numbers, Table, real_array


class Coefficient:
    """A list of components over the plane: as it stands, any number of fields.

    Bound to a grid, it can be asked for anywhere: an array is interpolated, and carried outward.
    On a line it ignores y. `ndim` is None while no grid has said which it is.
    """

    per_axis = False  # whether two bare numbers are a component for each axis
    nonnegative: str | None = None  # what it is, if that cannot be negative
    carried = True  # whether an array's edge values stand for what lies beyond; or else 0 does

    def __init__(self, name: str, given: Any, grid: Grid | None, ndim: int | None = None) -> None:
        self.name, self.grid, self.ndim = name, grid, grid.ndim if grid else ndim
        if isinstance(given, tuple | list) and given and self._is_table(given):
            given = np.array(given)
        self._listed = isinstance(given, tuple | list)
        self.parts = [self._part(item) for item in (given if self._listed else [given])]
        self.depends_on_time = any(part.depends_on_time for part in self.parts)
        self.is_constant = all(part.is_constant for part in self.parts)
        self.arrays = [part.values for part in self.parts if isinstance(part, Table)]
        if all(part.count for part in self.parts) and (self.ndim or not self.arrays):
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
        values = real_array(self.name, item)
        if not np.isfinite(plain := to_numpy(values)).all():
            index = tuple(np.argwhere(~np.isfinite(plain))[0].tolist())
            where = f" at index {index}" if index else ""
            shown = "nan (NaN)" if np.isnan(plain[index]) else plain[index]
            raise ValueError(f"{self.name} is {shown}{where}. Make it finite everywhere.")
        if self.nonnegative and plain.min(initial=0) < -1e-12 * plain.max(initial=0):
            raise ValueError(
                f"{self.name} is {plain.min():g}, which is negative. It is {self.nonnegative}: "
                "make it zero or more."
            )
        if values.ndim == 0 or (values.shape == (2,) and self.per_axis):
            return Numbers(values)
        return Table(self.name, values, self.grid, self.carried)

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
