"""The equation as the user states it, and as the solvers integrate it."""

import math
import sys
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from ..arguments import check_count, check_number, is_number, require
from ..arrays import Array
from ..grid import Grid
from ..grid.cells import is_plain, plane, sides
from ..grid.interpolation import lagrange_weights
from ..limits import MAX_VALUES
from .coefficient import Coefficient
from .frames import Scope
from .terms import Covariance, Density, HeldValue, Release, Sigma, Single, Velocity

FORMS = ("terminal", "initial", "density")


@dataclass(frozen=True, eq=False)
class TransportEquation:
    """Paths that follow dh = F dt + G dW, seen in one of three ways. The diffusivity is D = ½GGᵀ.

    - `terminal`: ∂u/∂t + F·∇u + D:∇²u − ku + s = 0. The answer is u(·, 0).
    - `initial`: ∂u/∂t + F·∇u = D:∇²u − ku + s. The answer is u(·, end_time).
    - `density`: ∂p/∂t + ∇·(Fp) = ∇²:(Dp) − kp + s, which keeps mass. The answer is p(·, end_time).

    A coefficient is a number, an array on the grid, a formula, or a function of `(x, y)`; on a
    line, of `x`. A function that also names a parameter `t` depends on time. So does an array with
    a time axis before its cells, which runs evenly from 0 to `end_time`. An xarray object is
    interpolated from its own coordinates.

    A formula may use `x y t pi e`, `+ - * / ^ %`, `< <= > >=` (which give 0 or 1), `and or not`,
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

    Args:
        velocity: F, a pair; on a line, one value.
        sigma: G: a standard deviation, a pair with one for each axis, or a 2 × 2 matrix by rows.
        terminal: the values at the end. A list or a stack gives several fields.
        initial: the same at the start.
        density: where things are at the start. It cannot be negative.
        source: s, for all fields or for each.
        decay: k, a rate.
        end_time: the equation holds from t = 0 to here.
        time_samples: a grid solve evaluates the coefficients only at this many evenly spaced
            times, with cubics between them. For coefficients that are costly and smooth in t.
        labels: a name for each field, for plots and files.
    """

    velocity: Any = (0.0, 0.0)
    sigma: Any = 0.0
    _: KW_ONLY
    terminal: Any = None
    initial: Any = None
    density: Any = None
    source: Any = None
    decay: Any = None
    end_time: float = 1.0
    time_samples: int | None = None
    labels: Sequence[str] | None = None

    def __post_init__(self) -> None:
        given = [f"{name}=" for name in FORMS if getattr(self, name) is not None]
        if len(given) != 1:
            raise ValueError(
                "Give exactly one of terminal= (to solve back to t = 0), initial= (to carry values "
                "forward) and density= (to move mass forward), not "
                f"{' and '.join(given) or 'none'}."
            )
        check_number("end_time", self.end_time, strict=True)
        if self.time_samples is not None:
            check_count("time_samples", self.time_samples, 2, 100_000)
        if self.labels is not None:
            names = [self.labels] if isinstance(self.labels, str) else self.labels
            object.__setattr__(self, "labels", tuple(map(str, names)))
        Problem(self, None)  # refuses a bad coefficient here, where it was written


