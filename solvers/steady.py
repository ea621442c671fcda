"""`steady_state`: where a solution settles, by a sparse solve."""

import math
import warnings
from typing import Any

import numpy as np

from .arrays import Array, is_tensor, like, no_gradients, to_numpy
from .driver import choose_template
from .engines.settled import Settled
from .equation.paths import array_notes
from .equation.rates import Rates
from .equation.thin import thin_layer_notes
from .equation.transport import Problem, TransportEquation
from .grid.cells import Grid, as_given, is_open, plane, resized, sides
from .grid.margin import padded_mesh, widening_mesh
from .grid.mesh import Mesh
from .limits import MAX_STEADY
from .solution import Solution

_WIDTHS = 2.0 ** np.arange(-3, 8)  # of a margin, in windows
_SETTLED, _ADRIFT = 1e-5, 3e-3  # changes of the answer with the margin, as shares of its size
_TRIAL_CELLS = 40


def steady_state(
    equation: TransportEquation,
    grid: Grid,
    *,
    pad: float | tuple[float, float] | None = None,
    device: Any = None,
    dtype: Any = None,
) -> Solution:
    """The state that `equation` settles to, of second order in the cells. Its `t` is infinite.

    For `density=` with nothing entering or leaving, that is the stationary law, with the given
    density's mass. Otherwise the known values count only for paths that escape through an open
    side. If there is no steady state, or more than one, a ValueError says which.

    Args:
        pad: the margin beyond each open edge. By default it is widened until the answer settles.
        device: as that of `solve`. On torch the answer is differentiable, though the
            factorisation runs on the CPU.
        dtype: as that of `solve`.
    """
    if not isinstance(grid, Grid):
        raise TypeError(f"grid must be a Grid, such as Grid((-1, 1), (-1, 1), 128): {grid!r}.")
    problem = Problem(equation, grid)
    if not problem.steady:
        raise ValueError(
            f"{problem.changing[0].name} depends on time, so there is no steady state. Leave t out "
            "of it, or use solve."
        )
    _check_size(grid.shape)
    wanted, notes = choose_template(problem, grid, device, dtype), []
    # Whether a state lasts is too fine a question for float32.
    template = wanted.cpu().double() if is_tensor(wanted) else wanted
    if is_open(grid) and pad is None:
        mesh = widening_mesh(plane(grid), _margin(problem, grid, template))
        notes = array_notes(problem, np.array(sides(plane(grid)), object) == "open")
    else:
        mesh = padded_mesh(plane(grid), pad or 0)
    _check_size(mesh.shape[: grid.ndim])
    settled = Settled(problem, _closed(mesh, problem), template)
    u, tables = like(as_given(settled.window(), grid), wanted), settled.tables
    notes += [*tables.notes.values(), *thin_layer_notes(problem, plane(grid))]
    for note in (*notes, *settled.smearing_notes()):
        warnings.warn(note, stacklevel=2)
    rates = tables.in_user_units(Rates(tables.drift(0.0), tables.diffusivity(0.0)))
    velocity, sigma = (as_given(each[: grid.ndim], grid) for each in rates)
    u = u if problem.start.has_field_axis else u[0]
    return Solution(
        u=u,
        grid=grid,
        t=math.inf,
        times=np.empty(0),
        snapshots=like(np.empty((0, *u.shape)), u),
        velocity=velocity,
        sigma=sigma,
        labels=problem.labels,
        form=problem.form,
        scheme="steady",
        order=2,
        steps=0,
    )


def _closed(mesh: Mesh, problem: Problem) -> Mesh:
    """Mass that nothing renews must not leak away at a margin's far edge."""
    renewed = problem.source is not None or problem.held
    return mesh.closed("outflow" if renewed else "reflecting")


def _margin(problem: Problem, grid: Grid, template: Array) -> float:
    """The narrowest, in windows, past which the answer on a coarse grid stops changing."""
    most = _TRIAL_CELLS ** (3 - grid.ndim)
    coarse = plane(resized(grid, tuple(min(n, most) for n in grid.shape)))
    earlier, change, refusal = None, math.inf, None
    for width in _WIDTHS.tolist():
        mesh = _closed(widening_mesh(coarse, width), problem)
        with no_gradients():
            try:
                whole = to_numpy(Settled(problem, mesh, template).u)
            except ValueError as error:
                if earlier is None:
                    raise
                refusal = error
                break
        answer = mesh.crop(whole)
        if earlier is not None:
            size = np.abs(answer).max((1, 2))
            seen = size > 1e-9 * np.abs(whole).max((1, 2)) if problem.conservative else True
            change = np.where(seen, np.abs(answer - earlier).max((1, 2)) / (size + 1e-300), 1).max()
            if change < _SETTLED:
                return width / 2
        earlier = answer
    if change < _ADRIFT:
        return width / (2 if refusal else 1)
    raise ValueError(
        "There is no steady state in this window of the open plane: paths drift or spread away, "
        "and the answer keeps changing as they are followed farther. Make the flow point inward, "
        "move the window, add decay=, or choose another boundary."
    )


def _check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_STEADY:
        raise ValueError(
            f"A steady state on {shape} cells, margin included, is past the limit of "
            f"{MAX_STEADY:,}. Use fewer cells."
        )
