"""A few trial paths, which show where to watch the coefficients for pulses."""

import numpy as np
import torch

from pde_nn.integration.path_solver.medium import FAR, Medium
from pde_nn.integration.path_solver.paths import Paths, walk
from pde_nn.solvers import smooth_pieces, to_numpy

_TRIALS, _STEPS = 256, 8
_ROUNDS = 4  # a pulse may carry paths to where they meet another


def subdivided(times: np.ndarray, parts: int | np.ndarray) -> np.ndarray:
    """Each step cut into equal `parts`, one number or one for each. The old times stay exact."""
    positions = np.cumsum([0, *np.broadcast_to(parts, len(times) - 1)])
    return np.interp(np.arange(positions[-1] + 1), positions, times)


def no_longer_than(times: np.ndarray, dt: float) -> np.ndarray:
    return subdivided(times, np.ceil(-np.diff(times) / dt - 1e-6).clip(1).astype(int))


def pieces_of_time(medium: Medium, starts: np.ndarray) -> np.ndarray:
    """Falling times, between which the coefficients are smooth wherever paths go."""
    problem, boxes = medium.problem, [_box(medium, starts)]
    times = np.array([problem.duration, 0.0])
    for _ in range(0 if problem.steady else _ROUNDS):
        box = _box(medium, np.hstack(_visits(medium, starts, times)))
        slack = np.ptp(boxes[-1], axis=1) / 2
        if len(boxes) > 1 and (np.abs(box - boxes[-1]).max(1) <= slack).all():
            break
        boxes.append(box)
        if len(times := smooth_pieces(problem, boxes)[::-1]) == 2:
            break
    return times


def refuse_jumps(medium: Medium, starts: np.ndarray, times: np.ndarray) -> None:
    """Where derivatives are needed. A jump is a change that survives as a step is halved."""
    problem = medium.problem
    derived = {
        problem.sigma: problem.conservative or problem.is_fickian,
        problem.velocity: problem.conservative,
    }
    varying = [each for each, is_derived in derived.items() if is_derived and not each.is_level]
    visits = _visits(medium, starts, times) if varying else []
    for each in varying:
        for s in medium.problem.duration * np.linspace(0.1, 0.9, 5 if each.depends_on_time else 1):
            ends = np.array([np.hstack(visits[:-1]), np.hstack(visits[1:])])
            values = np.array([medium.look(each, end, s) for end in ends])
            whole = change = np.abs(values[1] - values[0]).max(0)
            least = np.fmax(whole / 32, 1e-4 * np.abs(values).max((0, 1)))
            for _ in range(24):
                if not (left := change > least).any():
                    break
                ends, values, least = ends[..., left], values[..., left], least[left]
                between = medium.look(each, middle := ends.mean(0), s)
                halves = np.abs(values - between).max(1)
                gentler = (halves.argmin(0) == np.arange(2)[:, None])[:, None]
                ends, values = np.where(gentler, middle, ends), np.where(gentler, between, values)
                change = halves.max(0)
                if medium.has_obstacles:  # no path crosses a jump on land
                    change[medium.coast(s).blocked(middle)] = 0
            if (change > least).any():
                raise ValueError(
                    f"{each.name} jumps where the paths go, and this equation needs its "
                    "derivatives along them. Smooth the jump, or use solve."
                )


@torch.no_grad()
def _visits(medium: Medium, starts: np.ndarray, times: np.ndarray) -> list[np.ndarray]:
    """The places of the trial paths after each step."""
    trials = starts[:, np.arange(_TRIALS) * starts.shape[1] // _TRIALS]
    paths = Paths(medium, medium.tensor(trials), strict=False)
    steps = walk([paths], [no_longer_than(times, medium.problem.duration / _STEPS)])
    visits = [trials, *(to_numpy(paths.place) for _ in steps)]
    return [np.where((np.abs(each) < FAR).all(0), each, trials) for each in visits]


def _box(medium: Medium, places: np.ndarray) -> np.ndarray:
    """As (axis, end). Along a periodic axis, places that leave the window stand for all of it."""
    box = np.column_stack([places.min(1), places.max(1)])
    for axis, window in enumerate(medium.grid.ranges if medium.grid else ()):
        wraps = medium.grid and medium.grid.sides[axis][0].wraps
        if wraps and (box[axis, 0] < window[0] or box[axis, 1] > window[1]):
            box[axis] = window
    return box
