"""An equation bound to a grid, as the solvers integrate it."""

from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from ..arguments import is_zero, require
from ..arrays import Array, Coordinates, to_numpy
from ..grid.boundary import OBSTACLES
from ..grid.cells import Grid, lattice
from ..grid.nodes import Window
from ..grid.obstacles import Stills
from ..grid.sides import Side, Slot
from .coefficient import Coefficient
from .function import FORMS
from .shapes import Scope
from .terms import Density, Diffusivity, Known, OnSide, Release, Sigma, Single, Velocity

_RATE_ROLES = ("share", "exchange")  # of coefficients on sides that multiply u
_LIFTED_CELLS = 5  # across the slab round a lifted equation's inputs


class Problem:
    """Its time s runs from the known values to the answer.

    All forms then read ∂u/∂s = sign·F·∇u + D:∇²u − ku + source, for s from 0 to `duration`. If it
    is `conservative`, F and D stand inside the derivatives. Without a grid, `ndim` counts the axes.
    If it `is_fickian`, diffusion is ∇·(D∇u) in every form.
    """

    def __init__(self, equation: Any, grid: Grid | None, ndim: int | None = None) -> None:
        self.forward = equation.terminal is None
        self.sign = -1.0 if self.forward else 1.0
        self.duration, self.labels = float(equation.end_time), equation.labels
        self.grid, self.ndim = grid, grid.ndim if grid else equation.dimensions or ndim
        self.shown_grid: Any = grid  # the user's, which the answer is on
        self.form = next(name for name in FORMS if getattr(equation, name) is not None)
        self.conservative = self.form == "density"

        known, supply = (Density, Release) if self.conservative else (Known, Known)
        scope = Scope(self.duration, whole_states=equation.dimensions is not None)
        at_start = scope._replace(instant=self.time(0.0))
        self.start = known(self.form, getattr(equation, self.form), grid, self.ndim, at_start)
        scope = scope._replace(fields=cache(partial(_count_fields, self.start)))
        where = grid, self.ndim, scope
        self.velocity = Velocity("velocity", equation.velocity, *where)
        if equation.diffusivity is None:
            self.sigma = Sigma("sigma", equation.sigma, *where)
        else:
            self.sigma = Diffusivity("diffusivity", equation.diffusivity, *where)
        self.is_fickian = equation.diffusivity is not None and not self.sigma.is_level
        self.source = (
            None if is_zero(equation.source) else supply("source", equation.source, *where)
        )
        self.decay = None if is_zero(equation.decay) else Single("decay", equation.decay, *where)
        self.sides = grid.named_sides if grid else {}
        self.on_sides = dict(_on_sides(self.sides, grid, scope)) if grid else {}
        self.supplies = {k: each for k, each in self.on_sides.items() if k.role not in _RATE_ROLES}
        self.side_rates = {k: each for k, each in self.on_sides.items() if k.role in _RATE_ROLES}
        self.moves = bool(grid and grid.solid and grid.solid.moves)  # the obstacles
        self.impulses = [
            part for each in (self.start, self.source) if each for part in each.impulses.values()
        ]

        rates = [self.velocity, self.sigma, self.source, self.decay, *self.on_sides.values()]
        rates += [each.mass for each in self.impulses]
        if grid and self.moves:
            remedy = "A file keeps moving obstacles only at its snapshots. Make the Grid anew."
            require(not isinstance(grid.obstacles, Stills), "grid", grid, remedy)
            rates.append(Single(OBSTACLES, grid.obstacles, grid, scope=Scope(self.duration)))
        self.coefficients = [each for each in (*rates, self.start) if each is not None]
        self.changing = [each for each in self.coefficients[:-1] if each.depends_on_time]
        self._undefined: dict[str, np.ndarray] = {}
        self.steady = not self.changing
        moves = self.velocity.depends_on_time or self.sigma.depends_on_time
        self.time_samples = equation.time_samples if moves else None
        if len(origins := set().union(*(each.origins for each in self.coefficients))) > 1:
            raise ValueError(
                f"The fields begin on different dates ({', '.join(sorted(map(str, origins)))}), "
                "and t = 0 can be only one. Cut them to begin together, with .sel or .interp."
            )

    def time(self, s: Any) -> Any:
        """The equation's t at s. It is its own inverse."""
        return s if self.forward else self.duration - s

    @property
    def window(self) -> np.ndarray:
        """The box, as (axis, end), in which the answer is wanted."""
        assert self.grid
        return np.array(self.grid.ranges)

    def read_at(self) -> list[np.ndarray]:
        """The coordinates along each axis at which the grid's answer is wanted."""
        assert self.grid
        return [window.centres for window in self.grid.windows]

    def shown(self, values: Array) -> Array:
        """Values on the grid, or where it is read, as the user's grid has them."""
        return values

    def completed(self, point: Coordinates) -> Coordinates:
        """Points of the user's grid, with every coordinate that the coefficients take."""
        return point

    def prepare(self, cells: Coordinates, template: Array = None) -> list[Array]:
        """Tries each function among `cells`, to learn what it gives and whether it needs tensors.

        Returns the tensors found among the coefficients' values.
        """
        t = self.time(0.0)
        found = [
            tensor for each in self.coefficients for tensor in each.prepare(cells, t, template)
        ]
        fields = self.start.count
        remedy = f"Give one name for each of the {fields} field(s)."
        require(self.labels is None or len(self.labels) == fields, "labels", self.labels, remedy)
        for each in filter(None, (self.source, *self.supplies.values())):
            if each.count not in (1, fields):
                raise ValueError(
                    f"{each.name} has {each.count} components, but there are {fields} field(s). "
                    "Give one for all, or one for each."
                )
        for each in self.side_rates.values():
            if each.count != 1:
                raise ValueError(f"{each.name} has {each.count} components. Give one, for all.")
        fluxes = [slot.side for slot in self.supplies if slot.role != "value"]
        if fluxes and not (self.conservative or self.is_noisy):
            raise ValueError(
                f"The {fluxes[0]} side has a Flux, which only diffusion can bring to values, and "
                "there is none. Give diffusivity=, or use density= for what a flow carries."
            )
        return found

    @cached_property
    def is_noisy(self) -> bool:
        origin = np.zeros((self.ndim or 0, 1))
        return not self.sigma.is_constant or bool(self.sigma.sample(origin, 0.0).any())

    def meet_undefined(self, given: Coefficient, point: np.ndarray) -> None:
        """Notes the (axis, n) places beyond the window at which its edge values stood in."""
        self._undefined[given.name] = point

    def guesses(self, reached: np.ndarray) -> list[str]:
        """A warning for each coefficient that says nothing of some place to which paths go.

        `reached` is the box round them, as (axis, end).
        """
        undefined = [
            f"{name} is not finite in places beyond the open window that paths may reach. Its edge "
            "values stand in there, so the answer near the edge is a guess. Define it on the whole "
            "plane, or choose another boundary."
            for name, point in self._undefined.items()
            if ((reached[:, :1] <= point) & (point <= reached[:, 1:])).all(0).any()
        ]
        return undefined + [
            f"{each.name} is an array, and paths go beyond it, across an edge along which it "
            "varies. Its edge values stand in there, so the answer is in part a guess. Give a "
            "formula, a function or a wider field, or another boundary."
            for each in self.coefficients
            if each.carried and any(_is_outrun(array, reached) for array in each.arrays)
        ]


