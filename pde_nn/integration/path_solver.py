"""Solves a transport equation along random paths, by the Feynman–Kac formula."""

import math
import warnings
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from pde_nn.solvers import (
    Grid,
    Problem,
    TransportEquation,
    array_notes,
    check_count,
    checked_points,
    confined,
    rk4_displacement,
    smooth_pieces,
    to_numpy,
)

MAX_WORK = 10**11  # points × paths × steps
MAX_CHOSEN_STEPS = 4096
_CHUNK = 2**14  # paths in memory at once
_TRIAL_PATHS = 256  # paths that find out how many steps are needed


@dataclass(frozen=True, eq=False)
class PathEstimate:
    """`value` and its `standard_error`, each (n,) or (n, fields), from paths of `steps` steps."""

    value: np.ndarray
    standard_error: np.ndarray
    paths: int
    steps: int


def feynman_kac(
    equation: TransportEquation,
    points: Any,
    paths: int = 10_000,
    steps: int | None = None,
    seed: int | None = None,
    grid: Grid | None = None,
) -> PathEstimate:
    """Estimate the answer at (n, 2) `points` as E[o(h₁)], where dh = F dt + σ dW and h₀ = point.

    Args:
        paths: how many start from each point.
        steps: time steps along a path. The bias falls as 1/steps², or 1/steps at walls. By
            default they are chosen to keep it well under the standard error.
        seed: fixes the noise. By default it comes from torch's global generator.
        grid: gives the edges, and the cells of array coefficients. Without it, the whole plane.
    """
    problem = Problem(equation, grid)
    points = to_numpy(points)
    starts = checked_points(points, grid, endless=("periodic", "open")).T
    paths = check_count("paths", paths, least=2)
    if not starts.size:
        raise ValueError("points is empty. Give at least one (x, y).")
    generator = None
    if seed is not None:
        generator = torch.Generator().manual_seed(check_count("seed", seed, 0, 2**63 - 1))
    trials = starts[:, np.linspace(0, starts.shape[1] - 1, _TRIAL_PATHS).round().astype(int)]
    problem.find_tensors(*trials)
    # Only the points are absorbed to this, as a grid's window is: σ = x/2 may change sign far away.
    (x, y), t = starts, problem.time(problem.duration)
    sigma = problem.sigma.sample(x, y, t)
    problem.sigma.refuse(sigma, sigma < -1e-12, x, y, t)
    sampler = _PathSampler(problem, grid, generator)
    if steps is None:
        times = sampler.choose_times(trials, paths)
    else:
        times = np.linspace(problem.duration, 0, check_count("steps", steps, most=10**6) + 1)
    walks = paths if sampler.noisy else 2
    if (work := starts.shape[1] * walks * (len(times) - 1)) > MAX_WORK:
        raise ValueError(
            f"points × paths × steps is {work:.2g}, past the limit of {MAX_WORK:.0g}. Use fewer, "
            "or solve on a grid."
        )
    value, variance = _moments(sampler, starts, walks, times)
    for note in array_notes(problem, sampler.crossed):
        warnings.warn(note, stacklevel=2)
    shape = (*points.shape[:-1], *([len(value)] if problem.start.has_field_axis else []))
    error = np.sqrt(variance / paths)
    return PathEstimate(value.T.reshape(shape), error.T.reshape(shape), paths, len(times) - 1)


