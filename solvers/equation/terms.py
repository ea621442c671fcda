"""What each term of the equation asks of its coefficient."""

from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array, is_tensor, like, namespace
from ..grid import Grid
from ..grid.edges import SIDE_NAMES, Held
from ..grid.labelled import is_labelled
from .coefficient import Coefficient
from .forms import Form, Numbers, Profile, entries, real_array
from .frames import Scope, evenly_in_time, time_first
from .measured import Places

_ZERO = np.zeros(())


class Velocity(Coefficient):
    per_axis = True

    def __init__(
        self,
        name: str,
        given: Any,
        grid: Grid | None,
        ndim: int | None = None,
        scope: Scope | None = None,
    ) -> None:
        is_default = isinstance(given, tuple) and all(type(v) is float and v == 0 for v in given)
        on_line = (grid.ndim if grid else ndim) == 1
        super().__init__(name, 0.0 if is_default and on_line else given, grid, ndim, scope)

    def components(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        return [*super().components(x, y, t), _ZERO][:2]

    def _check_count(self, count: int) -> None:
        if count not in ((self.ndim,) if self.ndim else (1, 2)):
            example = "an array of shape (2, nx, ny)" if self.arrays else "(1, 0)"
            remedy = (
                "On a line, give one." if self.ndim == 1 else f"Give a pair, such as {example}."
            )
            raise ValueError(f"velocity has {count} component(s). {remedy}")


class Sigma(Coefficient):
    """G. Its components are each axis's standard deviation, even if it is a matrix."""

    per_axis = True
    nonnegative: str | None = "a standard deviation"

    def __init__(
        self,
        name: str,
        given: Any,
        grid: Grid | None,
        ndim: int | None = None,
        scope: Scope | None = None,
    ) -> None:
        if (flat := _entries_of_sigma(given)) is not given:
            self.nonnegative = None  # a matrix's entries may have any sign
        super().__init__(name, flat, grid, ndim, scope)

    @property
    def is_matrix(self) -> bool:
        return sum(part.count for part in self.parts) == 4

    def matrix(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        """The entries by rows, if it is a matrix; as tensors, if any is one."""
        values = super().components(x, y, t)
        tensor = next((value for value in values if is_tensor(value)), None)
        return values if tensor is None else [like(value, tensor) for value in values]

    def components(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        values = super().components(x, y, t)
        if len(values) == 1:
            return [values[0], _ZERO if self.ndim == 1 else values[0]]
        if len(values) == 2:
            return values
        a, b, c, d = self.matrix(x, y, t)
        return [_length(a, b), _length(c, d)]

    def _check_count(self, count: int) -> None:
        if count not in ((1,) if self.ndim == 1 else (1, 2, 4)):
            plane = "Give one, one for each axis, or a matrix by rows: ((a, b), (c, d))."
            line = "On a line, give one. For a plane, give the grid a y_range."
            remedy = line if self.ndim == 1 else plane
            raise ValueError(f"sigma has {count} components. {remedy}")


class Covariance(Coefficient):
    """The entry of GGᵀ that is off its diagonal."""

    def __init__(self, sigma: Sigma) -> None:
        vars(self).update(vars(sigma), nonnegative=None)
        self.sigma = sigma

    def components(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        a, b, c, d = self.sigma.matrix(x, y, t)
        return [a * c + b * d]


class Density(Coefficient):
    nonnegative, carried = "a density", False


class Release(Coefficient):
    """A source of mass."""

    carried = False


class Single(Coefficient):
    """One that all fields share."""

    def _most_components(self) -> int:
        return 1

    def _check_count(self, count: int) -> None:
        if count != 1:
            raise ValueError(f"{self.name} has {count} components. Give one, for all fields.")


class HeldValue(Coefficient):
    """The Dirichlet values of one side. A point stands for the nearest one on that side."""

    def __init__(self, kind: float | Held, axis: int, side: int, grid: Grid, scope: Scope) -> None:
        self.axis, self.side, self.edge = axis, side, grid.ranges[axis][side]
        given = kind.given if isinstance(kind, Held) else kind
        super().__init__(f"the {SIDE_NAMES[axis][side]} boundary value", given, grid, scope=scope)
        self.arrays, self.measured = [], []

    def components(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        return super().components(*self._on_edge(x, y), t)

    def find_tensors(self, x: np.ndarray, y: np.ndarray, t: float, template: Array) -> list[Array]:
        return super().find_tensors(*self._on_edge(x, y), t, template)

    def _on_edge(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        edge = np.broadcast_to(self.edge, x.shape)
        return (x, edge) if self.axis else (edge, y)

    def _places(self) -> Places | None:
        if (places := super()._places()) is None:
            return None
        x, y, blocked = places
        edge, blocked = (
            np.array([self.edge]),
            None if blocked is None else blocked.take([-self.side], self.axis),
        )
        return Places(x, edge, blocked) if self.axis else Places(edge, y, blocked)

    def _part(self, item: Any) -> Form:
        if getattr(item, "ndim", 0) == 0 or self.grid is None or is_labelled(item):
            return super()._part(item)
        values = real_array(self.name, item)
        still: Any = partial(Profile, axis=1 - self.axis, grid=self.grid)
        if self.grid.ndim == 1:
            values, still = (
                values if values.ndim > 1 and values.shape[-1] == 1 else values[..., None],
                Numbers,
            )
        frames = time_first(self.name, values, 1, self._takes)
        return (
            still(values) if frames is None else evenly_in_time(frames, self.scope.duration, still)
        )


def _entries_of_sigma(given: Any) -> Any:
    """As `entries`, also with a time axis before the rows or after the columns."""
    if isinstance(given, tuple | list):
        shapes = [() if is_labelled(row) else tuple(getattr(row, "shape", ())) for row in given]
        unclear = [shape[:1] == (2,) and len(shape) == 3 for shape in shapes] == [True, True]
    else:
        shape = () if is_labelled(given) else tuple(getattr(given, "shape", ()))
        unclear = len(shape) == 5 and shape[:3] == (2, 2, 2)
        if len(shape) == 5 and (2, 2) in (shape[:2], shape[1:3]) and not unclear:
            rows = given if shape[0] == 2 else namespace(given).moveaxis(given, 0, 2)
            return [*rows[0], *rows[1]]
    if unclear:
        raise ValueError(
            "sigma has an axis of length 2 that could be time, or part of a matrix. Give a matrix "
            "as ((a, b), (c, d)), with (nx, ny) or (nt, nx, ny) for each entry."
        )
    return entries(given, None)


def _length(a: Array, b: Array) -> Array:
    """hypot, with a gradient of 0 where both are 0."""
    xp, square = namespace(a), a * a + b * b
    return xp.where(square == 0, square, xp.sqrt(xp.where(square == 0, 1.0, square)))
