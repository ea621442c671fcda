"""`fit_sde`: F and G from series in which the noise is observed."""

import os
from pathlib import Path
from typing import Any

from pde_nn._random import LARGEST_SEED
from pde_nn.checkpoints.fitted import check_vacant, write_fit
from pde_nn.data.series import as_transitions
from pde_nn.integration import SDELayer
from pde_nn.solvers import check_count, check_name
from pde_nn.training.fisher_scoring import fit_transitions
from pde_nn.training.fit_checks import check_fittable, warn_of_doubts


def fit_sde(
    series: Any,
    dt: float | None = None,
    *,
    times: Any = None,
    sigma: str = "learned",
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> SDELayer:
    """Learn dh = F(h) dt + G(h) ⊙ dW (Itô) from observed series.

    The layer's `f(t, h)` and `g(t, h)` are in the data's own units, for states of shape (..., d).
    It warns if the data do not look like such a process, or are too coarse to tell.

    F is a sum of Chebyshev polynomials, in the coordinates or in a warp that spreads skewed data
    out, and so is log G or G². Products of coordinates reach degree 12 in two dimensions, 6 in
    three and 2 in twelve; above that there are none. Unless you give it `steps`, the layer
    simulates with steps that suit its dynamics. A simulation is (times, paths, d): swap its first
    two axes before you fit it.

    Args:
        series: An array (steps, d) or (steps,), or a data frame; for several, a list of those or
            an array (series, steps, d). A row that holds a NaN is a gap.
        dt: The time from one row to the next.
        times: In place of `dt`, each row's time: an array, one for each series, or the name of a
            data frame's column. Dates count in seconds.
        sigma: `"learned"` lets G depend on the state; `"constant"` fits a number for each axis.
        seed: The fit draws no random numbers, so every seed gives the same layer.
        out: A folder to store the layer in, for `load`.
        overwrite: Replace a layer that is stored there.
    """
    check_name("sigma", sigma, ("learned", "constant"))
    if seed is not None:
        check_count("seed", seed, 0, LARGEST_SEED)
    data = as_transitions(series, dt, times)
    check_fittable(data)
    if out is not None:
        check_vacant(Path(out).expanduser(), overwrite)
    fit = fit_transitions(data, constant=sigma == "constant")
    warn_of_doubts(fit, data)
    if out is not None:
        write_fit(fit.layer, Path(out).expanduser(), overwrite)
    return fit.layer
