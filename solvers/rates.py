"""The equation's coefficients on a mesh, checked, in the units that stencils use."""

import math
from dataclasses import dataclass

import numpy as np

from .arrays import Array, is_tensor, largest, like, namespace, to_numpy
from .checks import MAX_VALUES
from .coefficient import Coefficient
from .equation import Problem
from .interpolation import lagrange_weights
from .mesh import Mesh


@dataclass(frozen=True)
class Rates:
    """∂u/∂s = Σᵢ driftᵢ ∂ᵢu + spreadᵢ ∂ᵢ²u at one time, with lengths in cells."""

    drift: Array  # (2, nx, ny)
    spread: Array
    speed: float  # the largest |drift|, summed over the axes
    stiffness: float  # the same for the spread


class Sampler:
    """Evaluates a problem on a mesh, as arrays like `model`."""

    def __init__(self, problem: Problem, mesh: Mesh, model: Array) -> None:
        self.problem, self.mesh, self.model = problem, mesh, model
        self.notes: dict[str, str] = {}
        self._points = np.meshgrid(mesh.x.centres, mesh.y.centres, indexing="ij", copy=False)
        self._drift_scale = problem.sign * mesh.per_cell(model)
        self._noise_scale = like([[[0.5**0.5 / axis.spacing]] for axis in mesh.axes], model)
        self._steady: dict[str, tuple[Array, float]] = {}
        self._samples: dict[str, tuple[Array, list[int]]] = {}

    def start(self) -> Array:
        """The known values, of shape (fields, nx, ny)."""
        start, t = self.problem.start, self.problem.time(0.0)
        if not self.mesh.stretched:
            return self._evaluate(start, t, *self._points)
        across, along = (axis.sampling[0] for axis in self.mesh.axes)
        x, y = np.meshgrid(across, along, indexing="ij", copy=False)
        values = self.mesh.x.average(self._evaluate(start, t, x, y))
        return self.mesh.y.average(values.swapaxes(1, 2)).swapaxes(1, 2)

    def rates(self, s: float) -> Rates:
        drift, speed = self._scaled(self.problem.velocity, s)
        spread, stiffness = self._scaled(self.problem.sigma, s)
        return Rates(drift, spread, speed, stiffness)

    def in_user_units(self, rates: Rates) -> tuple[np.ndarray, np.ndarray]:
        """The velocity and σ in the window."""
        spacing = np.array([axis.spacing for axis in self.mesh.axes])[:, None, None]
        drift, spread = (to_numpy(self.mesh.crop(a)) for a in (rates.drift, rates.spread))
        return drift * (self.problem.sign * spacing), np.sqrt(2 * spread) * spacing

    def _scaled(self, coefficient: Coefficient, s: float) -> tuple[Array, float]:
        if coefficient.name in self._steady:
            return self._steady[coefficient.name]
        if coefficient.depends_on_time and self.problem.time_samples:
            values = self._between_samples(coefficient, s, self.problem.time_samples)
        else:
            values = self._evaluate(coefficient, self.problem.time(s), *self._points)
        with np.errstate(over="ignore"):  # an infinite rate is refused for its step count
            if coefficient is self.problem.velocity:
                values *= self._drift_scale
                self._stop_at_walls(values)
                peak = largest(abs(values[0]) + abs(values[1]))
            else:
                values *= self._noise_scale
                values = values * values
                peak = largest(values[0] + values[1])
        if not coefficient.depends_on_time:
            self._steady[coefficient.name] = values, peak
        return values, peak

    def _stop_at_walls(self, drift: Array) -> None:
        """A path that drifts into a reflecting wall stays there.

        Left in, that drift would feed the last cell on its own mirror image, which is unstable.
        """
        for axis, lines in zip(self.mesh.axes, (drift[0], drift[1].T), strict=True):
            if axis.boundary == "reflecting":
                lines[0] *= lines[0] > 0
                lines[-1] *= lines[-1] < 0

    def _between_samples(self, coefficient: Coefficient, s: float, count: int) -> Array:
        """The cubic through the four nearest samples, which are all that is kept."""
        nodes = min(4, count)
        position = s / self.problem.duration * (count - 1)
        first = min(max(math.ceil(position - 1e-9) - 2, 0), count - nodes)
        if coefficient.name not in self._samples:
            empty = like(np.zeros((nodes, 2, *self.mesh.shape)), self.model)
            self._samples[coefficient.name] = (
                list(empty) if is_tensor(empty) else empty,
                [-1] * nodes,
            )
        ring, held = self._samples[coefficient.name]
        for index in range(first, first + nodes):
            if held[index % nodes] != index:
                t = self.problem.time(self.problem.duration * index / (count - 1))
                ring[index % nodes] = self._evaluate(coefficient, t, *self._points)
                held[index % nodes] = index
        weights = np.roll(lagrange_weights(position - first, nodes), first)
        if is_tensor(self.model):
            return sum(float(weight) * values for weight, values in zip(weights, ring, strict=True))
        return np.einsum("k,k...->...", weights, ring)

    def _evaluate(self, coefficient: Coefficient, t: float, x: np.ndarray, y: np.ndarray) -> Array:
        components = coefficient.components(x, y, t)
        if len(components) * math.prod(self.mesh.shape) > MAX_VALUES:
            raise ValueError(
                f"{len(components)} fields on {self.mesh.shape} cells, margin included, are past "
                f"the limit of {MAX_VALUES:,} values. Use fewer cells or fields, or a smaller pad=."
            )
        xp = namespace(self.model)
        values = xp.stack([xp.broadcast_to(like(c, self.model), x.shape) for c in components])
        is_sigma = coefficient is self.problem.sigma
        top, bottom = largest(values), -largest(-values) if is_tensor(values) else values.min()
        if math.isfinite(top) and math.isfinite(bottom) and not (is_sigma and bottom < 0):
            return values
        return self._mended(coefficient, values, t, x, y)

    def _mended(
        self, coefficient: Coefficient, values: Array, t: float, x: np.ndarray, y: np.ndarray
    ) -> Array:
        """Refuses a bad value in the window. In the margin, the nearest edge value replaces it."""
        plain = to_numpy(values)
        i, j = (
            np.arange(len(along)).clip(*np.searchsorted(along, axis.window_centres[[0, -1]]))
            for along, axis in zip((x[:, 0], y[0]), self.mesh.axes, strict=True)
        )
        undefined = ~np.isfinite(plain)
        wrong = undefined | (plain < -1e-12 * abs(plain[~undefined]).max(initial=0))
        wrong = wrong if coefficient is self.problem.sigma else undefined
        window = np.s_[..., i[0] : i[-1] + 1, j[0] : j[-1] + 1]
        coefficient.refuse(plain[window], wrong[window], x[window], y[window], t)
        (left, right), (bottom, top) = self.mesh.reached
        if (undefined & (left <= x) & (x <= right) & (bottom <= y) & (y <= top)).any():
            self.notes[coefficient.name] = (
                f"{coefficient.name} is not finite in places beyond the open window that paths may "
                "reach. Its edge values stand in there, so the answer near the edge is a guess. "
                "Define it on the whole plane, or choose another boundary."
            )
        return namespace(values).where(like(undefined, values) > 0, values[:, i][:, :, j], values)
