"""The points along one axis at which a field was measured."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_DEGREES = 360.0


@dataclass(frozen=True, eq=False)
class Nodes:
    """Rising coordinates, each standing for the cell round it. A single one stands for the axis.

    Coordinates a `cycle` apart are the same place. If `closed`, the nodes go all the way round.
    """

    at: np.ndarray
    cycle: float | None = None
    closed: bool = False

    @property
    def limits(self) -> tuple[float, float]:
        """The outer edges of the first and the last cell, allowing for float32 coordinates."""
        if self.closed or len(self.at) == 1:
            return -np.inf, np.inf
        first, last = 0.501 * np.diff(self.at)[[0, -1]]
        return self.at[0] - first, self.at[-1] + last

    def turned(self, along: np.ndarray) -> np.ndarray:
        """The same places, moved by whole cycles to lie among the nodes."""
        if self.cycle is None:
            return along
        if self.closed:
            return self.at[0] + (along - self.at[0]) % self.cycle
        start, (low, high) = (self.at[0] + self.at[-1] - self.cycle) / 2, self.limits
        return np.where(
            (low <= along) & (along <= high), along, start + (along - start) % self.cycle
        )

    def covers(self, along: np.ndarray) -> np.ndarray:
        along, (low, high) = self.turned(along), self.limits
        return (low <= along) & (along <= high)

    def position(self, along: np.ndarray) -> np.ndarray:
        """As a fractional index. If `closed`, it runs up to the first node's second coming."""
        at = np.append(self.at, self.at[0] + self.cycle) if self.closed and self.cycle else self.at
        return np.interp(self.turned(along), at, np.arange(len(at)))

    def unrolled(self, index: np.ndarray) -> np.ndarray:
        """The coordinates of nodes, which may be counted on round the cycle."""
        laps, within = np.divmod(index, len(self.at))
        return self.at[within] + laps * (self.cycle or 0)

    def nearest(self, along: np.ndarray) -> np.ndarray:
        return np.floor(self.position(along) + 0.5).astype(np.intp) % len(self.at)


class Window(NamedTuple):
    """One axis of a grid."""

    edges: tuple[float, float]
    cells: int
    periodic: bool = False

    @property
    def length(self) -> float:
        return self.edges[1] - self.edges[0]

    @property
    def spacing(self) -> float:
        return self.length / self.cells

    @property
    def centres(self) -> np.ndarray:
        return self.edges[0] + (np.arange(self.cells) + 0.5) * self.spacing

    @property
    def nodes(self) -> Nodes:
        return Nodes(self.centres, self.length if self.periodic else None, self.periodic)


def longitudes(at: np.ndarray, ends_agree: bool) -> tuple[Nodes, np.ndarray]:
    """The nodes of rising longitudes, and the index of each. A region may straddle the seam."""
    order = np.arange(len(at))
    if len(at) > 2 and ends_agree and abs(at[-1] - at[0] - _DEGREES) < 1e-3:
        at, order = at[:-1], order[:-1]
    gaps = np.diff(at, append=at[0] + _DEGREES)
    if gaps[-1] < 1e-3:
        return Nodes(at, _DEGREES if gaps[-1] > -1e-3 else None), order
    if gaps.max() <= 1.5 * np.sort(gaps)[-2]:
        return Nodes(at, _DEGREES, closed=True), order
    first = (gaps.argmax() + 1) % len(at)
    return Nodes(np.append(at[first:], at[:first] + _DEGREES), _DEGREES), np.roll(order, -first)


def round_a_period(at: np.ndarray, window: tuple[float, float]) -> bool:
    """Whether the nodes' cells fill one period of a periodic window, which they overlap."""
    step, (low, high) = (at[-1] - at[0]) / (len(at) - 1), window
    return abs(len(at) * step - (high - low)) < 0.01 * step and at[0] < high and at[-1] > low
