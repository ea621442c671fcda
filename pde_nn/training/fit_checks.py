"""What `fit_sde` refuses beforehand, and what it warns of afterwards."""

import warnings
from collections.abc import Iterator

import numpy as np

from pde_nn.data.series import Transitions
from pde_nn.tasks.trajectories import JUMP, jump_shares
from pde_nn.training.fisher_scoring import Fit

FEWEST_TRANSITIONS = 20  # for each coordinate
FEWEST_MOVES = 0.05
COARSE = 0.75  # dt, in units of the dynamics' own time
UNSETTLED = 0.03
MOST_MEMORY, MOST_CORRELATION = 0.1, 0.3
MOST_FROM_JUMPS = 0.2


def check_fittable(data: Transitions) -> None:
    needed = FEWEST_TRANSITIONS * len(data.names)
    if len(data) < needed:
        raise ValueError(
            f"The series is too short: it has {len(data)} transitions between complete rows, and "
            f"a fit needs {FEWEST_TRANSITIONS} for each coordinate, so {needed}. Give more rows, "
            "or a list of series; time runs down the rows."
        )
    for name, start, end in zip(data.names, data.start.T, data.end.T, strict=True):
        if (start == end).all():
            raise ValueError(
                f"Coordinate {name!r} is constant, at {start[0]:g}, so it has neither drift nor "
                "noise. Leave it out."
            )
        if (moves := np.mean(start != end)) < FEWEST_MOVES:
            raise ValueError(
                f"Coordinate {name!r} changes in only {moves:.1%} of its steps, and an SDE does in "
                "all. Keep every tenth row, or if it tells series apart, split by it (--series)."
            )
        for pace in (end - start, (end - start) / data.duration):
            if np.ptp(pace) <= 1e-4 * abs(pace[0]):
                raise ValueError(
                    f"Coordinate {name!r} moves like a clock, by {end[0] - start[0]:g} a row. "
                    "Leave it out, or if it is the time, give it as times (--time)."
                )


def warn_of_doubts(fit: Fit, data: Transitions) -> None:
    for doubt in _doubts(fit, data):
        warnings.warn(doubt, stacklevel=3)


def _doubts(fit: Fit, data: Transitions) -> Iterator[str]:
    dt = float(np.median(data.duration))
    if fit.layer.rate * dt > COARSE:
        yield (
            f"Rows {dt:g} apart are too coarse for these dynamics, whose own time is about "
            f"{1 / fit.layer.rate:.2g} or less. F and G may be far off. Sample more often."
        )
    elif not fit.last_change < UNSETTLED:
        yield (
            f"The fit did not settle: its last round still moved it by {fit.last_change:.2g} "
            "standard deviations. F and G may be far off. Sample more often, or for longer."
        )
    residuals = fit.residuals.numpy()
    known = np.isfinite(residuals).all(axis=1)
    data, residuals = data[known], residuals[known]
    chance = 4 / np.sqrt(len(data))
    # Clipped, so that a few wild values neither make a correlation nor hide one.
    clipped = residuals.clip(-JUMP, JUMP)
    clipped = (clipped - clipped.mean(axis=0)) / clipped.std(axis=0)
    joined = (data.end[:-1] == data.start[1:]).all(axis=1)
    memory = (clipped[:-1] * clipped[1:])[joined].sum(axis=0) / len(data)
    axis = np.abs(memory).argmax()
    if abs(memory[axis]) > max(MOST_MEMORY, chance):
        cause = (
            "Errors of measurement do that, and make F and G too large."
            if memory[axis] < 0
            else "Inertia, smoothing or a hidden variable does that, and F and G then depend on dt."
        )
        yield (
            f"Successive residuals of {data.names[axis]!r} have a correlation of "
            f"{memory[axis]:.2f}, where an SDE's have none. {cause} Compare a fit to every "
            "second or fourth row."
        )
    correlations = np.triu(clipped.T @ clipped / len(data), 1)
    first, second = np.unravel_index(np.abs(correlations).argmax(), correlations.shape)
    if abs(correlations[first, second]) > max(MOST_CORRELATION, chance):
        yield (
            f"The noises of {data.names[first]!r} and {data.names[second]!r} have a correlation "
            f"of {correlations[first, second]:.2f}. G has each one's size, but simulates them as "
            "independent. Rotate the coordinates to the principal axes of their increments."
        )
    shares = jump_shares(fit.residuals).numpy()
    if shares.max() > MOST_FROM_JUMPS:
        axis = shares.argmax()
        row = np.abs(residuals[:, axis]).argmax()
        yield (
            f"Jumps make up {shares[axis]:.0%} of the noise of {data.names[axis]!r}, the largest "
            f"from {data.start[row, axis]:g} to {data.end[row, axis]:g}, and G takes them for "
            "diffusion. If they are errors, replace them with NaN."
        )
