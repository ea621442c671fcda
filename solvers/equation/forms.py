"""The forms that a coefficient can be given in, behind one way of asking for its values."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, Protocol

import numpy as np

from ..arrays import (
    Array,
    is_tensor,
    like,
    namespace,
    no_gradients,
    tensor_kinds,
    to_numpy,
    widest_empty,
)
from ..grid import Grid
from ..grid.cells import plane
from ..grid.interpolation import Interpolant
from ..grid.labelled import is_labelled

_KINDS = "Give a number, an array on the grid, a formula or a function of (x, y)."
_TERMS = ("velocity", "sigma", "source", "decay")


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

    def __init__(self, name: str, values: Array, grid: Grid | None, carried: bool = True) -> None:
        """Unless it is `carried` outward, it is 0 beyond the window."""
        self.name, self.grid, self.carried = name, grid and plane(grid), carried
        self.values = values
        if grid is None:  # only a grid tells which axes are cells
            return
        if values.ndim > grid.ndim + 1 or values.shape[-grid.ndim :] != grid.shape:
            raise ValueError(
                f"{name} has shape {tuple(values.shape)}, but the grid has {grid.shape} cells. "
                "Give an array of that shape, indexed [x, y], or a stack of them, such as one of "
                "shape (2, nx, ny) for a velocity. A time axis also comes before the cells; known "
                "values have none."
            )
        self.stacked = values.ndim > grid.ndim
        self.values = values if self.stacked else values[None]
        if grid.ndim == 1:
            self.values = namespace(values).stack([self.values] * plane(grid).shape[1], -1)
        self.count = len(self.values)
        self._interpolant: Interpolant | None = None

    def __call__(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        if (grid := self.grid) is None:
            raise ValueError(f"{self.name} is an array, which needs its grid. Pass grid=.")
        components = self._carried(x, y, grid)
        if self.carried:
            return components
        inside = np.ones(x.shape, bool)
        for along, (low, high), kind in zip((x, y), grid.ranges, grid.boundary, strict=True):
            inside &= (kind == "periodic") | ((low <= along) & (along <= high))
        return [each * like(inside, each) for each in components]

    def _carried(self, x: np.ndarray, y: np.ndarray, grid: Grid) -> list[Array]:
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


class Profile(Form):
    """(cells,) or (fields, cells) values along one side of the grid, which runs along `axis`."""

    def __init__(self, values: Array, axis: int, grid: Grid) -> None:
        self.axis, self.centres = axis, (grid.x, grid.y)[axis]
        self.values = values.reshape(-1, len(self.centres))
        self.count = len(self.values)

    def __call__(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        place = np.interp((x, y)[self.axis], self.centres, np.arange(len(self.centres)))
        first = place.astype(np.intp).clip(0, len(self.centres) - 2)
        share = like(place - first, self.values)
        return list((1 - share) * self.values[:, first] + share * self.values[:, first + 1])


class Function(Form):
    """A user's function. It is given NumPy arrays, unless it turns out to need tensors."""

    def __init__(
        self, name: str, function: Callable[..., Any], per_axis: bool, ndim: int | None
    ) -> None:
        """`ndim` is how many coordinates it takes; None if no grid has said so yet."""
        self.name, self.function, self.per_axis = name.removeprefix("the "), function, per_axis
        self.ndim = ndim or 2
        self.input_like: Array = None
        self.time_position: int | None = None  # among x and y; otherwise t goes by its name
        try:
            signature = inspect.signature(getattr(function, "forward", function))
        except (TypeError, ValueError):  # a built-in, which does not say what it takes
            return
        fixed = function.keywords if isinstance(function, partial) else {}
        names = [parameter for parameter in signature.parameters if parameter not in fixed]
        if self.name in _TERMS and "u" in names[:3] and "v" not in names:
            raise ValueError(
                f"The {self.name} function takes ({', '.join(names)}), but the equation must be "
                "linear: no coefficient can depend on the solution u. If u stands for a "
                "coordinate here, call it x or y."
            )
        self.depends_on_time = "t" in names
        if "t" in names[:3] and signature.parameters["t"].kind != inspect.Parameter.KEYWORD_ONLY:
            self.time_position = names.index("t")
        counts = ((ndim,) if ndim else (2, 1)) + (0,) * self.depends_on_time
        for self.ndim in counts:
            with suppress(TypeError):
                self._call(signature.bind, 0, 0, 0)
                return
        where, wanted = ("On a line it", "x") if ndim == 1 else ("It", "x, y")
        raise TypeError(
            f"The {self.name} function takes ({', '.join(names)}). {where} must take "
            f"({wanted}), or ({wanted}, t) with the time named t."
        )

    def _call(self, function: Callable[..., Any], x: Array, y: Array, t: Array) -> Any:
        space = (x, y)[: self.ndim]
        if (place := self.time_position) is not None and place <= self.ndim:
            return function(*space[:place], t, *space[place:])
        return function(*space, t=t) if self.depends_on_time else function(*space)

    def find_tensors(self, x: np.ndarray, y: np.ndarray, t: float, template: Array) -> list[Array]:
        """Also learns which input suits. A function that gives tensors gets them, if it can."""
        found, errors = None, []
        for self.input_like in chain([None], tensor_kinds(template)):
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
        if self.ndim == 1 and x.ndim == 2:  # a strip, level across
            return [each[..., None] if each.ndim else each for each in self(x[:, 0], y[:, 0], t)]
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
        if self.per_axis:
            result = entries(result, x.shape)
        self.stacked = isinstance(result, tuple | list)
        if not self.stacked:
            result = real_array(self.name, result)
            is_pair = self.per_axis and result.shape == (2,) != x.shape
            self.stacked = is_pair or result.ndim == x.ndim + 1
        values = [real_array(self.name, value) for value in (result if self.stacked else [result])]
        self.count = len(values)
        for value in values:
            if value.ndim and value.shape != x.shape:
                raise ValueError(
                    f"The {self.name} function returned shape {tuple(np.shape(value))} for x and y "
                    f"of shape {x.shape}. Return that shape, or a list of such components."
                )
        return values


def entries(given: Any, shape: tuple[int, ...] | None) -> Any:
    """The four entries of a 2 × 2 matrix, by rows; anything else as it is.

    Each entry of an array is a number, or has `shape`: by default, any with two axes.
    """
    if isinstance(given, tuple | list):
        rows = [isinstance(row, tuple | list) and len(row) == 2 for row in given]
        return [*given[0], *given[1]] if rows == [True, True] else given
    whole = () if is_labelled(given) else tuple(getattr(given, "shape", ()))
    fits = len(whole) in (2, 4) if shape is None else whole != shape and whole[2:] in ((), shape)
    return [*given[0], *given[1]] if whole[:2] == (2, 2) and fits else given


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