def _moments(
    sampler: "_PathSampler", starts: np.ndarray, paths: int, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the paths' values, each (fields, points)."""
    means, variances = [], []
    together = max(1, _CHUNK // paths)
    for first in range(0, starts.shape[1], together):
        group = starts[:, first : first + together]
        shift, total, squares = None, 0.0, 0.0
        for done in range(0, paths, _CHUNK):
            count = min(_CHUNK, paths - done)
            values = sampler.walk(group.repeat(count, axis=1), times)
            values = values.reshape(len(values), -1, count)
            shift = values[..., :1] if shift is None else shift  # keeps the squares from cancelling
            total = total + (values - shift).sum(axis=-1)
            squares = squares + ((values - shift) ** 2).sum(axis=-1)
        assert shift is not None
        means.append(shift[..., 0] + total / paths)
        variances.append(np.maximum(squares - total**2 / paths, 0) / (paths - 1))
    return np.hstack(means), np.hstack(variances)


class _PathSampler:
    """Moves (2, n) positions from s = duration down to 0, by a splitting of weak order 2."""

    def __init__(self, problem: Problem, grid: Grid | None, generator: Any) -> None:
        self.problem, self.generator = problem, generator
        self.kinds = grid.boundary if grid else ("open", "open")
        self.ranges = np.array(grid.ranges if grid else [(-np.inf, np.inf)] * 2)
        self.walls = [axis for axis in range(2) if self.kinds[axis] not in ("open", "periodic")]
        self.grid = grid
        self.crossed = np.zeros((2, 2), bool)
        sigma = problem.sigma
        self.noisy = not sigma.is_constant or self._sample(sigma, np.zeros((2, 1)), 0.0).any()
        self._visits: list[tuple[np.ndarray, float]] | None = None

    def choose_times(self, trials: np.ndarray, paths: int) -> np.ndarray:
        """Steps short against the rate at which the coefficients change along some trial paths."""
        duration = self.problem.duration
        # Bias falls as steps⁻², and the standard error as paths^(−1/2).
        strictness = max(1.0, paths / 10_000) ** 0.25 * (1 if self.noisy else 2)
        fewest = math.ceil((128 * strictness if self.walls else 32) * strictness)
        edges = smooth_pieces(self.problem, self.grid or trials)[::-1]
        steps = min(fewest, MAX_CHOSEN_STEPS)
        while True:
            counts = np.ceil(-np.diff(edges) / duration * steps - 1e-9).clip(1).astype(int)
            pieces = map(np.linspace, edges[:-1], edges[1:], counts + 1)
            times = np.concatenate([edges[:1], *(piece[1:] for piece in pieces)])
            self._visits = []
            self.walk(trials, times)
            visits, self._visits = self._visits, None
            rates = [self._rate(place, s, duration / steps) for place, s in visits]
            needed = 6 * strictness * duration * float(np.sqrt(np.mean(np.square(rates))))
            if needed <= steps:
                return times
            if steps == MAX_CHOSEN_STEPS:
                warnings.warn(
                    f"The coefficients change too fast for {steps} steps, so the bias may exceed "
                    f"the standard error. Pass steps={needed:.0f} or more.",
                    stacklevel=3,
                )
                return times
            steps = math.ceil(min(1.2 * needed, MAX_CHOSEN_STEPS))

    def walk(self, place: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The value that each path ends on, as (fields, n)."""
        absorbed = np.full(place.shape[1], np.nan)
        drifted = times[0]
        for step, (start, end) in enumerate(pairwise(times)):
            before, middle = place, (start + end) / 2
            place, drifted = self._drift(place, drifted, middle), middle
            if self._visits is not None and step % max(1, len(times) // 16) == 0:
                self._visits.append((place, middle))
            place, deviation = self._diffuse(place, middle, start - end)
            # Two half drifts merge into one, unless the place between them is needed.
            uneven = end == 0 or not math.isclose(start - end, end - times[step + 2], rel_tol=1e-6)
            if self.walls or uneven or not (self.problem.steady or self.problem.time_samples):
                place, drifted = self._drift(place, middle, end), end
            if self.walls:
                self._meet_walls(before, place, deviation, absorbed)
            if not np.abs(place).max() < 1e150:
                raise FloatingPointError(
                    f"Paths ran off to infinity by t={self.problem.time(end):g}. Bound the "
                    "velocity and sigma, or shorten end_time."
                )
            for axis, (low, high) in enumerate(self.ranges):
                if self.grid and self.kinds[axis] == "open":
                    self.crossed[axis] |= place[axis].min() < low, place[axis].max() > high
        return np.where(np.isnan(absorbed), self._sample(self.problem.start, place, 0.0), absorbed)

    def _sample(self, coefficient: Any, place: np.ndarray, s: float) -> np.ndarray:
        x, y = confined(place, self.ranges, self.kinds)
        return coefficient.finite_sample(x, y, self.problem.time(s))

    def _drift(self, place: np.ndarray, start: float, end: float) -> np.ndarray:
        drift = partial(self._sample, self.problem.velocity)
        k1, dt = drift(place, start), self.problem.sign * (start - end)
        if self.problem.velocity.is_constant:
            return place + dt * k1
        return place + rk4_displacement(drift, place, k1, start, end, dt)

    def _diffuse(self, place: np.ndarray, s: float, dt: float) -> tuple[np.ndarray, np.ndarray]:
        """The noise of one step, and its deviation. Platen's explicit scheme of weak order 2."""
        if not self.noisy:
            return place, np.zeros_like(place)
        sigma, root = self.problem.sigma, math.sqrt(dt)
        deviation = root * self._sample(sigma, place, s)
        noise = torch.randn(place.shape, generator=self.generator, dtype=torch.float32).numpy()
        move = deviation * noise
        if not sigma.is_constant:
            area = np.sign(self._uniform(place.shape[1]) - 0.5)  # stands in for the Lévy area
            for axis, unit in enumerate(np.eye(2)[:, :, None]):
                ahead = root * self._sample(sigma, place + unit * deviation, s)
                behind = root * self._sample(sigma, place - unit * deviation, s)
                product = noise * noise[axis] - unit + (1 - unit) * (area if axis else -area)
                move += ((ahead + behind - 2 * deviation) * noise + (ahead - behind) * product) / 4
        return place + move, deviation

    def _meet_walls(
        self, before: np.ndarray, place: np.ndarray, deviation: np.ndarray, absorbed: np.ndarray
    ) -> None:
        """Reflects or stops paths, in place, by how far a Brownian bridge strays in the step.

        `absorbed` holds the Dirichlet value that each path has stopped on, or NaN.
        """
        soonest = np.where(np.isnan(absorbed), np.inf, -1.0)
        for axis in self.walls:
            start, end, kind = before[axis], place[axis].copy(), self.kinds[axis]
            for wall, inward in zip(self.ranges[axis], (1, -1), strict=True):
                gap, last_gap = inward * (start - wall), inward * (end - wall)
                variance = deviation[axis] ** 2
                near = np.flatnonzero(gap * last_gap <= 12 * variance)  # others: odds under 1e-10
                gap, last_gap = gap[near], last_gap[near]
                scatter = -2 * variance[near] * np.log1p(-self._uniform(len(near)))
                depth = (np.sqrt((gap - last_gap) ** 2 + scatter) - gap - last_gap) / 2
                place[axis, near] += inward * depth.clip(0)
                if kind != "reflecting":
                    # Of two Dirichlet walls in one step, the one likely to be met first counts.
                    when = np.where(depth > 0, gap / (gap + np.abs(last_gap) + 1e-300), np.inf)
                    absorbed[near[when < soonest[near]]] = kind
                    soonest[near] = np.minimum(soonest[near], when)
            place[axis] = place[axis].clip(*self.ranges[axis])

    def _rate(self, place: np.ndarray, s: float, dt: float) -> np.ndarray:
        """How fast nearby paths part, per unit time. It does not depend on the axes' units."""
        coefficients = self.problem.velocity, self.problem.sigma
        velocity, sigma = (self._sample(c, place, s) for c in coefficients)
        offset = (
            np.abs(velocity) * dt + np.abs(sigma) * math.sqrt(dt) + 1e-5 * np.abs(place) + 1e-30
        )
        rates = []
        for coefficient, here in zip(coefficients, (velocity, sigma), strict=True):
            (a, c), (b, d) = (
                (self._sample(coefficient, place + unit * offset, s) - here) / offset[axis]
                for axis, unit in enumerate(np.eye(2)[:, :, None])
            )
            rates.append(np.maximum(np.abs(a), np.abs(d)) + np.sqrt(np.abs(b * c)))
        crossing = sum(4 * (sigma[axis] / np.ptp(self.ranges[axis])) ** 2 for axis in self.walls)
        return rates[0] + rates[1] ** 2 + crossing

    def _uniform(self, count: int) -> np.ndarray:
        return torch.rand(count, generator=self.generator, dtype=torch.float64).numpy()
