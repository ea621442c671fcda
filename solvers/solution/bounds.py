"""The range that the maximum principle keeps a solution in."""

import numpy as np

from ..arrays import Array, is_tensor, like, namespace, to_numpy
from ..grid.mesh import Mesh


class Bounds:
    """The range of the known values and of any Dirichlet values, as (fields, 1, 1) arrays.

    `between_cells` also leaves room for smooth peaks that fall between the cell centres.
    """

    def __init__(self, start: Array, mesh: Mesh, between_cells: bool) -> None:
        self.low, self.high = (_extreme(start, mesh, sign, between_cells) for sign in (-1, 1))

    @property
    def scales(self) -> np.ndarray:
        """About how much each field varies. A power of two is fixed under a small change."""
        low, high = to_numpy(self.low).ravel(), to_numpy(self.high).ravel()
        # The floor keeps rounding noise on a level field from looking like detail.
        half = np.maximum(high / 2 - low / 2, 1e-9 * np.abs(high))
        return 2 ** np.round(np.log2(np.where(half > 1e-300, half, 0.5)))

    def clip(self, u: Array) -> Array:
        """The true solution is within the bounds, so this can only lessen the error."""
        if not is_tensor(u):
            return u.clip(self.low, self.high)
        torch = namespace(u)
        clipped = torch.minimum(torch.maximum(u, self.low), self.high)
        # On a level stretch, rounding alone must not cut a cell off from its gradient.
        noise = 1e3 * torch.finfo(u.dtype).eps * torch.maximum(abs(self.low), abs(self.high))
        return torch.where(abs(u - clipped) > noise, clipped, clipped.detach() + (u - u.detach()))

    def excess(self, u: np.ndarray) -> float:
        """How far `u` strays outside, as a share of the range."""
        low, high = to_numpy(self.low), to_numpy(self.high)
        top, bottom = u.max(axis=(1, 2), keepdims=True), u.min(axis=(1, 2), keepdims=True)
        size = np.maximum(high - low, 1e-3 * np.abs(high) + 1e-300)
        return float((np.maximum(top - high, low - bottom) / size).max())


def _extreme(start: Array, mesh: Mesh, sign: int, between_cells: bool) -> Array:
    xp, values = namespace(start), start if sign > 0 else -start
    top = xp.amax(values + _headroom(values, mesh) if between_cells else values, (1, 2))
    for axis in mesh.axes:
        if axis.is_dirichlet:
            top = xp.maximum(top, like(sign * float(axis.boundary), values))
    return sign * top[:, None, None]


def _headroom(values: Array, mesh: Mesh) -> Array:
    """Twice what a parabola can rise above its highest cell. A jump or a plateau gets none."""
    xp, room = namespace(values), 0.0
    for axis in mesh.axes:
        sources = axis.ghosts(2)[0]
        padded = xp.concatenate([values[:, sources[:2]], values, values[:, sources[2:]]], 1)
        rise = padded[:, 1:] - padded[:, :-1]
        bend = rise[:, :-1] - rise[:, 1:]
        least = xp.minimum(xp.minimum(bend[:, :-2], bend[:, 2:]), bend[:, 1:-1]).clip(0, None)
        # Only a peak needs it; the comparison has slack for a peak exactly between two cells.
        is_peak = (rise[:, 1:-2] > -least / 2) & (rise[:, 2:-1] < least / 2)
        room = (room + is_peak * least / 4).swapaxes(1, 2)
        values = values.swapaxes(1, 2)
    return room
