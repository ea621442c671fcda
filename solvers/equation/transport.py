"""The equation as the user states it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ..arguments import check_count, check_number, is_zero
from ..grid.cells import Grid, check_grid
from ..limits import MAX_DIMENSIONS
from .problem import FORMS, LiftedProblem, Problem


@dataclass(frozen=True, eq=False)
class TransportEquation:
    """Paths that follow dh = F dt + G dW, seen in one of three ways. The diffusivity is D = ½GGᵀ.

    - `terminal`: ∂u/∂t + F·∇u + D:∇²u − ku + s = 0. The answer is u(·, 0).
    - `initial`: ∂u/∂t + F·∇u = D:∇²u − ku + s. The answer is u(·, end_time).
    - `density`: ∂p/∂t + ∇·(Fp) = ∇²:(Dp) − kp + s, which keeps mass. The answer is p(·, end_time).

    A coefficient is a number, an array on the grid, a formula, or a function of the grid's
    coordinates, such as `(x, y)`. A function that also names a parameter `t` depends on time. So
    does an array with a time axis before its cells, which runs evenly from 0 to `end_time`. An
    xarray object is interpolated from its own coordinates.

    A formula may use `x y z t pi e`, `+ - * / ^ %`, `< <= > >=` (which give 0 or 1), `and or not`,
    and `sin cos tan asin acos atan atan2 sinh cosh tanh exp log log10 sqrt abs sign floor ceil
    hypot min max where`. Commas part the components.

    With a time axis, F or σ is a pair of (nt, nx, ny), or (nt, 2, nx, ny). A source is (nt, nx, ny)
    or (nt, fields, nx, ny), but one with as many rows as there are fields is one for each. A grid's
    side is (nt, cells), or (nt,) on a line. Tensors get a gradient for each frame.

    An xarray object is read by cubics that do not overshoot in space, and straight lines in time,
    and carries no gradient. It is level along an axis that it lacks, and a lone time is ignored. A
    `Dataset` gives its only variable, the one named as the argument, or for a velocity a pair such
    as `u10` and `v10`. Beyond an open window it is read as far as it goes. After that a density and
    its source are 0; for the rest the edge values stand in, with a warning if they vary.
    Longitudes wrap, all dates must begin on the same one, and NetCDF's fill value counts as NaN.

    Args:
        velocity: F, with a component for each axis.
        sigma: G: a standard deviation, one for each axis, or a square matrix by rows.
        diffusivity: D, in place of σ, for Fick's form: diffusion is then ∇·(D∇u) in all three
            equations. A number, one for each axis, or a symmetric matrix. It may jump.
        terminal: the values at the end. A list or a stack gives several fields. These, the next
            two and the source may be a `Point`.
        initial: the same at the start.
        density: where things are at the start. It cannot be negative.
        source: s, for all fields or for each.
        decay: k, a rate.
        end_time: the equation holds from t = 0 to here.
        time_samples: a grid solve evaluates F and σ only at this many evenly spaced
            times, with cubics between them. For those that are costly, and smooth in space and
            time: on a large grid they are not evaluated in every cell.
        labels: a name for each field, for plots and files.
        dimensions: how many coordinates a state has. Functions then take whole states, as `(h)` or
            `(h, t)`, where h is (n, dimensions), and give a row for each. Past three, only
            `feynman_kac` can solve it.
    """

    velocity: Any = (0.0, 0.0)
    sigma: Any = 0.0
    _: KW_ONLY
    diffusivity: Any = None
    terminal: Any = None
    initial: Any = None
    density: Any = None
    source: Any = None
    decay: Any = None
    end_time: float = 1.0
    time_samples: int | None = None
    labels: Sequence[str] | None = None
    dimensions: int | None = None

    def __post_init__(self) -> None:
        given = [f"{name}=" for name in FORMS if getattr(self, name) is not None]
        if len(given) != 1:
            raise ValueError(
                "Give exactly one of terminal= (to solve back to t = 0), initial= (to carry values "
                "forward) and density= (to move mass forward), not "
                f"{' and '.join(given) or 'none'}."
            )
        if self.diffusivity is not None and not is_zero(self.sigma):
            raise ValueError(
                "Give sigma= or diffusivity=, not both. Where they are level, diffusivity is σ²/2."
            )
        if self.dimensions is not None:
            check_count("dimensions", self.dimensions, most=MAX_DIMENSIONS)
        check_number("end_time", self.end_time, strict=True)
        if self.time_samples is not None:
            check_count("time_samples", self.time_samples, 2, 100_000)
        if self.labels is not None:
            names = [self.labels] if isinstance(self.labels, str) else self.labels
            object.__setattr__(self, "labels", tuple(map(str, names)))
        self._bound(None)  # refuses a bad coefficient here, where it was written

    def _bound(self, grid: Grid | None, ndim: int | None = None) -> Problem:
        """The equation bound to a grid, or to the whole space of `ndim` axes."""
        return Problem(self, grid, ndim)


@dataclass(frozen=True, eq=False)
class LiftedEquation(TransportEquation):
    """One whose coefficients take a further coordinate. The answer is read where that is 0.

    `depth` is a length along that coordinate over which they change about as much as over a grid.
    """

    depth: float = 1.0

    def _bound(self, grid: Grid | None, ndim: int | None = None) -> Problem:
        return LiftedProblem(self, grid, ndim)


def posed(equation: TransportEquation, grid: Grid | None, ndim: int | None = None) -> Problem:
    if not isinstance(equation, TransportEquation):
        raise TypeError(f"Expected a TransportEquation, not {type(equation).__name__}.")
    if ndim is None or grid is not None:
        check_grid(grid)
    if grid is not None and equation.dimensions not in (None, grid.ndim):
        raise ValueError(
            f"The equation has dimensions={equation.dimensions}, and the grid has {grid.ndim}. A "
            "grid has up to 3; feynman_kac takes any number, with no grid."
        )
    return equation._bound(grid, ndim)
