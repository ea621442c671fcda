"""The equation's coefficients on a mesh, checked, in the units that stencils use."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array, is_tensor, largest, like, namespace, to_numpy
from ..grid.cells import blocked_at
from ..grid.mesh import Mesh
from ..grid.resampling import Resampling, lattice
from ..limits import MAX_VALUES
from .coefficient import Coefficient
from .transport import Problem


@dataclass(frozen=True)
class Rates:
    """∂u/∂s = Σᵢ driftᵢ ∂ᵢu + diffusivityᵢ ∂ᵢ²u at one time, with lengths in cells."""

    drift: Array  # (2, nx, ny)
    diffusivity: Array
    speed: float = math.nan  # the largest |drift|, summed over the axes
    stiffness: float = math.nan  # the same for the diffusivity


class Sampler:
    """Evaluates a problem on a mesh, as arrays like `template`."""

    def __init__(self, problem: Problem, mesh: Mesh, template: Array) -> None:
        self.problem, self.mesh, self.template = problem, mesh, template
        self.grid = mesh.grid
        self.notes: dict[str, str] = {}
        self._points = lattice([axis.centres for axis in mesh.axes])
        scale = np.empty((2, *mesh.shape))
        scale[0], scale[1] = problem.sign / mesh.x.widths[:, None], problem.sign / mesh.y.widths
        self._drift_scale = like(scale, template)
        self._noise_scale = like([[[0.5**0.5 / axis.spacing]] for axis in mesh.axes], template)
        self._samples: dict[Coefficient, tuple[Array, list[int]]] = {}
        self._drift: Array = None
        self._diffusivity: Array = None

    @cached_property
    def blocked(self) -> np.ndarray:
        """Whether each cell of the mesh is in an obstacle."""
        return blocked_at(self.grid, *self._points)

    @property
    def start_coordinates(self) -> list[np.ndarray]:
        """Where the known values are sampled: each centre, and more finely in wide cells."""
        return [axis.sampling[0] if axis.stretched else axis.centres for axis in self.mesh.axes]

    def start_samples(self) -> Array:
        start, t = self.problem.start, self.problem.time(0.0)
        return self._evaluate(start, t, *lattice(self.start_coordinates))

    def on_cells(self, samples: Array) -> Array:
        """Values at the `start_coordinates`, as (fields, nx, ny)."""
        return self._averaging(samples) if self.mesh.stretched else samples

    @cached_property
    def _averaging(self) -> Resampling:
        rules = []
        for axis in self.mesh.axes:
            runs = axis.sampling[1]
            most = max(len(weights) for _, weights in runs)
            used = [np.pad(run, ((0, 0), (0, most - len(w))), "edge") for run, w in runs]
            weights = [np.tile(np.pad(w, (0, most - len(w))), (len(run), 1)) for run, w in runs]
            rules.append((np.vstack(used), np.vstack(weights)))
        return Resampling.weighted(rules)

    def drift(self, s: float) -> Array:
        drift = self._at(self.problem.velocity, s)
        with np.errstate(over="ignore"):  # an infinite rate is refused for its step count
            drift *= self._drift_scale
        return drift

    def diffusivity(self, s: float) -> Array:
        values = self._at(self.problem.sigma, s)
        with np.errstate(over="ignore"):
            values *= self._noise_scale
            return values * values

    def rates(self, s: float) -> Rates:
        """A coefficient that does not depend on time is evaluated only once."""
        with np.errstate(over="ignore"):
            if self._drift is None or self.problem.velocity.depends_on_time:
                self._drift = drift = self.drift(s)
                self._stop_at_walls(drift)
                self._speed = largest(abs(drift[0]) + abs(drift[1]))
            if self._diffusivity is None or self.problem.sigma.depends_on_time:
                self._diffusivity = values = self.diffusivity(s)
                self._stiffness = largest(values[0] + values[1])
        return Rates(self._drift, self._diffusivity, self._speed, self._stiffness)

    def in_user_units(self, rates: Rates) -> tuple[np.ndarray, np.ndarray]:
        """The velocity and σ in the window."""
        spacing = np.array([axis.spacing for axis in self.mesh.axes])[:, None, None]
        drift, diffusivity = (to_numpy(self.mesh.crop(a)) for a in (rates.drift, rates.diffusivity))
        return drift * (self.problem.sign * spacing), np.sqrt(2 * diffusivity) * spacing

    def _stop_at_walls(self, drift: Array) -> None:
        """A path that drifts into a reflecting wall stays there.

        Left in, that drift would feed the last cell on its own mirror image, which is unstable.
        """
        for axis, lines in zip(self.mesh.axes, (drift[0], drift[1].T), strict=True):
            if axis.boundary == "reflecting":
                lines[0] *= lines[0] > 0
                lines[-1] *= lines[-1] < 0

    def _at(self, coefficient: Coefficient, s: float) -> Array:
        """With time samples, the cubic through the nearest four, which are all that is kept."""
        if not (coefficient.depends_on_time and (count := self.problem.time_samples)):
            return self._evaluate(coefficient, self.problem.time(s), *self._points)
        first, cubic = self.problem.between_samples(s)
        nodes = len(cubic)
        if coefficient not in self._samples:
            empty = like(np.zeros((nodes, 2, *self.mesh.shape)), self.template)
            self._samples[coefficient] = list(empty) if is_tensor(empty) else empty, [-1] * nodes
        ring, stored = self._samples[coefficient]
        for index in range(first, first + nodes):
            if stored[index % nodes] != index:
                t = self.problem.time(self.problem.duration * index / (count - 1))
                ring[index % nodes] = self._evaluate(coefficient, t, *self._points)
                stored[index % nodes] = index
        weights = np.roll(cubic, first)
        if is_tensor(self.template):
            return sum(float(weight) * values for weight, values in zip(weights, ring, strict=True))
        return np.einsum("k,k...->...", weights, ring)

    def _evaluate(self, coefficient: Coefficient, t: float, x: np.ndarray, y: np.ndarray) -> Array:
        components = coefficient.components(x, y, t)
        if len(components) * math.prod(self.mesh.shape) > MAX_VALUES:
            raise ValueError(
                f"{len(components)} fields on {self.mesh.shape} cells, margin included, are past "
                f"the limit of {MAX_VALUES:,} values. Use fewer cells or fields, or a smaller pad=."
            )
        xp = namespace(self.template)
        values = xp.stack([xp.broadcast_to(like(c, self.template), x.shape) for c in components])
        top, bottom = largest(values), -largest(-values) if is_tensor(values) else values.min()
        negative = coefficient.nonnegative and bottom < 0
        if math.isfinite(top) and math.isfinite(bottom) and not negative:
            return values
        return self._repaired(coefficient, values, t, x, y)

    def _repaired(
        self, coefficient: Coefficient, values: Array, t: float, x: np.ndarray, y: np.ndarray
    ) -> Array:
        """Refuses a bad value in the window. In the margin, the nearest edge value replaces it."""
        if self.grid.obstacles is not None:  # nothing there matters
            unusable = ~np.isfinite(to_numpy(values)) | (to_numpy(values) < 0) & bool(
                coefficient.nonnegative
            )
            values = namespace(values).where(
                like(unusable & blocked_at(self.grid, x, y), values) > 0, 0.0, values
            )
        plain = to_numpy(values)
        i, j = (
            np.arange(len(along)).clip(*np.searchsorted(along, axis.window_centres[[0, -1]]))
            for along, axis in zip((x[:, 0], y[0]), self.mesh.axes, strict=True)
        )
        undefined = ~np.isfinite(plain)
        wrong = undefined | (plain < -1e-12 * abs(plain[~undefined]).max(initial=0))
        wrong = wrong if coefficient.nonnegative else undefined
        window = np.s_[..., i[0] : i[-1] + 1, j[0] : j[-1] + 1]
        coefficient.refuse(plain[window], wrong[window], x[window], y[window], t)
        (left, right), (bottom, top) = self.mesh.visited
        if (undefined & (left <= x) & (x <= right) & (bottom <= y) & (y <= top)).any():
            self.notes[coefficient.name] = (
                f"{coefficient.name} is not finite in places beyond the open window that paths may "
                "reach. Its edge values stand in there, so the answer near the edge is a guess. "
                "Define it on the whole plane, or choose another boundary."
            )
        return namespace(values).where(like(undefined, values) > 0, values[:, i][:, :, j], values)
