"""A user's function as a coefficient: what it takes, and what it can be given."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any
from warnings import catch_warnings

import numpy as np

from ..arrays import Array, Coordinates, is_tensor, no_gradients, stacked, tensor_kinds
from ..formula import AXES
from ..grid.cells import KINDS, Grid
from ..intervals import Interval
from .forms import Form, Table, real_array
from .shapes import entries

FORMS = ("terminal", "initial", "density")
_PROBES = 7  # points at which a function is tried


class Function(Form):
    """It is given NumPy arrays, unless it turns out to need tensors."""

    def __init__(
        self, name: str, function: Callable[..., Any], per_axis: bool, ndim: int | None,
        grid: Grid | None, carried: bool = True,
    ) -> None:  # fmt: skip
        """`ndim` is how many coordinates it takes; None if no grid has said so yet."""
        self.name, self.function, self.per_axis = name.removeprefix("the "), function, per_axis
        self.ndim, self._grid, self._carried = ndim or 2, grid, carried
        self.input_like: Array = None
        self._cells: Coordinates | None = None  # the only points that it can be asked for, if any
        self._time_position: int | None = None  # among the coordinates; otherwise t goes by name
        try:
            signature = inspect.signature(getattr(function, "forward", function))
        except (TypeError, ValueError):  # a built-in, which does not say what it takes
            return
        fixed = function.keywords if isinstance(function, partial) else {}
        names = [parameter for parameter in signature.parameters if parameter not in fixed]
        if self.name not in FORMS and "u" in names[:4] and "v" not in names:
            raise ValueError(
                f"The {self.name} function takes ({', '.join(names)}), but the equation must be "
                "linear: no coefficient can depend on the solution u. If u stands for a "
                "coordinate here, call it x or y."
            )
        self.depends_on_time = "t" in names
        if "t" in names and signature.parameters["t"].kind != inspect.Parameter.KEYWORD_ONLY:
            self._time_position = names.index("t")
        usual = (2, 1, 3) if "z" in names else (2, 1)
        counts = ((ndim,) if ndim else usual) + (0,) * self.depends_on_time
        for self.ndim in counts:
            with suppress(TypeError):
                self._call(signature.bind, [0] * self.ndim, 0)
                self.is_level = self.ndim == 0
                return
        where, wanted = f"On a {KINDS[ndim]} it" if ndim else "It", ", ".join(AXES[: ndim or 2])
        raise TypeError(
            f"The {self.name} function takes ({', '.join(names)}). {where} must take "
            f"({wanted}), or ({wanted}, t) with the time named t."
        )

    def __call__(self, point: Coordinates, t: float) -> list[Array]:
        """Tensors among the coordinates go straight to a function that takes them."""
        if self._cells is None:
            return self._values(point, t)
        assert self._grid
        return Table(self.name, self.on_cells(t), self._grid, self._carried)(point, t)

    def on_cells(self, t: float) -> Array:
        if self._cells is None or self._grid is None:
            return None
        values = self._values(self._cells, t)
        template = next((each for each in values if is_tensor(each)), np.empty(0))
        return stacked(values, template, self._grid.shape)

    def bounds(self, box: Sequence[Interval], t: Any) -> list[Any]:
        # Many functions take intervals in space, but not in time.
        with suppress(Exception), np.errstate(all="ignore"):  # they can raise anything
            if self.has_bounds:
                result = self._call(self.function, box, t)
                found = entries(result) if self.per_axis else result
                found = list(map(Interval.of, found if self.stacked else [found]))
                if len(found) == self.count:
                    return found
        return super().bounds(box, t)

    def prepare(self, cells: Coordinates, t: float, template: Array) -> list[Array]:
        """One that closes over an array, or differences its input, serves only the grid's cells."""
        cells = np.broadcast_arrays(*cells)
        picks = (np.arange(_PROBES) * 0.618 + 0.2) % 1 * cells[0].size
        few = [each.flat[picks.astype(int)] for each in cells]
        try:
            found = self._choose_input(few, t, template)
            anywhere = self._grid is None or self._is_pointwise(few, t)
        except Exception:  # input of another shape can raise anything
            anywhere = False
        if not anywhere:
            found = self._choose_input(cells, t, template)
            self._cells = cells if self._grid else None
        self.has_bounds = anywhere and not found
        self.has_bounds = self.bounds([Interval(x, x) for x in few], t)[0] is not None
        return found

    def _is_pointwise(self, few: Coordinates, t: float) -> bool:
        with no_gradients():
            every, some = (
                stacked(self._values(point, t), np.empty(0), point[0].shape)
                for point in (few, [each[3:0:-1] for each in few])
            )
        slack = 1e-4 * np.abs(np.nan_to_num(every)).max()  # a network rounds by its batch's size
        with np.errstate(invalid="ignore"):
            return not (np.abs(every[:, 3:0:-1] - some) > slack).any()

    def _choose_input(self, point: Coordinates, t: float, template: Array) -> list[Array]:
        """A function that gives tensors gets them, if it can. Returns those that it gave."""
        found, errors = None, []
        for kind in self._inputs(template):
            self.input_like = kind
            try:  # NumPy complains of an array that meets a tensor
                with no_gradients(), catch_warnings(action="ignore", category=DeprecationWarning):
                    found = [value for value in self._values(point, t) if is_tensor(value)]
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

    def _inputs(self, template: Array) -> Iterable[Array]:
        """The kinds of array to try, in turn."""
        return chain([None], tensor_kinds(template))

    def _call(self, function: Callable[..., Any], point: Coordinates, t: Any) -> Any:
        space = list(point[: self.ndim])
        if (place := self._time_position) is not None and place <= self.ndim:
            return function(*space[:place], t, *space[place:])
        return function(*space, t=t) if self.depends_on_time else function(*space)

    def _values(self, point: Coordinates, t: float) -> list[Array]:
        # Each coordinate is a copy, which the function may write to.
        arguments = list(
            stacked(point, np.empty(0) if self.input_like is None else self.input_like)
        )
        shape = tuple(arguments[0].shape)
        time = float(t) if self.input_like is None else self.input_like.new_full((), t)
        try:
            with np.errstate(all="ignore"):
                result = self._call(self.function, arguments, time)
        except (TypeError, ValueError) as error:
            error.add_note(
                f"The {self.name} function was given coordinates as arrays of shape {shape}. If it "
                "expects single numbers, write np.sin for math.sin, and np.where for if."
            )
            raise
        if self.per_axis:
            result = entries(result, shape)
        listed = isinstance(result, tuple | list)
        if not listed:
            result = real_array(self.name, result)
            # A bare vector is told from as many points by what the function gave before.
            is_vector = self.per_axis and result.ndim == 1 and len(result) == len(point) > 1
            listed = result.ndim == len(shape) + 1 or (is_vector and self.count != 1)
        values = [real_array(self.name, value) for value in (result if listed else [result])]
        for value in values:
            if value.ndim and value.shape != shape:
                raise ValueError(
                    f"The {self.name} function returned shape {tuple(value.shape)} for coordinates "
                    f"of shape {shape}. Return that shape, or a list of such components."
                )
        self.stacked, self.count = listed, len(values)
        return values