class LiftedProblem(Problem):
    """Its grid is a thin open slab round the user's, along one more axis."""

    def __init__(self, equation: Any, grid: Grid | None, ndim: int | None = None) -> None:
        slab = grid and _slab(grid, _LIFTED_CELLS * equation.depth / max(grid.shape) / 2)
        super().__init__(equation, slab, ndim and ndim + 1)
        self.shown_grid = grid

    def shown(self, values: Array) -> Array:
        return values[..., values.shape[-1] // 2]

    @property
    def window(self) -> np.ndarray:
        return np.array([*self.shown_grid.ranges, (0, 0)])

    def read_at(self) -> list[np.ndarray]:
        return [*super().read_at()[:-1], np.zeros(1)]

    def completed(self, point: Coordinates) -> Coordinates:
        return [*point, 0 * point[0]]


def _on_sides(
    sides: dict[str, Side], grid: Grid, scope: Scope
) -> Iterator[tuple[Slot, Coefficient]]:
    for name, side in sides.items():
        for index, (where, part) in enumerate(side.parts):
            for role, given in (part.given | ({"share": where} if where else {})).items():
                title = f"the {name} boundary {role}"
                if name == OBSTACLES:
                    found = Coefficient(title, given, grid, scope=scope)
                else:
                    found = OnSide(title, given, grid, scope, name)
                found.nonnegative = "a coefficient of transfer" if role == "exchange" else None
                yield Slot(name, index, role), found


def _slab(grid: Grid, half: float) -> Grid:
    is_plain = not any(isinstance(each, Side) for pair in grid.boundary for each in np.ravel(pair))
    if grid.ndim > 2 or grid.obstacles is not None or not is_plain:
        raise ValueError(
            "The equation of a model with an added coordinate is solved on a line or a plane, "
            "with no obstacles, and with only numbers as held values. Change the grid, or train "
            "with model=Continuous(extra=0)."
        )
    x, y, *z = *grid.ranges, (-half, half)
    shape, boundary = (*grid.shape, _LIFTED_CELLS), (*grid.boundary, "open")
    return Grid(x, y, shape, boundary, z_range=z[0] if z else None)


def _is_outrun(array: Any, reached: np.ndarray) -> bool:
    values = to_numpy(array.values)
    spread = np.ptp(values.reshape(len(values), -1), axis=1)
    for axis, (nodes, ends) in enumerate(zip(array.axes, reached, strict=True)):
        for end, edge in zip((0, -1), ends, strict=True):
            if not nodes.covers(np.linspace(ends.mean(), edge, 99)).all():
                rim = values.take([end, 3 * end + 1], axis + 1).reshape(len(values), -1)
                if (np.ptp(rim, axis=1) > 2e-3 * spread).any():
                    return True
    return False


def _count_fields(known: Coefficient) -> int:
    """Only a call tells how many a function gives."""
    if not all(part.count for part in known.parts):
        windows = known.grid.windows if known.grid else [Window((-1, 1), 1)] * (known.ndim or 2)
        known.prepare(lattice([w.centres for w in windows]), known.scope.instant or 0.0, None)
    return known.count
