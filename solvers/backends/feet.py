"""Where the paths that reach the cell centres were one step earlier, for each back end.

Each takes a step of RK4 through a drift that is interpolated by cubics. It halves the step while
the drift along it bends by more than the share `bend`, and by more than half a cell's worth: at a
jump, no step is short enough to pass the first test.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from ..arrays import Array, namespace
from .jit import inlined
from .remap import GHOSTS, gathered, located, tensor_located

_DEEPEST = 20  # halvings


class Flow(NamedTuple):
    """A step's drifts, each (2, nx, ny) with GHOSTS more cells on every side."""

    drifts: tuple[Array, Array, Array]  # at its end, its middle and its start
    steady: bool
    periodic: tuple[bool, bool]
    dt: float
    bend: float


@inlined
def _cubic_weights(f: Array) -> tuple[Array, ...]:
    """Those of the cells −1 to 2, at the place f between cells 0 and 1."""
    inner, outer = f * (f - 1) * (1 / 6), (f + 1) * (f - 2) * (1 / 2)
    return (2 - f) * inner, (f - 1) * outer, -f * outer, (f + 1) * inner


@inlined
def _time_weights(share: float, steady: bool) -> tuple[float, float, float]:
    if steady:
        return 1.0, 0.0, 0.0
    return (2 * share - 1) * (share - 1), 4 * share * (1 - share), share * (2 * share - 1)


@inlined
def _cubics(
    drift: np.ndarray, periodic: tuple[bool, bool], x: float, y: float
) -> tuple[float, float]:
    i, across = located(x, drift.shape[1] - 2 * GHOSTS, periodic[0])
    j, along = located(y, drift.shape[2] - 2 * GHOSTS, periodic[1])
    x_weights, y_weights = _cubic_weights(across), _cubic_weights(along)
    u = v = -0.0
    for a in range(4):
        line_u = line_v = -0.0
        for b in range(4):
            line_u += y_weights[b] * drift[0, i + uint64(a + 1), j + uint64(b + 1)]
            line_v += y_weights[b] * drift[1, i + uint64(a + 1), j + uint64(b + 1)]
        u, v = u + x_weights[a] * line_u, v + x_weights[a] * line_v
    return u, v


def feet_pass(
    first: int, last: int, feet: np.ndarray, end: np.ndarray, middle: np.ndarray,
    start: np.ndarray, steady: bool, periodic: tuple[bool, bool], dt: float, bend: float,
) -> None:  # fmt: skip
    """A row at a time, so that the processor overlaps its cells; those that bend are done again."""
    ny = feet.shape[2]
    k = np.empty((4, 2, ny))
    for i in range(first, last):
        for j in range(ny):
            k[0, 0, j], k[0, 1, j] = end[0, i + GHOSTS, j + GHOSTS], end[1, i + GHOSTS, j + GHOSTS]
        for stage in range(1, 4):
            drift, h = (start, dt) if stage == 3 else (middle, dt / 2)
            for j in range(ny):
                x, y = i + h * k[stage - 1, 0, j], j + h * k[stage - 1, 1, j]
                k[stage, 0, j], k[stage, 1, j] = _cubics(drift, periodic, x, y)
        for j in range(ny):
            x, y, parts, done = float(i), float(j), 1, 0
            while True:
                h = dt / parts
                ends_x, middles_x = k[0, 0, j] + k[3, 0, j], k[1, 0, j] + k[2, 0, j]
                ends_y, middles_y = k[0, 1, j] + k[3, 1, j], k[1, 1, j] + k[2, 1, j]
                bent = max(abs(ends_x - middles_x), abs(ends_y - middles_y))
                allowed = max(0.5 / h, bend * max(abs(middles_x), abs(middles_y)))
                if bent > allowed and parts < 2**_DEEPEST:
                    parts, done = 2 * parts, 2 * done
                else:
                    x += h / 6 * (ends_x + 2 * middles_x)
                    y += h / 6 * (ends_y + 2 * middles_y)
                    if (done := done + 1) == parts:
                        break
                    while done % 2 == 0:
                        parts, done = parts // 2, done // 2
                u = v = 0.0
                for stage in range(4):
                    ahead = (stage + 1) // 2 / 2
                    at_x, at_y = x + ahead * dt / parts * u, y + ahead * dt / parts * v
                    weights, u, v = _time_weights((done + ahead) / parts, steady), 0.0, 0.0
                    for moment in range(3):
                        if weights[moment]:
                            table = end if moment == 0 else middle if moment == 1 else start
                            more_u, more_v = _cubics(table, periodic, at_x, at_y)
                            u, v = u + weights[moment] * more_u, v + weights[moment] * more_v
                    k[stage, 0, j], k[stage, 1, j] = u, v
            feet[0, i, j], feet[1, i, j] = x, y


def tensor_feet(flow: Flow, place: Array, parts: int = 1, done: int = 0) -> Array:
    """Moves (2, n) places through part `done` of the step's `parts`."""
    torch, h = namespace(place), flow.dt / parts

    def drift(at: Array, ahead: float) -> Array:
        firsts, shares = tensor_located(at, flow.drifts[0], flow.periodic)
        weights = [torch.stack(_cubic_weights(share)) for share in shares]
        moments = zip(_time_weights((done + ahead) / parts, flow.steady), flow.drifts, strict=True)
        table = sum(weight * values for weight, values in moments if weight)
        return gathered(table, [first + 1 for first in firsts], weights)

    k1 = drift(place, 0.0)
    k2 = drift(place + h / 2 * k1, 0.5)
    k3 = drift(place + h / 2 * k2, 0.5)
    ends, middles = k1 + drift(place + h * k3, 1.0), k2 + k3
    feet = place + h / 6 * (ends + 2 * middles)
    allowed = (flow.bend * middles.abs().amax(0)).clip(0.5 / h)
    (rough,) = torch.where((ends - middles).abs().amax(0) > allowed)
    if len(rough) and parts < 2**_DEEPEST:
        halfway = tensor_feet(flow, place[:, rough], 2 * parts, 2 * done)
        feet = feet.index_copy(1, rough, tensor_feet(flow, halfway, 2 * parts, 2 * done + 1))
    return feet
