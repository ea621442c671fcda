"""Trial paths, which find how short the steps must be and whether the coefficients jump."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from pde_nn.integration.path_solver.medium import Medium
from pde_nn.integration.path_solver.pulses import cut_at_pulses
from pde_nn.integration.path_solver.walker import Noise, Walker, walk
from pde_nn.solvers import to_numpy

MAX_CHOSEN_STEPS = 4096
STRIDE = 4  # steps to each long step, which the bias is measured against
_ROUNDS = 6  # a pulse may carry paths to where they meet another
_FRONT_CUTS = 128  # so many in a round follow a moving front, which would ask for more forever
_PROBES = 256
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Survey:
    long_times: np.ndarray  # falling; STRIDE steps fit between each two
    has_pulses: bool
    velocity_jumps: bool
    sigma_jumps: bool
    rate_jumps: bool  # the source or the decay
    needed: float  # steps, for the coefficients' rate of change


def subdivided(times: np.ndarray, parts: Any) -> np.ndarray:
    """Each step cut into equal `parts`, one number or one for each. The old times stay exact."""
    counts = np.broadcast_to(parts, len(times) - 1)
    positions = np.concatenate([[0], np.cumsum(counts)])
    return np.interp(np.arange(positions[-1] + 1), positions, times)


def trial_starts(starts: np.ndarray, paths: int) -> np.ndarray:
    """Enough to stand for every point, and for places that few paths reach."""
    points = starts.shape[1]
    count = max(_PROBES, min(points * paths // 8, 1024), min(4 * points, 8192))
    return starts[:, np.arange(count) * points // count]


def survey(medium: Medium, noise: Noise, trials: np.ndarray, paths: int, least: int = 0) -> Survey:
    """Plans steps, `least` or more, that are short against the coefficients' rate of change."""
    problem, duration = medium.problem, medium.problem.duration
    # Bias falls as steps⁻², and the standard error as paths^(−1/2).
    strictness = max(1.0, paths / 10_000) ** 0.25 * (1 if medium.noisy else 2)
    fewest = (64 * strictness if medium.walls else 32) * strictness
    steps = max(min(max(fewest, least), MAX_CHOSEN_STEPS), (problem.time_samples or 1) - 1)
    while True:
        times = np.linspace(duration, 0, math.ceil(steps / STRIDE) + 1)
        trial = _Trial(medium, noise, trials, times)
        needed = 6 * strictness * duration * math.sqrt(np.mean(np.square(trial.rates)))
        needed = max(needed, trial.steps_for_detail())
        if needed <= STRIDE * (len(times) - 1) or steps >= MAX_CHOSEN_STEPS:
            break
        steps = min(1.2 * needed, MAX_CHOSEN_STEPS)
    even = len(times)
    for _ in range(0 if problem.steady or problem.time_samples else _ROUNDS):
        known, times = times, cut_at_pulses(medium, times, trial.visits)
        if len(times) == len(known):
            break
        trial = _Trial(medium, noise, trials, times)
        # A pulse may be far quicker than the rest, so each step is held to its own rate.
        wanted = 4 * strictness * trial.rates * -np.diff(times)[trial.picks] / STRIDE
        parts = np.ones(len(times) - 1, int)
        parts[trial.picks] = np.ceil(wanted.clip(1, 64))
        if parts.max() > 1:
            trial = _Trial(medium, noise, trials, times := subdivided(times, parts))
        elif np.diff(times).max() < -duration / (even - 1) / 5:
            break  # nothing was brief, so paths go where they went before
        if len(times) - len(known) > _FRONT_CUTS:
            break
    return Survey(times, len(times) > even, *trial.jumps, trial.rate_jumps, needed)


