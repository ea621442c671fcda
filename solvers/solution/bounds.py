"""The range that the maximum principle keeps a solution in."""

import numpy as np

from ..arrays import Array, is_on_host, like, namespace, to_numpy
from ..grid.mesh import Mesh
from .limiter import limited


class Bounds:
    """The range of the known values and of any Dirichlet values, as (fields, 1, 1) arrays.

    `between_cells` also leaves room for smooth peaks that fall between the cell centres.
    """

    def __init__(self, start: Array, mesh: Mesh, between_cells: bool) -> None:
        crosses = _crosses(start, mesh) if between_cells else []
        self.low, self.high = (_extreme(start, mesh, sign, crosses) for sign in (-1, 1))
        self._periodic = [axis.boundary == "periodic" for axis in mesh.axes]
        self._sizes = like(self.scales[:, None, None], start)

    def include(self, other: "Bounds") -> None:
        xp = namespace(self.low)
        self.low, self.high = xp.minimum(self.low, other.low), xp.maximum(self.high, other.high)

    @property
    def scales(self) -> np.ndarray:
        """About how much each field varies. A power of two is fixed under a small change."""
        low, high = to_numpy(self.low).ravel(), to_numpy(self.high).ravel()
        # The floor keeps rounding noise on a level field from looking like detail.
        half = np.maximum(high / 2 - low / 2, 1e-9 * np.abs(high))
        return 2 ** np.round(np.log2(np.where(half > 1e-300, half, 0.5)))

    def limit(self, u: Array) -> Array:
        """`u`, on the mesh or its window, brought within the bounds with its sum unchanged."""
        # A device would lose more by waiting for the answer than by limiting in vain.
        if is_on_host(u) and self._holds(u):
            return u
        return limited(u, self.low, self.high, self._sizes, self._periodic)

    def _holds(self, u: Array) -> bool:
        xp = namespace(u)
        top, bottom = xp.amax(u, (1, 2)), xp.amin(u, (1, 2))
        return not ((top > self.high.ravel()) | (bottom < self.low.ravel())).any()

    def excess(self, u: np.ndarray) -> float:
        """How far `u` strays outside, as a share of the range."""
        low, high = to_numpy(self.low), to_numpy(self.high)
        top, bottom = u.max(axis=(1, 2), keepdims=True), u.min(axis=(1, 2), keepdims=True)
        size = np.maximum(high - low, 1e-3 * np.abs(high) + 1e-300)
        with np.errstate(over="ignore"):  # an unstable solve may be near overflow
            return float((np.maximum(top - high, low - bottom) / size).max())


def _extreme(start: Array, mesh: Mesh, sign: int, crosses: list[Array]) -> Array:
    xp = namespace(start)
    top = xp.amax(start, (1, 2)) if sign > 0 else -xp.amin(start, (1, 2))
    if crosses:
        peaks = sign * crosses[0][:, 2] + sum(_headroom(sign * line) for line in crosses)
        top = xp.maximum(top, xp.amax(peaks, 1))
    for axis in mesh.axes:
        if axis.is_dirichlet:
            top = xp.maximum(top, like(sign * float(axis.boundary), start))
    return sign * top[:, None, None]


def _crosses(start: Array, mesh: Mesh) -> list[Array]:
    """Five cells along each axis, (fields, 5, n), round any cell whose headroom could matter."""
    values = to_numpy(start)
    across, along = (axis.padded_indices(2) for axis in mesh.axes)
    top, bottom = values.max((1, 2), keepdims=True), values.min((1, 2), keepdims=True)
    near = np.zeros(mesh.shape, dtype=bool)
    for field, high, low in zip(values, top, bottom, strict=True):
        inside = np.minimum(high - field, field - low)
        bends = np.abs(field[across[1:-3]] + field[across[3:-1]] - 2 * field)
        bends += np.abs(field.take(along[1:-3], 1) + field.take(along[3:-1], 1) - 2 * field)
        near |= bends > 4 * inside  # headroom is at most a quarter of the bends
    i, j = np.divmod(np.flatnonzero(near), mesh.y.size)
    reach = np.arange(5)[:, None]
    return [start[:, across[i + reach], j], start[:, i, along[j + reach]]] if len(i) else []


def _headroom(line: Array) -> Array:
    """Twice what a parabola can rise above its highest cell. A jump or a plateau gets none."""
    rise = line[:, 1:] - line[:, :-1]
    least = namespace(line).amin(rise[:, :-1] - rise[:, 1:], 1).clip(0, None)
    # Only a peak needs it; the comparison has slack for a peak exactly between two cells.
    return ((rise[:, 1] > -least / 2) & (rise[:, 2] < least / 2)) * least / 4
