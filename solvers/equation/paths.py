"""Paths of dh = F dt + σ dW, and the trial cloud of them that sizes an open grid's margin."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from ..arrays import Array, to_numpy
from ..grid.cells import Grid, blocked_at, plane
from ..grid.edges import Boundary, sides_of
from ..grid.margin import Excursions
from .coefficient import Coefficient
from .measured import outrun
from .timeline import smooth_pieces
from .transport import Problem

MAX_SPEEDUP = 16  # paths are followed until they move this much faster than any in the window
_FARTHEST = 1e6  # windows
_NOISE_GAIN = 1.3  # a thousand paths see only three deviations; more noise stands in for the tail
_TAIL = 1.75  # deviations of slack, for paths rarer than any that was tried
_PLACES = 384  # at which the margin is watched for pulses

Drift = Callable[[np.ndarray, float], np.ndarray]


def rk4_displacement(
    drift: Drift, place: np.ndarray, k1: np.ndarray, start: float, end: float, dt: Array
) -> np.ndarray:
    """How far a step of RK4 moves `place`, where the drift at `start` is `k1`."""
    k2 = drift(place + dt / 2 * k1, (start + end) / 2)
    k3 = drift(place + dt / 2 * k2, (start + end) / 2)
    k4 = drift(place + dt * k3, end)
    return dt / 6 * (k1 + 2 * (k2 + k3) + k4)


def confined(place: np.ndarray, ranges: np.ndarray, kinds: Sequence[Boundary]) -> list[Array]:
    """(2, n) positions, wrapped round a periodic axis and stopped at a wall."""
    rows = []
    for row, (low, high), kind in zip(place, ranges, kinds, strict=True):
        if kind == "periodic":
            rows.append(row - (high - low) * ((row - low) // (high - low)))
        else:
            below, above = (side == "open" for side in sides_of(kind))
            bounds = -np.inf if below else low, np.inf if above else high
            rows.append(row if kind == "open" else row.clip(*bounds))
    return rows


@cache
def _cloud() -> np.ndarray:
    """Starting points in the unit square: its corners, its edges and, more thinly, its inside."""
    along, low, high = np.linspace(0, 1, 256), np.zeros(256), np.ones(256)
    inside = np.stack(np.meshgrid(*[(np.arange(16) + 0.5) / 16] * 2)).reshape(2, -1)
    return np.hstack([[along, low], [along, high], [low, along], [high, along], inside])


def survey(
    problem: Problem, grid: Grid, stops: np.ndarray, nodes: int = 3
) -> tuple[np.ndarray, Excursions]:
    """The `smooth_pieces` of time wherever paths from an open window go, and where they go.

    Each depends on the other, since a pulse in the margin may send paths farther.
    """
    edges = np.linspace(0, problem.duration, problem.time_samples or 2)
    paths = trial_paths(problem, grid, edges, stops)
    for _ in range(0 if problem.steady or problem.time_samples else 4):
        earlier, reach = edges, paths.beyond.max(axis=2).clip(0)
        edges = smooth_pieces(problem, grid, paths.places, nodes)
        if len(edges) == len(earlier):
            break
        paths = trial_paths(problem, grid, edges, stops)
        if (paths.beyond.max(axis=2) < 1.3 * reach + 2).all():
            break
    return edges, paths


def trial_paths(problem: Problem, grid: Grid, edges: np.ndarray, stops: np.ndarray) -> Excursions:
    """Follows paths from each of the `stops` down to s = 0, in steps that cross none of `edges`.

    Positions are in windows, from the lower left corner.
    """
    rng = np.random.default_rng(0)
    corner, size, unit = np.array(grid.ranges)[:, :1], np.diff(grid.ranges), np.array([[0, 1]] * 2)
    place, starts = _cloud(), np.full(_cloud().shape[1], problem.duration)
    if len(earlier := stops[(stops > 0) & (stops < problem.duration)]):
        place = np.hstack([place, place])
        starts = np.concatenate([starts, np.resize(earlier, len(starts))])

    def sample(coefficient: Coefficient, points: np.ndarray, s: float) -> np.ndarray:
        if problem.time_samples:
            s = edges[np.abs(edges - s).argmin()]
        x, y = corner + size * confined(points, unit, grid.boundary)
        values = coefficient.sample(x, y, problem.time(s)) / size
        usable = np.isfinite(values)  # the rest is reported when the mesh is evaluated
        if grid.obstacles is not None:  # a flow round an obstacle is often singular inside it
            usable &= ~blocked_at(grid, x, y)
        return np.where(usable, values, 0.0)

    def drift(points: np.ndarray, s: float) -> np.ndarray:
        return problem.sign * sample(problem.velocity, points, s)

    low, high, spread = place.copy(), place.copy(), _Spread(len(starts))
    calm = np.arange(len(starts)) % 5 == 0  # these show how far the flow alone goes
    gain = _NOISE_GAIN * ~calm
    reach = np.array([-place, place])
    lost, places = np.zeros(len(starts), bool), []
    s, usual, strain = problem.duration, 1 / problem.duration, 0.0
    while s > 0 and not lost.all():
        k1 = drift(place, s)
        speed, distance = np.abs(k1).max(axis=0), np.abs(place - 0.5).max(axis=0)
        usual = speed[distance <= 0.5].max(initial=usual)
        if not problem.steady:
            usual = max(usual, np.abs(drift(_cloud()[:, ::16], s)).max())
        lost |= (speed > MAX_SPEEDUP * usual) | (distance > _FARTHEST)
        # A path may cross a tenth of the window in a step, or more when it is far away.
        rate = max((speed / (0.5 + distance))[~lost].max(initial=0.0), strain / 10)
        fewest = 8 if problem.steady or problem.time_samples else 24
        longest = problem.duration / np.clip(10 * rate * problem.duration, fewest, 1000)
        end = max(s - longest, edges[edges < s][-1])
        end = end if end > 1e-12 * problem.duration else 0.0
        dt, middle = np.where(lost, 0.0, (starts - end).clip(0, s - end)), (s + end) / 2
        halfway = place + dt / 2 * k1
        k2 = drift(halfway, middle)
        noise = np.abs(sample(problem.sigma, halfway, middle)).clip(0, 1e50) * np.sqrt(dt)
        usual = max(
            usual,
            (noise / np.sqrt(dt * problem.duration + 1e-300))[:, distance <= 0.5].max(initial=0),
        )
        if noise.any() or spread.variance.any():
            strain = spread.grow(noise, partial(drift, s=middle), halfway, k2, dt)
        move = dt * k2 + gain * noise * rng.standard_normal(place.shape)
        place = (place + move).clip(-2 * _FARTHEST, 2 * _FARTHEST)
        place = np.array(confined(place, unit, grid.boundary))
        low, high, s = np.minimum(low, place), np.maximum(high, place), end
        reach = np.maximum(reach, [-place, place] + _TAIL * spread.deviation())
        places.append(place[:, np.abs(place - 0.5).max(axis=0) > 0.5])
    cells = np.array(grid.shape)[:, None]
    outside = np.hstack(places)
    return Excursions(
        beyond=np.stack([-low * cells, (high - 1) * cells], axis=1),
        reach=np.stack([reach[0] * cells, (reach[1] - 1) * cells], axis=1),
        blur=spread.deviation()[0] * cells[0] if problem.ndim == 1 else spread.blur(cells),
        calm=calm,
        lost=lost,
        places=corner + size * outside[:, rng.permutation(outside.shape[1])[:_PLACES]],
    )


class _Spread:
    """The covariance of each path with its near neighbours, as noise and the flow shape it."""

    def __init__(self, count: int) -> None:
        self.variance = np.zeros((2, count))  # of the noise alone
        self._xx, self._xy, self._yy = np.zeros((3, count))

    def grow(
        self, noise: np.ndarray, drift: Callable[[np.ndarray], np.ndarray], place: np.ndarray,
        here: np.ndarray, dt: np.ndarray,
    ) -> float:  # fmt: skip
        """Takes one step. Returns the rate at which the flow pulls most paths together."""
        self.variance += noise**2
        xx, xy, yy = self._xx + noise[0] ** 2 / 2, self._xy, self._yy + noise[1] ** 2 / 2
        offset = np.sqrt(self.variance.max(axis=0)).clip(1e-3, 0.05)
        nearby = drift(np.hstack([place + offset * [[1], [0]], place + offset * [[0], [1]]]))
        (a, b), (c, d) = (nearby.reshape(2, 2, -1) - here[:, None]) / offset
        pull = -float(np.quantile(np.minimum(a, d), 0.1, method="lower"))
        # Growth is left out: a flow that stretches paths apart soon folds them back.
        a, d = np.exp(np.minimum(a, 0) * dt), np.exp(np.minimum(d, 0) * dt)
        b, c = (b * dt).clip(-0.5, 0.5), (c * dt).clip(-0.5, 0.5)
        scale = 1 / (1 + np.abs(b * c))
        self._xx = scale * (a * a * xx + 2 * a * b * xy + b * b * yy) + noise[0] ** 2 / 2
        self._xy = scale * (a * c * xx + (a * d + b * c) * xy + b * d * yy)
        self._yy = scale * (c * c * xx + 2 * c * d * xy + d * d * yy) + noise[1] ** 2 / 2
        return pull

    def deviation(self) -> np.ndarray:
        """(axis, path): less than the noise gathered, where the flow pulls paths together."""
        variance = np.minimum([self._xx, self._yy], self.variance.max(axis=0))
        return np.sqrt(variance.clip(0, _FARTHEST**2))

    def blur(self, cells: np.ndarray) -> np.ndarray:
        """(path,): the deviation in cells along the least blurred direction."""
        (across,), (along,) = cells
        xx, xy, yy = self._xx * across**2, self._xy * across * along, self._yy * along**2
        least = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
        gathered = self.variance * cells**2
        variance = np.nan_to_num(least).clip(gathered.min(axis=0), gathered.max(axis=0))
        return np.sqrt(variance.clip(0, (_FARTHEST * cells.min()) ** 2))


def array_notes(problem: Problem, crossed: Array, reached: Array = None) -> list[str]:
    """An array says nothing past the window. That matters unless it is level along the edge.

    `crossed[axis, side]` says whether paths leave through that open edge. A measured field ends
    where its coordinates do, which is held against the box that paths `reached`.
    """

    def varies(values: np.ndarray) -> bool:
        rims = [values[:, :2], values[:, -2:], values[:, :, :2], values[:, :, -2:]]
        tolerance = 2e-3 * np.ptp(values, axis=(1, 2))
        uneven = [(np.ptp(rim, axis=(1, 2)) > tolerance).any() for rim in rims]
        return bool((crossed.ravel() & uneven).any())

    return _beyond_measurements(problem, crossed, reached) + [
        f"{coefficient.name} is an array, and paths leave through an open edge along which it "
        "varies. Its edge values stand in for what lies beyond, so the answer near there is a "
        "guess. Give a formula or a function, or another boundary."
        for coefficient in problem.coefficients
        if coefficient.carried and any(varies(to_numpy(values)) for values in coefficient.arrays)
    ]


def _beyond_measurements(problem: Problem, crossed: Array, reached: Array) -> list[str]:
    box = np.full((2, 2), np.inf) * [-1, 1] if reached is None else np.array(reached)
    if problem.grid is not None:
        window = np.array(plane(problem.grid).ranges)
        # Where the paths were not followed, half a window stands for their reach.
        box = np.where(np.isfinite(box), box, window + np.diff(window) * [-0.5, 0.5])
        box = np.where(crossed, box, window.mean(1, keepdims=True))
    return [
        f"Paths go beyond the coordinates of {each.name}, across an edge along which it varies. "
        "Its edge values stand in there, so the answer is in part a guess. Give a wider field, or "
        "a grid with another boundary."
        for each in problem.coefficients
        if each.carried and outrun(each.measured, box)
    ]
