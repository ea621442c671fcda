"""`fit_sde`."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from pde_nn._hardware import choose_device
from pde_nn._random import LARGEST_SEED
from pde_nn.fitting.builtin import Polynomials
from pde_nn.fitting.layer import FittedSDE
from pde_nn.fitting.measurement import first_guess
from pde_nn.fitting.own import OwnModel
from pde_nn.fitting.rounds import GapsAreBreaks, Model, fit_series
from pde_nn.fitting.series import MOST_COORDINATES, Series, as_series
from pde_nn.fitting.snapshots import fit_snapshots, read_snapshots
from pde_nn.fitting.storage import check_vacant, write_fit
from pde_nn.integration import SDELayer
from pde_nn.models.inputs import device_of, evaluating
from pde_nn.solvers import check_count, check_name, require

FEWEST_STEPS = 20  # for each coordinate
FEWEST_MOVES = 0.05


def fit_sde(
    series: Any = None,
    dt: float | None = None,
    *,
    times: Any = None,
    inputs: Any = None,
    snapshots: Any = None,
    model: SDELayer | None = None,
    hidden: int = 0,
    sigma: str = "learned",
    measurement_noise: Any = None,
    device: str | torch.device | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> FittedSDE:
    """Learn dh = F dt + G dW (Itô) from measured series, or from snapshots of a population.

    The layer's `f(t, h)` and `g(t, h)` are in the data's own units, for states of shape (..., d).
    It warns if the residuals show that the model misses something.

    The built-in F is a sum of Chebyshev polynomials, in the coordinates or in a warp that spreads
    skewed data out, and so is log G. Products of coordinates reach degree 12 in two dimensions, 6
    in three, and 2 in any. Unless you give it `steps`, the layer simulates with steps that suit
    its dynamics. A simulation is (times, paths, d): swap its first two axes before you fit it.

    Args:
        series: An array (steps, d) or (steps,), or a data frame; for several, a list of those or
            an array (series, steps, d). NaN marks a value that is missing.
        dt: The time from one row to the next.
        times: In place of `dt`, each row's time: an array, one for each series, or the name of a
            data frame's column. Dates count in seconds.
        inputs: A known forcing, with a row for each row; or the names of a data frame's columns.
            It runs straight between the rows, and reaches F as `f(t, h, u)`.
        snapshots: In place of series, a dict from each time to the (n, d) states seen then.
        model: Your own F and G. Its parameters that require a gradient are fitted in place, from
            the values that they have.
        hidden: The state of `model` ends in so many coordinates that are not observed.
        sigma: `"learned"` lets the built-in G depend on the state; `"constant"` does not.
        measurement_noise: The errors' standard deviation, or one for each coordinate, if known.
        device: By default that of `model`, or else the CPU.
        seed: The fit's own draws are fixed, so every seed gives the same layer.
        out: A folder to store the layer in, for `load`.
        overwrite: Replace a layer that is stored there.
    """
    constant = check_name("sigma", sigma, ("learned", "constant")) == "constant"
    check_count("seed", 0 if seed is None else seed, 0, LARGEST_SEED)
    check_count("hidden", hidden, 0, MOST_COORDINATES)
    require(model is None or isinstance(model, SDELayer), "model", model, "Give SDELayer(f, g).")
    require(model is not None or not hidden, "hidden", hidden, "Give a model that has them.")
    require(model is None or not constant, "sigma", sigma, "Your model's own g says what G is.")
    place = choose_device(device or (device_of(model) if model else "cpu"))
    if out is not None:
        check_vacant(Path(out).expanduser(), overwrite)
    if snapshots is None:
        data = as_series(series, dt, times, inputs)
        settings = model, hidden, constant, measurement_noise, place
        try:
            layer = _from_series(data, *settings)
        except GapsAreBreaks:
            layer = _from_series(data.parted_at_gaps(), *settings)
    else:
        unused = {
            "series": series,
            "dt": dt,
            "times": times,
            "inputs": inputs,
            "hidden": hidden or None,
        }
        for name, value in (unused | {"measurement_noise": measurement_noise}).items():
            if value is not None:
                raise ValueError(f"{name} is for series. Give it or snapshots, but not both.")
        layer = fit_snapshots(read_snapshots(snapshots), model, place)
    if out is not None:
        write_fit(layer, Path(out).expanduser(), overwrite)
    return layer


def _from_series(
    data: Series,
    own: SDELayer | None,
    hidden: int,
    constant: bool,
    errors: Any,
    device: torch.device,
) -> FittedSDE:
    _check_fittable(data)
    guessed, sigma = first_guess(data)
    if errors is not None:
        fits = np.shape(errors) in ((), guessed.shape) and bool(
            np.all(np.array(errors, float) >= 0)
        )
        require(fits, "measurement_noise", errors, "Give 0 or more, or one for each coordinate.")
    states, inputs = (
        pd.DataFrame(data.values).ffill().bfill(),
        data.time_and_inputs(np.arange(len(data)), 0)[1],
    )
    variables, finds_errors = np.c_[states, inputs], errors is None
    model: Model = OwnModel(own) if own else Polynomials(variables, sigma, constant, finds_errors)
    layer = FittedSDE(model.model, len(sigma), hidden, inputs.shape[1], data.reading)
    layer.measurement_noise += torch.tensor(guessed if errors is None else np.array(errors, float))
    layer.usual_inputs += torch.tensor(inputs.mean(axis=0))
    layer.box += torch.tensor(np.quantile(states, [0, 1], axis=0))
    with evaluating(layer.placed(device)), torch.enable_grad():
        fit_series(model, layer, data, finds_errors)
    return layer


def _check_fittable(data: Series) -> None:
    needed, steps = FEWEST_STEPS * len(data.names), np.sum(~data.first)
    if steps < needed:
        raise ValueError(
            f"The series is too short: it has {steps} transitions, and a fit needs {FEWEST_STEPS} "
            f"for each coordinate, so {needed}. Give more rows, or a list of series; time runs "
            "down the rows."
        )
    for place in np.flatnonzero(np.ptp(data.inputs, axis=0) == 0):
        raise ValueError(f"Input {place} is always {data.inputs[0, place]:g}. Leave it out.")
    for name, values in zip(data.names, data.values.T, strict=True):
        seen = np.isfinite(values)
        joined = np.diff(data.first.cumsum()[seen]) == 0
        moves, durations = (np.diff(each[seen])[joined] for each in (values, data.time))
        if len(moves) < FEWEST_STEPS:
            raise ValueError(
                f"Coordinate {name!r} has only {seen.sum()} values. Leave it out; a model of your "
                "own can count it in hidden."
            )
        if not moves.any():
            raise ValueError(
                f"Coordinate {name!r} is constant, at {values[seen][0]:g}, so it has neither drift "
                "nor noise. Leave it out."
            )
        if (share := np.mean(moves != 0)) < FEWEST_MOVES:
            raise ValueError(
                f"Coordinate {name!r} changes in only {share:.1%} of its steps, and an SDE does in "
                "all. Keep every tenth row, or if it tells series apart, split by it (--series)."
            )
        if any(np.ptp(pace) <= 1e-4 * abs(pace[0]) for pace in (moves, moves / durations)):
            raise ValueError(
                f"Coordinate {name!r} moves like a clock, by {moves[0]:g} a row. Leave it out, or "
                "if it is the time, give it as times (--time)."
            )
