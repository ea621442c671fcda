"""What each term of the equation asks of its coefficient."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from ..arguments import is_number
from ..arrays import Array, Coordinates, to_numpy
from ..grid.boundary import side_place
from ..grid.cells import KINDS, Grid, nodes_of
from ..grid.labelled import is_labelled
from ..grid.nodes import Nodes
from ..intervals import Interval
from .coefficient import Coefficient
from .forms import Form, Gridded, ResistiveTable, evenly_in_time, real_array
from .measured import Places
from .point import Impulse, Point
from .shapes import Scope, entries_in_time, time_first


class Velocity(Coefficient):
    per_axis = True

    def __init__(
        self, name: str, given: Any, grid: Grid | None, ndim: int | None, scope: Scope
    ) -> None:
        is_default = isinstance(given, tuple) and all(type(v) is float and v == 0 for v in given)
        super().__init__(name, (0.0,) * (ndim or 2) if is_default else given, grid, ndim, scope)

    def _check_count(self, count: int) -> None:
        if count not in ((self.ndim,) if self.ndim else KINDS):
            example = "an array of shape (2, nx, ny)" if self.arrays else "(1, 0)"
            remedies = {1: "On a line, give one.", 3: "In a box, give three."}
            remedy = remedies.get(self.ndim or 2, f"Give a pair, such as {example}.")
            remedy = f"Give {self.ndim}." if (self.ndim or 0) > len(KINDS) else remedy
            raise ValueError(f"velocity has {count} component(s). {remedy}")


class Sigma(Coefficient):
    """G. Its components are one for all axes, one for each, or a matrix's entries by rows."""

    per_axis, _KIND = True, "a standard deviation"

    def __init__(
        self, name: str, given: Any, grid: Grid | None, ndim: int | None, scope: Scope
    ) -> None:
        flat = given if ndim == 1 else entries_in_time(name, given, ndim or 2)
        self.nonnegative = self._KIND if flat is given else None
        super().__init__(name, flat, grid, ndim, scope)

    @property
    def is_matrix(self) -> bool:
        return self.count > (self.ndim or len(KINDS))

    def covariance(self, components: Sequence[Array]) -> dict[tuple[int, int], Array]:
        """The entries (i, j) of GGᵀ with i ≤ j; only the diagonal, unless G is a matrix."""
        axes = range(self.ndim or 0)
        if not self.is_matrix:
            return {(i, i): components[i % len(components)] ** 2 for i in axes}
        rows = [components[i * len(axes) : (i + 1) * len(axes)] for i in axes]
        return {(i, j): sum(rows[i][k] * rows[j][k] for k in axes) for i in axes for j in axes[i:]}

    def deviations(self, components: Array) -> list[Array]:
        """The standard deviation along each axis."""
        return [each**0.5 for (i, j), each in self.covariance(components).items() if i == j]

    def _check_count(self, count: int) -> None:
        if not any(count in (1, n, n * n) for n in ([self.ndim] if self.ndim else KINDS)):
            plane = "Give one, one for each axis, or a matrix by rows: ((a, b), (c, d))."
            line = "On a line, give one. For a plane, give the grid a y_range."
            remedy = line if self.ndim == 1 else plane
            raise ValueError(f"{self.name} has {count} components. {remedy}")
        if self.is_matrix:
            self.nonnegative = None


