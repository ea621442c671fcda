"""Paths from the end of a history, with the uncertainty of its state and of the fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pde_nn._random import seeded
from pde_nn.fitting.kalman import Moments
from pde_nn.fitting.layer import FittedSDE
from pde_nn.fitting.likelihood import Likelihood
from pde_nn.fitting.polynomials import Drift
from pde_nn.fitting.scoring import read_for
from pde_nn.fitting.series import Reading, Series, as_step, names_columns, read_states
from pde_nn.integration import SDELayer
from pde_nn.models.inputs import evaluating
from pde_nn.solvers import check_count, require, to_numpy

RECENT_ROWS, FEWEST_STEPS, MOST_DRAWS = 1000, 8, 100_000_000


def forecast(
    layer: SDELayer, history: Any, dt: Any, times: Any, inputs: Any, paths: int,
    steps: int | None, seed: int | None,
) -> np.ndarray:  # fmt: skip
    """(paths, times, d) measurements. `dt` may be each row's time, or the name of their column."""
    remedy = "Give the time between the rows of the history, or the time of each."
    require(dt is not None, "dt", dt, remedy)
    is_even = not (isinstance(dt, str) or np.ndim(dt))
    require(times is not None or is_even, "times", times, "Give those to forecast at.")
    ahead = _ahead(dt if times is None else times)
    remedy = "Give their values, for the history and on to the last time."
    require(not names_columns(inputs), "inputs", inputs, remedy)
    names = getattr(layer, "reading", Reading()).inputs
    known = None if inputs is None else read_states(inputs, "the inputs", names)[0]
    step, clock = (dt, None) if is_even else (None, dt)
    layer, data = read_for(
        layer, history, step, clock, known if known is None else known[: len(history)]
    )
    if (count := data.first.sum()) > 1:
        raise ValueError(f"The history holds {count} series. Forecast one at a time.")
    check_count("paths", paths, most=MOST_DRAWS // (len(ahead) * data.values.shape[1]))

    options: dict[str, Any] = {"steps": steps} if steps else {}
    if known is not None:
        require(is_even, "dt", "uneven", "With inputs, give evenly spaced rows, and NaN for gaps.")
        needed = len(history) + int(np.ceil(ahead[-1] / as_step(dt) - 1e-9))
        remedy = f"Give {needed:,} rows: those of the history, and then on to the last time."
        require(len(known) >= needed, "inputs", f"{len(known)} rows", remedy)
        options["inputs"] = partial(_between_rows, known, as_step(dt))
    with evaluating(layer), _unconfined(layer), seeded(seed, layer.box.device):
        end = states_of(layer, data[np.arange(len(data))[-RECENT_ROWS:]]).at(slice(-1, None))
        found = simulated(layer, end, np.r_[data.time[-1], data.end + ahead], paths, **options)
    return found[:, :, 0]


def _ahead(times: Any) -> np.ndarray:
    """Spans of time count in seconds."""
    given = pd.Index(np.ravel(to_numpy(times) if isinstance(times, Tensor) else times))
    ahead = given.total_seconds() if given.dtype.kind == "m" else given
    fits = len(ahead) and ahead.dtype.kind in "iuf" and (np.diff(ahead, prepend=0) > 0).all()
    require(bool(fits), "times", times, "Give rising spans above 0. They count from the last row.")
    return ahead.to_numpy(float)


@contextmanager
def _unconfined(layer: FittedSDE) -> Iterator[None]:
    """The built-in F turns paths back beyond the data, and would put an end to any trend."""
    pull = layer.f.pull if isinstance(layer.f, Drift) else torch.zeros(())
    kept = pull.clone()
    pull.zero_()
    try:
        yield
    finally:
        pull.copy_(kept)


def states_of(layer: FittedSDE, data: Series) -> Moments:
    """At each row, given those so far, in the data's units."""
    likelihood = Likelihood(layer, data)
    if len(data) > 1:
        likelihood.settle()
    mean, covariance = map(
        torch.cat, zip(*(piece.states for piece in likelihood.pieces), strict=True)
    )
    scale = likelihood.fields.scale[:, None]
    return Moments(likelihood.fields.centre[:, None] + scale * mean, covariance * scale * scale.T)


def simulated(
    layer: FittedSDE, starts: Moments, times: np.ndarray, paths: int, **options: Any
) -> np.ndarray:
    """(paths, later times, starts, d). The paths are shared out among the plausible parameters."""
    variances, axes = (part.to(starts.mean) for part in torch.linalg.eigh(starts.covariance.cpu()))
    normal = torch.randn(paths, *starts.mean.shape).to(starts.mean)
    states = (starts.mean + axes @ (variances.clamp(min=0).sqrt()[..., None] * normal))[..., 0]
    if layer.fastest_rate:
        options.setdefault("steps", max(layer.steps_over(times[-1] - times[0]), FEWEST_STEPS))
    like, found = next(layer.parameters(), states), []
    for _, group in zip(
        layer.plausible(), states.tensor_split(max(len(layer.draws), 1)), strict=True
    ):
        if len(group):
            along = layer(group.flatten(0, 1).to(like), times=torch.tensor(times), **options)
            found.append(along[1:].unflatten(1, group.shape[:2]))
    error = layer.measurement_noise
    measured = torch.cat(found, dim=1)[..., : len(error)].to(error)
    measured = measured + error * torch.randn_like(measured)
    measured = measured.abs().where(layer.box[0] > 0, measured)
    return to_numpy(measured).swapaxes(0, 1)[torch.randperm(paths).numpy()]


def _between_rows(rows: np.ndarray, dt: float, t: Tensor) -> np.ndarray:
    return np.array([np.interp(float(t) / dt, np.arange(len(rows)), column) for column in rows.T])