class Problem:
    """An equation bound to a grid, in the time s that runs from the known values to the answer.

    All forms then read ∂u/∂s = sign·F·∇u + D:∇²u − ku + s, for s from 0 to `duration`; if it is
    `conservative`, F and D stand inside the derivatives. Without a grid, `ndim` says where it is.
    """

    def __init__(
        self, equation: TransportEquation, grid: Grid | None, ndim: int | None = None
    ) -> None:
        if not isinstance(equation, TransportEquation):
            raise TypeError(f"Expected a TransportEquation, not {type(equation).__name__}.")
        if not isinstance(grid, Grid | None):
            raise TypeError(f"Expected a Grid, not {type(grid).__name__}.")
        self.forward = equation.terminal is None
        self.sign = -1.0 if self.forward else 1.0
        self.duration = float(equation.end_time)
        self.labels = equation.labels
        self.grid, self.ndim = grid, grid.ndim if grid else ndim
        self.form = next(name for name in FORMS if getattr(equation, name) is not None)
        self.conservative = self.form == "density"
        known, supply = (Density, Release) if self.conservative else (Coefficient, Coefficient)
        at_start = Scope(self.duration, self.time(0.0))
        self.start = known(self.form, getattr(equation, self.form), grid, self.ndim, at_start)
        scope = Scope(self.duration, fields=cache(partial(_count_fields, self.start)))
        where = grid, self.ndim, scope
        self.velocity = Velocity("velocity", equation.velocity, *where)
        self.sigma = Sigma("sigma", equation.sigma, *where)
        self.covariance = Covariance(self.sigma)
        self.source = (
            None if _absent(equation.source) else supply("source", equation.source, *where)
        )
        self.decay = None if _absent(equation.decay) else Single("decay", equation.decay, *where)
        # By (axis, side).
        self.held = {
            (axis, side): HeldValue(kind, axis, side, grid, scope)
            for axis, pair in enumerate(sides(grid) if grid else ())
            for side, kind in enumerate(pair)
            if grid and not isinstance(kind, str)
        }
        rates = [self.velocity, self.sigma, self.source, self.decay, *self.held.values()]
        self.coefficients = [each for each in (*rates, self.start) if each is not None]
        self._changing = [each for each in rates if each is not None and each.depends_on_time]
        if len(origins := set().union(*(each.origins for each in self.coefficients))) > 1:
            raise ValueError(
                f"The fields begin on different dates ({', '.join(sorted(map(str, origins)))}), "
                "and t = 0 can be only one. Cut them to begin together, with .sel or .interp."
            )
        self.steady = not self._changing
        self.time_samples = None if self.steady else equation.time_samples

    @property
    def changing(self) -> list[Coefficient]:
        turning = self.sigma.is_matrix and self.sigma.depends_on_time
        return self._changing + [self.covariance] * turning

    @property
    def extras(self) -> list[str]:
        """What it has beyond values carried between simple edges. Known once σ was evaluated."""
        found = {
            "density=": self.conservative,
            "source=": self.source is not None,
            "decay=": self.decay is not None,
            "a matrix G": self.sigma.is_matrix,
            "these boundaries or obstacles": self.grid is not None and not is_plain(self.grid),
        }
        return [name for name, present in found.items() if present]

    def time(self, s: Any) -> Any:
        """The equation's t at s. It is its own inverse."""
        return s if self.forward else self.duration - s

    def between_samples(self, s: float) -> tuple[int, list[float]]:
        """The first of the time samples that the cubic at s goes through, and their weights."""
        count = self.time_samples or 2
        nodes, position = min(4, count), s / self.duration * (count - 1)
        first = min(max(math.ceil(position - 1e-9) - 2, 0), count - nodes)
        return first, lagrange_weights(position - first, nodes)

    def check_fields(self, fields: int, snapshots: int, grid: Grid) -> None:
        """Called once the known values are counted, which may take evaluating them."""
        remedy = f"Give one name for each of the {fields} field(s)."
        require(self.labels is None or len(self.labels) == fields, "labels", self.labels, remedy)
        if (values := fields * snapshots * math.prod(grid.shape)) > 2 * MAX_VALUES:
            raise ValueError(
                f"The snapshots would hold {values:,} values, past the limit of "
                f"{2 * MAX_VALUES:,}. Ask for fewer times, or use fewer cells."
            )

    def find_tensors(self, x: np.ndarray, y: np.ndarray, template: Array = None) -> list[Array]:
        """Tries each function at (x, y) to learn whether it needs tensors like `template`.

        Returns the tensors found among the coefficients' values.
        """
        t, found = self.time(0.0), []
        if "torch" in sys.modules:
            found = [
                tensor
                for each in self.coefficients
                for tensor in each.find_tensors(x, y, t, template)
            ]
        if not all(part.count for part in self.sigma.parts):
            self.sigma.sample(x, y, t)  # only a call tells whether a function gives a matrix
        return found


def _count_fields(known: Coefficient) -> int:
    """Only a call tells how many a function gives."""
    if not all(part.count for part in known.parts):
        axes = (plane(known.grid).x, plane(known.grid).y) if known.grid else ([0.0], [0.0])
        x, y, t = *np.meshgrid(*axes, indexing="ij"), known.scope.instant or 0.0
        if "torch" in sys.modules:
            known.find_tensors(x, y, t, None)
        known.sample(x, y, t)
    return sum(part.count for part in known.parts)


def _absent(given: Any) -> bool:
    return given is None or (is_number(given) and given == 0)