class Diffusivity(Sigma):
    """D, with components as G has them. It stands for the G of the same noise: GGᵀ = 2D."""

    _KIND, table = "a diffusivity", ResistiveTable

    def covariance(self, components: Sequence[Array]) -> dict[tuple[int, int], Array]:
        n = self.ndim or 0
        if not self.is_matrix:
            return {(i, i): 2 * components[i % len(components)].clip(0, None) for i in range(n)}
        pairs = combinations_with_replacement(range(n), 2)
        return {(i, j): components[i * n + j] + components[j * n + i] for i, j in pairs}

    def check(self, components: Sequence[Array]) -> None:
        if not self.is_matrix:
            return
        n = self.ndim or 0
        matrices = np.stack(np.broadcast_arrays(*map(to_numpy, components)), -1).reshape(-1, n, n)
        slack = 1e-6 * np.abs(matrices).max((1, 2))
        wrong = np.abs(matrices - matrices.swapaxes(1, 2)).max((1, 2)) > slack
        if (wrong := wrong | (np.linalg.eigvalsh(matrices)[:, 0] < -slack)).any():
            raise ValueError(
                f"diffusivity is {matrices[wrong][0].tolist()} in places. Give a symmetric matrix "
                "with no negative eigenvalue; or give a matrix G as sigma=, for D = GGᵀ/2."
            )


class Known(Coefficient):
    """The known values or a source. Either may be a `Point`."""

    def _part(self, item: Any) -> Form:
        if not isinstance(item, Point):
            return super()._part(item)
        masses = item.mass
        if isinstance(masses, tuple | list) or getattr(masses, "ndim", 0) == 1:
            masses = [np.asarray(each) if is_number(each) else each for each in masses]
        mass = type(self)(f"the mass of {self.name}", masses, None, self.ndim, self.scope)
        return Impulse(item, mass, self.grid, self.ndim)

    @property
    def impulses(self) -> dict[int, Impulse]:
        """By the component that each is."""
        firsts = np.cumsum([0, *(part.count for part in self.parts)]).tolist()
        return {k: p for k, p in zip(firsts, self.parts, strict=False) if isinstance(p, Impulse)}


class Density(Known):
    nonnegative, carried = "a density", False


class Release(Known):
    """A source of mass."""

    carried = False


class Single(Coefficient):
    """One that all fields share."""

    def _most_components(self) -> int:
        return 1

    def _check_count(self, count: int) -> None:
        if count != 1:
            raise ValueError(f"{self.name} has {count} components. Give one, for all fields.")


class OnSide(Coefficient):
    """One on a side of the grid. A point stands for the nearest one on that side."""

    def __init__(self, name: str, given: Any, grid: Grid, scope: Scope, side: str) -> None:
        self.axis, self.end = side_place(side)
        self.edge = np.float64(grid.ranges[self.axis][self.end])
        super().__init__(name, given, grid, scope=scope)
        self.arrays = []

    def components(self, point: Coordinates, t: float) -> list[Array]:
        return super().components(self._on_edge(point, 0 * point[self.axis] + self.edge), t)

    def bounds(self, box: Sequence[Interval], t: Any) -> list[Any]:
        return super().bounds(self._on_edge(box, Interval.of(self.edge)), t)

    def prepare(self, cells: Coordinates, t: float, template: Array) -> list[Array]:
        return super().prepare(self._on_edge(cells, self.edge), t, template)

    def _on_edge(self, point: Coordinates, edge: Any) -> list[Any]:
        return [edge if axis == self.axis else each for axis, each in enumerate(point)]

    def _places(self) -> Places | None:
        places = super()._places()
        assert places
        blocked = None if places.blocked is None else places.blocked.take([-self.end], self.axis)
        return Places(list(self._on_edge(places.coordinates, np.array([self.edge]))), blocked)

    def _part(self, item: Any) -> Form:
        if callable(item):
            return self._function(item, None)
        if getattr(item, "ndim", 0) == 0 or self.grid is None or is_labelled(item):
            return super()._part(item)
        axes = self._on_edge(nodes_of(self.grid), Nodes(np.zeros(1)))
        values, shape = real_array(self.name, item), [len(nodes.at) for nodes in axes]
        if self.ndim == 1 and values.ndim > 1 and values.shape[-1] == 1:
            values = values[..., 0]

        def still(frame: Array) -> Form:
            return Gridded(frame.reshape(-1, *shape), axes, stacked=False, carried=True)

        frames = time_first(self.name, values, len(axes) - 1, self._takes)
        return (
            still(values) if frames is None else evenly_in_time(frames, self.scope.duration, still)
        )