class OfStates(Function):
    """One that takes (n, dimensions) states. It gives a row for each, or one value for all."""

    has_bounds = False

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        try:
            super().__init__(name, function, False, 1, None)
        except TypeError:
            raise TypeError(
                f"With dimensions=, the {name} function must take (h) or (h, t), where h has a "
                "row for each state."
            ) from None
        self._is_shared = False

    def prepare(self, cells: Coordinates, t: float, template: Array) -> list[Array]:
        """More states than coordinates tell a row for each from a vector for all."""
        few = [np.resize(each, len(cells) + 1) for each in np.broadcast_arrays(*cells)]
        return self._choose_input(few, t, template)

    def _inputs(self, template: Array) -> Iterable[Array]:
        """States stay on their device, if it can take them there."""
        on_device = [template] if is_tensor(template) and not template.is_cpu else []
        return chain(on_device, super()._inputs(template))

    def _values(self, point: Coordinates, t: float) -> list[Array]:
        states = stacked(point, np.empty(0) if self.input_like is None else self.input_like)
        rows = states.reshape(len(states), -1).T
        time = float(t) if self.input_like is None else self.input_like.new_full((), t)
        with np.errstate(all="ignore"):
            result = real_array(self.name, self._call(self.function, [rows], time))
        self._is_shared |= tuple(result.shape[:1]) != (len(rows),)
        if self._is_shared:
            values = list(result.reshape(-1))
        else:
            values = list(result.reshape(len(rows), -1).T.reshape(-1, *states.shape[1:]))
        self.stacked, self.count = result.ndim > (not self._is_shared), len(values)
        return values
