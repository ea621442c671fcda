"""The forms that a coefficient can be given in, behind one way of asking for its values."""

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..arrays import Array, is_tensor, like, no_gradients, to_numpy
from ..grid import Grid
from ..grid.interpolation import Interpolant

_KINDS = "Give a number, an array on the grid, a formula or a function of (x, y)."


class Form(Protocol):
    count: int = 0  # of components, unless only a call can tell
    values: Array = None
    stacked: bool = False  # whether the components came as a list, even of one
    is_constant: bool = False
    depends_on_time: bool = False

    def __call__(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        """The components, which broadcast to the shape of x and y."""

    def find_tensors(self, x: np.ndarray, y: np.ndarray, t: float, template: Array) -> list[Array]:
        return [self.values] if is_tensor(self.values) else []


class Numbers(Form):
    is_constant = True

    def __init__(self, values: Array) -> None:
        self.values = values.reshape(-1)
        self.count = len(self.values)

    def __call__(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        return list(self.values)


class Table(Form):
    """An array on the grid."""

    def __init__(self, name: str, values: Array, grid: Grid | None) -> None:
        if values.ndim not in (2, 3) or (grid and values.shape[-2:] != grid.shape):
            cells = grid.shape if grid else "(nx, ny)"
            raise ValueError(
                f"{name} has shape {tuple(values.shape)}, but the grid has {cells} cells. "
                "Give an array of that shape, indexed [x, y], or a stack of them."
            )
        self.name, self.grid = name, grid
        self.stacked = values.ndim == 3
        self.values = values if self.stacked else values[None]
        self.count = len(self.values)
        self._interpolant: Interpolant | None = None

    def __call__(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        if (grid := self.grid) is None:
            raise ValueError(f"{self.name} is an array, which needs its grid. Pass grid=.")
        if x.ndim == 2:
            i, j = _cell_indices(x[:, 0], 0, grid), _cell_indices(y[0], 1, grid)
            if i is not None and j is not None:
                return list(self.values[:, i][:, :, j])
            interpolant = Interpolant(self.values, grid)
        else:  # paths ask many times, and need no gradient
            self._interpolant = self._interpolant or Interpolant(to_numpy(self.values), grid)
            interpolant = self._interpolant
        # The outermost cells stand for all that lies beyond them.
        x, y = (
            along if kind == "periodic" else along.clip(centres[0], centres[-1])
            for along, centres, kind in zip((x, y), (grid.x, grid.y), grid.boundary, strict=True)
        )
        return list(interpolant(x, y))


def _cell_indices(along: np.ndarray, axis: int, grid: Grid) -> np.ndarray | None:
    """The index of each coordinate, if all are cell centres or beyond the last."""
    position = (along - grid.ranges[axis][0]) / grid.spacing[axis] - 0.5
    position = position.clip(0, grid.shape[axis] - 1)
    nearest = position.round()
    return nearest.astype(np.intp) if np.abs(position - nearest).max() < 1e-3 else None


class Function(Form):
    """A user's function. It is given NumPy arrays, unless it turns out to need tensors."""

    def __init__(self, name: str, function: Callable[..., Any], per_axis: bool) -> None:
        self.name, self.function, self.per_axis = name, function, per_axis
        self.input_like: Array = None
        self.time_position: int | None = None  # among x and y; otherwise t goes by its name
        try:
            signature = inspect.signature(getattr(function, "forward", function))
        except (TypeError, ValueError):  # a built-in, which does not say what it takes
            return
        fixed = function.keywords if isinstance(function, partial) else {}
        names = [parameter for parameter in signature.parameters if parameter not in fixed]
        self.depends_on_time = "t" in names
        if "t" in names[:3] and signature.parameters["t"].kind != inspect.Parameter.KEYWORD_ONLY:
            self.time_position = names.index("t")
        try:
            self._call(signature.bind, 0, 0, 0)
        except TypeError:
            raise TypeError(
                f"The {name} function takes ({', '.join(names)}). It must take (x, y), or "
                "(x, y, t) with the time named t."
            ) from None

    def _call(self, function: Callable[..., Any], x: Array, y: Array, t: Array) -> Any:
        if (place := self.time_position) is not None:
            return function(*(x, y)[:place], t, *(x, y)[place:])
        return function(x, y, t=t) if self.depends_on_time else function(x, y)

    def find_tensors(self, x: np.ndarray, y: np.ndarray, t: float, template: Array) -> list[Array]:
        """Also learns which input suits. A function that gives tensors gets them, if it can."""
        template = sys.modules["torch"].empty(0).double() if template is None else template
        found, errors = None, []
        for self.input_like in (None, template, template.float(), template.double()):
            try:
                with no_gradients():
                    found = [value for value in self(x, y, t) if is_tensor(value)]
            except Exception as error:  # input of the wrong type can raise anything
                errors.append(error)
                continue
            if self.input_like is not None or not found:
                return found
        self.input_like = None
        if found is None:
            for reason in dict.fromkeys(map(repr, errors[1:])):
                errors[0].add_note(f"Given tensors in place of arrays, it raised {reason}.")
            raise errors[0]
        return found

    def __call__(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        arguments: list[Any] = [x.copy(), y.copy(), float(t)]
        if self.input_like is not None:
            arguments = [like(argument, self.input_like) for argument in arguments]
        try:
            with np.errstate(all="ignore"):
                result = self._call(self.function, *arguments)
        except (TypeError, ValueError) as error:
            error.add_note(
                f"The {self.name} function was given x and y as arrays of shape {x.shape}. If it "
                "expects single numbers, write np.sin for math.sin, and np.where for if."
            )
            raise
        self.stacked = isinstance(result, tuple | list)
        if not self.stacked:
            result = real_array(self.name, result)
            is_pair = self.per_axis and result.shape == (2,) != x.shape
            self.stacked = is_pair or result.ndim == x.ndim + 1
        values = [real_array(self.name, value) for value in (result if self.stacked else [result])]
        for value in values:
            if value.ndim and value.shape != x.shape:
                raise ValueError(
                    f"The {self.name} function returned shape {tuple(np.shape(value))} for x and y "
                    f"of shape {x.shape}. Return that shape, or a list of such components."
                )
        return values


def real_array(name: str, value: Any) -> Array:
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked cells. Give each a value, as .filled(0) does.")
    if is_tensor(value) and not value.is_complex():
        return value if value.is_floating_point() else value.double()
    if not is_tensor(value):
        with suppress(ValueError):  # ragged lists, refused below
            if (array := np.asarray(value)).dtype.kind in "biuf":
                return array.astype(np.float64, copy=False)
    raise ValueError(f"{name} is {value!r:.60}, which is not made of real numbers. {_KINDS}")
