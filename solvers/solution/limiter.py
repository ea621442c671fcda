"""Brings values within bounds without changing their sum."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array, is_on_host, is_tensor, largest, namespace

_SMOOTH = 0.01  # of the greatest roughness, below which a cell is no part of a front
_TINY = 1e-15  # of a field's scale


def limited(u: Array, low: Array, high: Array, scales: Array, periodic: Sequence[bool]) -> Array:
    """`u` within [low, high]. What that cuts off is put back at the fronts, which caused it.

    `u` is (fields, nx, ny), and the other arrays are (fields, 1, 1). The sum changes only if the
    mean itself is out of bounds.
    """
    xp, kept = namespace(u), u.clip(low, high)
    cut = u - kept
    if is_tensor(u):
        # On a level stretch, rounding alone must not cut a cell off from its gradient.
        strays = abs(cut) > 1e3 * xp.finfo(u.dtype).eps * xp.maximum(abs(low), abs(high))
        kept = xp.where(strays, kept, kept.detach() + (u - u.detach()))
        cut = u - kept
    owed = _total(cut) / scales
    goal, owed = xp.where(owed > 0, high, low), abs(owed)
    result = kept
    # Only what the fronts have no room for is spread over every cell.
    for weights in (_fronts(kept / scales, periodic), 1.0):
        room = (goal - result) * weights
        capacity = abs(_total(room)) / scales
        result = result + room * (owed / xp.maximum(capacity, owed).clip(_TINY, None))
        owed = (owed - capacity).clip(0, None)
        if is_on_host(u) and not largest(owed) > 0:
            break
    if not is_tensor(u):
        return result.clip(low, high, out=result)  # against rounding
    moving = xp.where(_total(strays) > 0, result, kept)
    return result.clip(low, high).detach() + (moving - moving.detach())


def _fronts(u: Array, periodic: Sequence[bool]) -> Array:
    """1 where each field is roughest, falling to 0 where it is smooth.

    Fourth differences tell even a faint kink from the bend of a smooth hill.
    """
    xp, roughness = namespace(u), 0.0
    for axis, wraps in enumerate(periodic, 1):
        near, far = (xp.roll(u, k, axis) + xp.roll(u, -k, axis) for k in (1, 2))
        kink = far - 4 * near + 6 * u
        if not wraps:
            for end in np.s_[:2, -2:]:
                kink[np.s_[:,] * axis + (end,)] = 0
        roughness = roughness + kink * kink
    sharpest = xp.amax(roughness, (1, 2))[:, None, None]
    return (roughness / (sharpest + _TINY) - _SMOOTH).clip(0, None)


def _total(values: Array) -> Array:
    return values.reshape(len(values), -1).sum(1)[:, None, None]
