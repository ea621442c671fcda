"""The equation's coefficients on a mesh, checked, in the units that stencils use."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, is_tensor, largest, like, namespace, to_numpy
from ..grid.interpolation import lagrange_weights
from ..grid.mesh import Mesh
from ..limits import MAX_VALUES
from .coefficient import Coefficient
from .transport import Problem


@dataclass(frozen=True)
class Rates:
    """∂u/∂s = Σᵢ driftᵢ ∂ᵢu + diffusivityᵢ ∂ᵢ²u at one time, with lengths in cells."""

    drift: Array  # (2, nx, ny)
    diffusivity: Array
    speed: float  # the largest |drift|, summed over the axes
    stiffness: float  # the same for the diffusivity


class Sampler:
    """Evaluates a problem on a mesh, as arrays like `model`."""

    def __init__(self, problem: Problem, mesh: Mesh, model: Array) -> None:
        self.problem, self.mesh, self.model = problem, mesh, model
        self.notes: dict[str, str] = {}
        self._points = np.meshgrid(mesh.x.centres, mesh.y.centres, indexing="ij", copy=False)
        per_cell = np.broadcast_arrays(1 / mesh.x.widths[:, None], 1 / mesh.y.widths)
        self._drift_scale = like(problem.sign * np.array(per_cell), model)
        self._noise_scale = like([[[0.5**0.5 / axis.spacing]] for axis in mesh.axes], model)
        self._samples: dict[Coefficient, tuple[Array, list[int]]] = {}
        self._steady: dict[Coefficient, tuple[Array, float]] = {}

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
        drift, speed = self._rate(self.problem.velocity, self._to_drift, s)
        diffusivity, stiffness = self._rate(self.problem.sigma, self._to_diffusivity, s)
        return Rates(drift, diffusivity, speed, stiffness)

    def in_user_units(self, rates: Rates) -> tuple[np.ndarray, np.ndarray]:
        """The velocity and σ in the window."""
        spacing = np.array([axis.spacing for axis in self.mesh.axes])[:, None, None]
        drift, diffusivity = (to_numpy(self.mesh.crop(a)) for a in (rates.drift, rates.diffusivity))
        return drift * (self.problem.sign * spacing), np.sqrt(2 * diffusivity) * spacing

    def _rate(
        self, coefficient: Coefficient, convert: Callable[[Array], tuple[Array, float]], s: float
    ) -> tuple[Array, float]:
        if coefficient in self._steady:
            return self._steady[coefficient]
        if coefficient.depends_on_time and self.problem.time_samples:
            values = self._between_samples(coefficient, s, self.problem.time_samples)
        else:
            values = self._evaluate(coefficient, self.problem.time(s), *self._points)
        with np.errstate(over="ignore"):  # an infinite rate is refused for its step count
            rate = convert(values)
        if not coefficient.depends_on_time:
            self._steady[coefficient] = rate
        return rate

    def _to_drift(self, values: Array) -> tuple[Array, float]:
        values *= self._drift_scale
        # A path that drifts into a reflecting wall stays there. Left in, that drift would feed the
        # last cell on its own mirror image, which is unstable.
        for axis, lines in zip(self.mesh.axes, (values[0], values[1].T), strict=True):
            if axis.boundary == "reflecting":
                lines[0] *= lines[0] > 0
                lines[-1] *= lines[-1] < 0
        return values, largest(abs(values[0]) + abs(values[1]))

    def _to_diffusivity(self, values: Array) -> tuple[Array, float]:
        values *= self._noise_scale
        values = values * values
        return values, largest(values[0] + values[1])

    def _between_samples(self, coefficient: Coefficient, s: float, count: int) -> Array:
        """The cubic through the four nearest samples, which are all that is kept."""
        nodes = min(4, count)
        position = s / self.problem.duration * (count - 1)
        first = min(max(math.ceil(position - 1e-9) - 2, 0), count - nodes)
        if coefficient not in self._samples:
            empty = like(np.zeros((nodes, 2, *self.mesh.shape)), self.model)
            self._samples[coefficient] = list(empty) if is_tensor(empty) else empty, [-1] * nodes
        ring, stored = self._samples[coefficient]
        for index in range(first, first + nodes):
            if stored[index % nodes] != index:
                t = self.problem.time(self.problem.duration * index / (count - 1))
                ring[index % nodes] = self._evaluate(coefficient, t, *self._points)
                stored[index % nodes] = index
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
        top, bottom = largest(values), -largest(-values) if is_tensor(values) else values.min()
        negative = coefficient.nonnegative and bottom < 0
        if math.isfinite(top) and math.isfinite(bottom) and not negative:
            return values
        return self._repaired(coefficient, values, t, x, y)

    def _repaired(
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
