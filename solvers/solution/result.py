"""The answer of a grid solve."""

import math
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array, is_tensor, like, to_numpy
from ..grid.cells import Grid, blocked_at, checked_points, confined, filled, nodes_of, point_shape
from ..grid.interpolation import Interpolant
from ..grid.sides import Absorbed
from ..measures import Smoothness, measure
from .between import read_in_time

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..plots.animation import Animation


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution:
    """What `solve` returns. Call it on points, plot it, or save it.

    Attributes:
        u: the answer, in the grid's shape, after an axis of fields if there are several; a tensor
            from the torch back end.
        t: the time of `u`: 0 from terminal values, otherwise the end time; inf if steady.
        times: the times asked for.
        snapshots: u at each of them, stacked.
        velocity: F at `t`, with a first axis of components.
        sigma: each axis's standard deviation at `t`, in the same shape.
        labels: the fields' names, if the equation gave any.
        steps: how many time steps were taken.
        error: the largest error to expect in a cell of `u`, but for those beside a front that is
            thinner than a cell. An explicit scheme gives None, unless it was asked for one.
        form: "terminal", "initial" or "density"; None from a file that does not say.
        absorbed: for a density, the mass that has left by each side that is neither open nor
            periodic, less what came in. It is at each of `times`, or else at `t`; a steady state
            gives the rate. A part of a side has a key such as "top: x < 0". Its error is measured
            unless a side brings mass in: where two held values meet, the flux is infinite.
        coastal_mass: what `mass` adds to the sum over the centres, where obstacles cut cells.
    """

    u: Array = field(repr=False)
    grid: Grid
    t: float
    times: np.ndarray = field(repr=False)
    snapshots: Array = field(repr=False)
    velocity: np.ndarray = field(repr=False)
    sigma: np.ndarray = field(repr=False)
    labels: Sequence[str] | None
    scheme: str
    order: int
    steps: int
    error: float | None = None
    form: str | None = None
    absorbed: Absorbed = field(default_factory=Absorbed, repr=False)
    coastal_mass: Array = field(default=0.0, repr=False)

    def __call__(self, points: Any, t: Any = None) -> Array:
        """u at (n, axes) points, or (n,) on a line, as (n,) or (n, fields). It never overshoots.

        With `t` it is read at that time, from the snapshots round it. A list of times gives a first
        axis of them. On the torch back end, it is differentiable in the points and times too.
        """
        if t is None:
            # A graph can be run backward only once, so a tensor's interpolant is not kept.
            return self._read(points, self.t, None if is_tensor(self.u) else self._interpolant)
        return read_in_time(self, partial(self._read, points), t)

    @property
    def mass(self) -> Array:
        """The integral of `u` over the window: a number, or one for each field."""
        cells = self.u.sum(tuple(range(-self.grid.ndim, 0)))
        return cells * math.prod(self.grid.spacing) + self.coastal_mass

    def smoothness(self) -> Smoothness:
        """The largest gradient, the total variation and the spectrum of `u`."""
        return measure(to_numpy(self.u), self.grid)

    def plot(self, kind: str = "field", *, ax: Any = None, **options: Any) -> "Figure":
        """Draw the solution, a panel to a field, and return the figure. A line is drawn as curves.

        Args:
            kind: "field", "contour", "surface", "streamlines", "sigma" or "spectrum".
            ax: the axes to draw on, one for each panel. A surface needs 3D axes.
            **options: `field`, a number or label, draws that field alone, and `t` the snapshot at
                that time, or at each listed. `x`, `y` or `z` slices a box there, or at each listed;
                by default the middle along z. `cmap`, `vmin`, `vmax` and `colorbar` set the scale.
        """
        from ..plots.figures import plot_solutions

        return plot_solutions([self], None, kind, ax, **options)

    def animate(
        self, path: str | PathLike[str] | None = None, *, overwrite: bool = False, **options: Any
    ) -> "Animation":
        """Make a GIF of the snapshots. It shows itself in a notebook, and is saved to `path`.

        Takes `fps`, and the `kind`, `field`, `x`, `y`, `z`, `cmap`, `vmin` and `vmax` of `plot`.
        """
        from ..plots.animation import animate

        return animate(self, path, overwrite, **options)

    def to_xarray(self) -> Any:
        """An xarray Dataset of `u` and any `snapshots`, which serves as a coefficient again.

        The dimensions are x and y, after `field` if there are several and `t` for the snapshots.
        Obstacles are a coordinate. It needs `pip install pde-nn[xarray]`.
        """
        from .export import as_dataset

        return as_dataset(vars(self))

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a versioned .npz file, which `numpy.load` also opens."""
        from .storage import write_solution

        write_solution(vars(self), path, overwrite)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Solution":
        """Read a file that `save` wrote."""
        from .storage import read_solution

        return cls(**read_solution(path))

    def __getstate__(self) -> dict[str, Any]:
        """A grid whose functions do not pickle is kept as a file would keep it."""
        from .recording import grid_entries, grid_from

        state = {name: value for name, value in vars(self).items() if name != "_interpolant"}
        try:
            pickle.dumps(self.grid)
        except (pickle.PicklingError, AttributeError, TypeError, RuntimeError):
            fields = math.prod(self.u.shape[: -self.grid.ndim])
            state["grid"] = grid_from(grid_entries(self.grid, self.t, fields, self.times))
        return state

    def _read(self, points: Any, t: float, interpolant: Interpolant | None = None) -> Array:
        """At one of the times that were kept."""
        plain, grid = to_numpy(points), self.grid.at(t)
        point = checked_points(plain, grid.ndim, grid, open_too=False).T
        free = ~blocked_at(grid, confined(point, grid))
        if is_tensor(self.u) and is_tensor(points):
            point = points.to(self.u.device).reshape(-1, grid.ndim).T
        values = (interpolant or self._interpolate(t))(point) * like(free, self.u)
        return values.T.reshape((*point_shape(plain, grid.ndim), *self.u.shape[: -grid.ndim]))

    def _interpolate(self, t: float) -> Interpolant:
        u = self.u if t == self.t else self.snapshots[self.times.tolist().index(t)]
        values = filled(u, self.grid.at(t)).reshape(-1, *self.grid.shape)
        return Interpolant(values, nodes_of(self.grid))

    @cached_property
    def _interpolant(self) -> Interpolant:
        return self._interpolate(self.t)
