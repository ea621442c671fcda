"""Numbers, arrays, formulas and functions, behind one way of asking for their values."""

import inspect
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np

from .arrays import Array, is_tensor, like, to_numpy
from .formula import Formula
from .grid import Grid
from .interpolation import Interpolant

_KINDS = "Give a number, an array on the grid, a formula or a function of (x, y)."


class Coefficient:
    """A velocity, a σ or the starting values: a list of components over the plane.

    Bound to a grid, it can be asked for anywhere: an array is interpolated, and carried outward.
    """

    def __init__(self, name: str, given: Any, grid: Grid | None = None) -> None:
        self.name = name
        self.grid = grid
        if isinstance(given, tuple | list) and given and _is_table(given):
            given = np.array(given)
        self._listed = isinstance(given, tuple | list)
        self.parts = [self._part(item) for item in (given if self._listed else [given])]
        self.depends_on_time = any(getattr(part, "depends_on_time", False) for part in self.parts)
        self.is_constant = all(
            not part.variables if isinstance(part, Formula) else isinstance(part, _Numbers)
            for part in self.parts
        )
        self.arrays = [part.values for part in self.parts if isinstance(part, _Table)]
        if not any(isinstance(part, _Function) for part in self.parts):
            self._check_count(sum(map(_count, self.parts)))

    def find_tensors(self, x: np.ndarray, y: np.ndarray, t: float, model: Array) -> list[Array]:
        """Learns which functions need tensors, and returns the tensors among the values."""
        found = []
        for part in self.parts:
            if isinstance(part, _Function):
                found += part.learn_input(x, y, t, model)
            elif not isinstance(part, Formula) and is_tensor(part.values):
                found.append(part.values)
        return found

    def components(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        """Arrays or tensors that broadcast to the shape of x and y."""
        values = [value for part in self.parts for value in part(x, y, t)]
        self._check_count(len(values))
        return values * 2 if self.name == "sigma" and len(values) == 1 else values

    def sample(self, x: np.ndarray, y: np.ndarray, t: float) -> np.ndarray:
        """A NumPy array of shape (components, *x.shape)."""
        with _no_gradients():
            components = self.components(x, y, t)
        values = np.empty((len(components), *x.shape))
        for row, component in zip(values, components, strict=True):
            row[...] = to_numpy(component)
        return values

    @property
    def has_field_axis(self) -> bool:
        """Whether the values come as a list of fields, even of one. Known once evaluated."""
        return self._listed or any(
            len(part.terms) > 1 if isinstance(part, Formula) else part.stacked
            for part in self.parts
        )

    def refuse(self, values: np.ndarray, wrong: np.ndarray, x: Array, y: Array, t: float) -> None:
        """Raises an error that names the first wrong value, if there is one."""
        if wrong.any():
            index = tuple(np.argwhere(wrong)[0])
            when = f", t={t:g}" if self.depends_on_time else ""
            finite = np.isfinite(values[index])
            need = "a standard deviation, zero or more" if finite else "finite everywhere"
            raise ValueError(
                f"{self.name} is {values[index]:g} at x={x[index[1:]]:g}, y={y[index[1:]]:g}{when}"
                f"{' (NaN)' * bool(np.isnan(values[index]))}. Make it {need}."
            )

    def _part(self, item: Any) -> "Formula | _Function | _Table | _Numbers":
        if isinstance(item, str):
            return Formula(item)
        if callable(item):
            return _Function(self.name, item)
        values = _real(self.name, item)
        if not np.isfinite(plain := to_numpy(values)).all():
            index = tuple(np.argwhere(~np.isfinite(plain))[0].tolist())
            where = f" at index {index}" if index else ""
            shown = "nan (NaN)" if np.isnan(plain[index]) else plain[index]
            raise ValueError(f"{self.name} is {shown}{where}. Make it finite everywhere.")
        if self.name == "sigma" and (plain < 0).any():
            raise ValueError(
                f"sigma is {plain.min():g}, which is negative. It is a standard deviation: "
                "make it zero or more."
            )
        if values.ndim == 0 or (values.shape == (2,) and _is_per_axis(self.name)):
            return _Numbers(values)
        if values.ndim not in (2, 3) or (self.grid and values.shape[-2:] != self.grid.shape):
            cells = self.grid.shape if self.grid else "(nx, ny)"
            raise ValueError(
                f"{self.name} has shape {tuple(values.shape)}, but the grid has {cells} cells. "
                "Give an array of that shape, indexed [x, y], or a stack of them."
            )
        return _Table(self.name, values, self.grid)

    def _check_count(self, count: int) -> None:
        if self.name == "velocity" and count != 2:
            example = "an array of shape (2, nx, ny)" if self.arrays else "(1, 0)"
            raise ValueError(f"velocity has {count} component(s). Give a pair, such as {example}.")
        if count == 0 or (self.name == "sigma" and count > 2):
            most = ", or one for each axis" if self.name == "sigma" else " or more"
            raise ValueError(f"{self.name} has {count} components. Give one{most}.")


class _Numbers:
    def __init__(self, values: Array) -> None:
        self.values = values.reshape(-1)
        self.stacked = False

    def __call__(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        return list(self.values)


class _Table:
    """An array on the grid."""

    def __init__(self, name: str, values: Array, grid: Grid | None) -> None:
        self.name, self.grid = name, grid
        self.stacked = values.ndim == 3
        self.values = values if self.stacked else values[None]
        self._interpolant: Interpolant | None = None

    def __call__(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        if self.grid is None:
            raise ValueError(f"{self.name} is an array, which needs its grid. Pass grid=.")
        if x.ndim == 2:
            i, j = self._cells(x[:, 0], 0, self.grid), self._cells(y[0], 1, self.grid)
            if i is not None and j is not None:
                return list(self.values[:, i][:, :, j])
            return list(Interpolant(self.values, self.grid)(*self._clipped(x, y, self.grid)))
        if self._interpolant is None:
            self._interpolant = Interpolant(to_numpy(self.values), self.grid)
        return list(self._interpolant(*self._clipped(x, y, self.grid)))

    @staticmethod
    def _clipped(x: np.ndarray, y: np.ndarray, grid: Grid) -> list[np.ndarray]:
        """The outermost cells stand for all that lies beyond them."""
        return [
            along if kind == "periodic" else along.clip(centres[0], centres[-1])
            for along, centres, kind in zip((x, y), (grid.x, grid.y), grid.boundary, strict=True)
        ]

    @staticmethod
    def _cells(along: np.ndarray, axis: int, grid: Grid) -> np.ndarray | None:
        """The index of each coordinate, if all are cell centres or beyond the last."""
        position = (along - grid.ranges[axis][0]) / grid.spacing[axis] - 0.5
        position = position.clip(0, grid.shape[axis] - 1)
        nearest = position.round()
        return nearest.astype(np.intp) if np.abs(position - nearest).max() < 1e-3 else None


class _Function:
    """A user's function. It is given NumPy arrays, unless it turns out to need tensors."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self.function = name, function
        self.input_model: Array = None
        self.stacked = False
        self.depends_on_time, self.time_position = _time_parameter(name, function)

    def learn_input(self, x: np.ndarray, y: np.ndarray, t: float, model: Array) -> list[Array]:
        torch = sys.modules["torch"]
        model = torch.empty(0, dtype=torch.float64) if model is None else model
        for self.input_model in (None, model, model.float(), model.double()):
            # An input of the wrong type can raise anything. A real fault shows on the next call.
            with suppress(Exception), torch.no_grad():
                tensors = [value for value in self(x, y, t) if is_tensor(value)]
                if self.input_model is not None or not tensors:
                    return tensors
        self.input_model = None
        with suppress(Exception), torch.no_grad():
            return [value for value in self(x, y, t) if is_tensor(value)]
        return []

    def __call__(self, x: np.ndarray, y: np.ndarray, t: float) -> list[Array]:
        arguments: list[Any] = [x.copy(), y.copy(), float(t)]
        if self.input_model is not None:
            arguments = [like(argument, self.input_model) for argument in arguments]
        time, keywords = arguments.pop(), {}
        if self.time_position is not None:
            arguments.insert(self.time_position, time)
        elif self.depends_on_time:
            keywords["t"] = time
        try:
            with np.errstate(all="ignore"):
                result = self.function(*arguments, **keywords)
        except (TypeError, ValueError) as error:
            error.add_note(
                f"The {self.name} function was given x and y as arrays of shape {x.shape}. If it "
                "expects single numbers, write np.sin for math.sin, and np.where for if."
            )
            raise
        if not isinstance(result, tuple | list):
            result = _real(self.name, result)
            is_pair = result.shape == (2,) != x.shape and _is_per_axis(self.name)
            self.stacked = is_pair or result.ndim == x.ndim + 1
        else:
            self.stacked = True
        values = [_real(self.name, value) for value in (result if self.stacked else [result])]
        for value in values:
            if value.ndim and value.shape != x.shape:
                raise ValueError(
                    f"The {self.name} function returned shape {tuple(np.shape(value))} for x and y "
                    f"of shape {x.shape}. Return that shape, or a list of such components."
                )
        return values


def _time_parameter(name: str, function: Callable[..., Any]) -> tuple[bool, int | None]:
    """Whether `function` names a parameter t, and its place if it goes among x and y."""
    try:
        signature = inspect.signature(getattr(function, "forward", function))
    except (TypeError, ValueError):
        return False, None
    fixed = function.keywords if isinstance(function, partial) else {}
    names = [parameter for parameter in signature.parameters if parameter not in fixed]
    timed = "t" in names
    in_line = timed and signature.parameters["t"].kind != inspect.Parameter.KEYWORD_ONLY
    position = names.index("t") if in_line and names.index("t") <= 2 else None
    try:
        if position is not None:
            signature.bind(0, 0, 0)
        else:
            signature.bind(0, 0, **({"t": 0} if timed else {}))
    except TypeError:
        raise TypeError(
            f"The {name} function takes ({', '.join(names)}). It must take (x, y), or (x, y, t) "
            "with the time named t."
        ) from None
    return timed, position


def _real(name: str, value: Any) -> Array:
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked cells. Give each a value, as .filled(0) does.")
    if is_tensor(value) and not value.is_complex():
        return value if value.is_floating_point() else value.double()
    if not is_tensor(value):
        with suppress(ValueError):
            if (array := np.asarray(value)).dtype.kind in "biuf":
                return array.astype(np.float64, copy=False)
    raise ValueError(f"{name} is {value!r:.60}, which is not made of real numbers. {_KINDS}")


def _is_table(items: tuple[Any, ...] | list[Any]) -> bool:
    """Whether nested lists spell out an array."""
    return all(isinstance(row, tuple | list) and len(row) == len(items[0]) for row in items)


def _is_per_axis(name: str) -> bool:
    return name in ("velocity", "sigma")


def _count(part: Any) -> int:
    return len(part.terms if isinstance(part, Formula) else part.values)


def _no_gradients() -> Any:
    return sys.modules["torch"].no_grad() if "torch" in sys.modules else nullcontext()
