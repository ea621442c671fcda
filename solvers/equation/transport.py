"""The equation as the user states it, and as the solvers integrate it."""

import math
import sys
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ..arguments import check_count, check_number, require
from ..arrays import Array
from ..grid import Grid
from ..grid.interpolation import lagrange_weights
from ..limits import MAX_VALUES
from .coefficient import Coefficient, Sigma, Velocity


@dataclass(frozen=True, eq=False)
class TransportEquation:
    """∂u/∂t + F·∇u + ½ Σᵢ σᵢ² ∂²u/∂xᵢ² = 0 with u(·, end_time) = terminal; the answer is u(·, 0).

    With `initial` in place of `terminal` it runs forward: ∂u/∂t + F·∇u = ½ Σᵢ σᵢ² ∂²u/∂xᵢ², and
    the answer is u(·, end_time).

    A coefficient is a number, an array on the grid, a formula, or a function of `(x, y)`. A
    function that also names a parameter `t` depends on time.

    Args:
        velocity: F, a pair.
        sigma: the noise's standard deviation, or a pair with one for each axis.
        terminal: the values at the end. A list or a stack gives several fields.
        initial: the same at the start.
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
    end_time: float = 1.0
    time_samples: int | None = None
    labels: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if (self.terminal is None) == (self.initial is None):
            raise ValueError(
                "Give exactly one of terminal= (to solve back to t = 0) and initial= (to run "
                "forward)."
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

    Both directions then read ∂u/∂s = sign·F·∇u + ½ Σᵢ σᵢ² ∂²u/∂xᵢ², for s from 0 to `duration`.
    """

    def __init__(self, equation: TransportEquation, grid: Grid | None) -> None:
        if not isinstance(equation, TransportEquation):
            raise TypeError(f"Expected a TransportEquation, not {type(equation).__name__}.")
        if not isinstance(grid, Grid | None):
            raise TypeError(f"Expected a Grid, not {type(grid).__name__}.")
        self.forward = equation.terminal is None
        self.sign = -1.0 if self.forward else 1.0
        self.duration = float(equation.end_time)
        self.labels = equation.labels
        self.velocity = Velocity("velocity", equation.velocity, grid)
        self.sigma = Sigma("sigma", equation.sigma, grid)
        name = "initial" if self.forward else "terminal"
        self.start = Coefficient(name, getattr(equation, name), grid)
        self.coefficients = (self.velocity, self.sigma, self.start)
        self.changing = [each for each in (self.velocity, self.sigma) if each.depends_on_time]
        self.steady = not self.changing
        self.time_samples = None if self.steady else equation.time_samples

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
        if "torch" not in sys.modules:
            return []
        t, parts = self.time(0.0), [part for each in self.coefficients for part in each.parts]
        return [tensor for part in parts for tensor in part.find_tensors(x, y, t, template)]