class _Trial:
    """One walk of the trial paths, examined in some of its long steps: the `picks`."""

    def __init__(self, medium: Medium, noise: Noise, trials: np.ndarray, times: np.ndarray) -> None:
        self.medium, self.coefficients = medium, (medium.problem.velocity, medium.sigma)
        walker = Walker(medium, noise, medium.tensor(trials))
        places = walk(walker, subdivided(times, STRIDE), record=STRIDE)
        walker.found_land()
        self.visits = np.array([to_numpy(place) for place in places])
        lengths = -np.diff(times)
        brief = np.flatnonzero(lengths < 0.9 * lengths.max())
        self.picks = np.union1d(_some(np.arange(len(lengths)), 8), _some(brief, 64))
        # An odd stride, lest it fall in step with the points.
        few = self.visits[..., :: max(1, trials.shape[1] // 1024) | 1]
        ends = np.append(self.picks[1:], len(lengths))
        middles = times[self.picks] - lengths[self.picks] / 2
        legs = list(zip(few[self.picks], few[ends], middles, strict=True))
        velocity_jumps, sigma_jumps = (self._has_jump(each, legs) for each in self.coefficients)
        self.jumps, self._times = (velocity_jumps, sigma_jumps), times
        self._gathered = list(filter(None, (medium.problem.source, medium.problem.decay)))
        self.rate_jumps = any(self._has_jump(each, legs) for each in self._gathered)
        if medium.problem.conservative and any(self.jumps):
            raise ValueError(
                f"{'sigma' if sigma_jumps else 'velocity'} jumps where the paths go, and a density "
                "along paths needs its derivatives. Smooth the jump, or use solve."
            )
        self.rates = np.array(
            [
                self._rate(np.hstack([few[pick, :, ::2], few[pick + 1, :, 1::2]]), s, dt / STRIDE)
                for pick, s, dt in zip(self.picks, middles, lengths[self.picks], strict=True)
            ]
        )

    def steps_for_detail(self) -> float:
        """So many that none strides over a narrow source, or over many cells of a coast."""
        medium, duration = self.medium, self.medium.problem.duration
        if not (self._gathered or medium.has_corners):
            return 0.0
        steps = STRIDE * (len(self._times) - 1)
        along = np.arange(self.visits.shape[2]) * _GOLDEN % 1 * STRIDE
        missed, sizes = np.zeros((2, len(self._gathered)))
        cells = []
        for place, (start, end) in zip(self.visits, pairwise(self._times), strict=False):
            s, dt = (start + end) / 2, (start - end) / STRIDE
            velocity = medium.problem.sign * medium.look(medium.problem.velocity, place, s)
            sigma = medium.look(medium.problem.sigma, place, s)
            if medium.coast and medium.has_corners:
                rate = np.abs(velocity) / medium.coast.cell
                if medium.problem.sigma.is_matrix:  # each face of a stair pushes its own way
                    rate += 2 * (sigma / medium.coast.cell) ** 2
                cells.append(np.median(rate.max(axis=0)))
            # Elsewhere noise scatters the places at which a rate is seen.
            blind = (np.abs(velocity) * math.sqrt(dt) > np.abs(sigma)).any(axis=0)
            for k, each in enumerate(self._gathered):
                here, first, last = (
                    medium.look(each, place + dt * share * velocity, s)
                    for share in (along, np.floor(along), np.floor(along) + 1)
                )
                missed[k] += np.abs(here - first - along % 1 * (last - first))[:, blind].sum()
                sizes[k] += np.abs(here).sum()
        coarse = (missed > 0.1 * sizes).any()
        return max(3.0 * steps * coarse, duration * float(np.mean(cells or [0])))

    def _has_jump(self, coefficient: Any, legs: list[tuple[np.ndarray, np.ndarray, float]]) -> bool:
        """Whether a change along some leg of a path survives as the leg is halved and halved."""
        if coefficient.is_constant:
            return False
        if not coefficient.depends_on_time:
            legs = [(np.hstack([leg[0] for leg in legs]), np.hstack([leg[1] for leg in legs]), 0.0)]
        for a, b, s in legs:
            at_a, at_b = (self.medium.look(coefficient, place, s) for place in (a, b))
            change = np.abs(at_a - at_b).max(axis=0)
            least = max(change.max() / 32, 1e-5 * np.abs(at_a).max())
            for _ in range(12):
                if not (left := change > least).any():
                    break
                a, b, at_a, at_b = (each[:, left] for each in (a, b, at_a, at_b))
                between = self.medium.look(coefficient, middle := (a + b) / 2, s)
                first, second = (np.abs(between - side).max(axis=0) for side in (at_a, at_b))
                early, change = first > second, np.maximum(first, second)
                if self.medium.coast:  # no path crosses a jump on land
                    change[self.medium.coast.blocked(middle)] = 0
                a, at_a = np.where(early, a, middle), np.where(early, at_a, between)
                b, at_b = np.where(early, middle, b), np.where(early, between, at_b)
            if (change > least).any():
                return True
        return False

    def _rate(self, place: np.ndarray, s: float, dt: float) -> float:
        """How fast nearby paths part, per unit time. It does not depend on the axes' units."""
        look = self.medium.look
        velocity, sigma = (look(coefficient, place, s) for coefficient in self.coefficients)
        offset = np.abs(velocity) * dt + _by_axis(sigma) * math.sqrt(dt) + 1e-5 * np.abs(place)
        offset += 1e-30
        rates = []
        for each, here, jumps in zip(self.coefficients, (velocity, sigma), self.jumps, strict=True):
            # No step is short against a jump, so its gentler side counts. Its bias is measured.
            (a, c), (b, d) = (
                np.min(
                    [_by_axis(look(each, place + way * unit * offset, s) - here) for way in ways], 0
                )
                / offset[axis]
                for ways in [(1, -1) if jumps else (1,)]
                for axis, unit in enumerate(np.eye(2)[:, :, None])
            )
            rates.append(np.maximum(a, d) + np.sqrt(b * c))
        widths = np.ptp(self.medium.bounds, axis=1)
        crossing = sum(
            4 * (_by_axis(sigma)[axis] / widths[axis]) ** 2 for axis in self.medium.walls
        )
        return math.sqrt(np.mean(np.square(rates[0] + rates[1] ** 2 + crossing)))


def _by_axis(values: np.ndarray) -> np.ndarray:
    """The size of each of a pair, or of each row of a matrix."""
    return np.abs(values) if len(values) == 2 else np.hypot(values[::2], values[1::2])


def _some(items: np.ndarray, most: int) -> np.ndarray:
    return items[:: max(1, len(items) // most)]
