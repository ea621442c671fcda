"""The errors of measurement: a first guess, and how well the data tell them."""

from collections.abc import Iterator

import numpy as np
import torch

from pde_nn.fitting.likelihood import Likelihood
from pde_nn.fitting.optimiser import Directions, flattened
from pde_nn.fitting.series import Series

MOST_ROWS = 500
_ERROR_SPECTRUM = 2 - 2 * np.cos(np.linspace(0, np.pi, 129)[1::2])[:, None, None]


def first_guess(series: Series) -> tuple[np.ndarray, np.ndarray]:
    """The error and G of a random walk that moves as far as these do, in one step and in two."""
    found = []
    for one, two, duration in _moves(series):
        error = np.clip(one - two / 2, 0.01 * one, 0.45 * one)
        found.append([error, (one - 2 * error) / duration])
    return tuple(np.sqrt(found).T)


def _moves(series: Series) -> Iterator[tuple[float, float, float]]:
    """Mean squares that leave out the wildest steps, and the mean time of one."""
    for values, seen in zip(series.values.T, np.isfinite(series.values).T, strict=True):
        owner, values, time = series.first.cumsum()[seen], values[seen], series.time[seen]
        one, two = (np.square(values[k:] - values[:-k])[owner[k:] == owner[:-k]] for k in (1, 2))
        one, two = (
            np.minimum(x, np.quantile(x, 0.99)).mean() for x in (one, two if len(two) else 2 * one)
        )
        yield one, two, np.diff(time)[owner[1:] == owner[:-1]].mean()


@torch.no_grad()
def information(likelihood: Likelihood) -> tuple[np.ndarray, np.ndarray]:
    """Fisher's, for each variance of measurement: if G is known, and if it is not.

    It is that of a random walk, whose steps have the spectrum q + 2r(1 − cos ω).
    """
    piece = likelihood.pieces[0]
    rows = piece.route.rows[:: len(piece.route.rows) // MOST_ROWS + 1]
    steps = piece.filter().steps.noise[rows].diagonal(dim1=1, dim2=2).cpu().numpy()
    spectrum = steps + _ERROR_SPECTRUM * flattened([likelihood.errors])
    of_error, of_noise = _ERROR_SPECTRUM / spectrum, steps / spectrum
    own, shared, other = (
        (a * b).mean(axis=(0, 1)) * len(likelihood.series) / 2
        for a, b in ((of_error, of_error), (of_error, of_noise), (of_noise, of_noise))
    )
    return own, own - shared**2 / other


def error_directions(likelihood: Likelihood, free: np.ndarray) -> Directions:
    """For the `free` coordinates. A variance may fall to zero."""
    scale, errors = information(likelihood)[0] ** -0.5, flattened([likelihood.errors])
    directions = Directions.of([likelihood.errors], np.diag(scale)[:, free])
    return directions._replace(lower=-(errors / scale)[free])
