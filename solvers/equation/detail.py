"""Finds what the known values do between the points where they were sampled, and averages it."""

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Array, like, namespace, to_numpy
from ..grid import Grid
from ..grid.interpolation import lagrange_weights
from ..grid.resampling import Resampling, lattice, widened
from .coefficient import Coefficient

_FEWEST_PROBES = 96  # along each axis of the window
_MOST_PROBES = 2**22  # of a measured field
_ROUGH = 0.05  # of the values' range: how far a probe may miss the cubic through its neighbours
_LOST = 0.3  # of the values' mean deviation: how far the samples may miss their cells' means
_FAINT = 1e-6  # of the values' range: less is no part of a patch
_SAMPLES = 2**9  # shared among the rough cells, for each cell along the window
_FIBONACCI = (3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610, 987, 1597, 2584)
_OFFSET = 0.382  # of the way to the next probe. It is near no simple fraction, so nothing aliases


class Detail:
    """The cells in which `known` jumps or has a narrow feature, sampled finely.

    `samples` are its (fields, nx, ny) values on the lattice of `coordinates`.
    """

    def __init__(
        self, known: Coefficient, t: float, coordinates: Sequence[np.ndarray], samples: Array,
        grid: Grid,
    ) -> None:  # fmt: skip
        self.samples, self._name = samples, known.name
        self.nbytes = 2 * samples.nbytes  # about, for a Memo
        plain = to_numpy(samples)
        asked = not known.is_level and not known.arrays
        if asked and known.is_pointwise(*lattice(coordinates), t, plain):
            self._marks = _rough_cells(known, t, coordinates, plain, grid)
        else:
            self._marks = np.zeros((1, 1), bool)
        self._i, self._j = i, j = _marked(self._marks)
        self.found = len(i) > 0
        if not self.found:
            return
        samples_in_all = _SAMPLES * max(128, *grid.shape)
        few = len(i) <= samples_in_all
        self._offsets = _scattered(max(21, samples_in_all // len(i)) if few else 0)
        x, y = (
            (along[index, None] + np.gradient(along)[index, None] * offsets).ravel()
            for along, index, offsets in zip(coordinates, (i, j), self._offsets, strict=True)
        )
        xp = namespace(samples)
        fine = xp.stack(
            [xp.broadcast_to(like(c, samples), x.shape) for c in known.components(x, y, t)]
        )
        fine = fine.reshape(len(samples), len(i), -1)
        self._fine = xp.where(xp.isfinite(fine), fine, samples[:, i, j, None])

    def means(self) -> Array:
        """The samples, with each rough cell's mean in place of its centre's value."""
        if not self.found:
            return self.samples
        values = self.samples + 0
        values[:, self._i, self._j] = self._fine.mean(-1)
        # Smooth cells' centres miss their own means, by a sum that is a flux round the rough ones.
        for marks, old, new in self._by_axis(self.samples, values):
            a, b = _marked(marks[1:] ^ marks[:-1])
            for rough, smooth, own in ((a, a + 1, marks[a, b]), (a + 1, a, ~marks[a, b])):
                rough, smooth, line = rough[own], smooth[own], b[own]
                new[:, rough, line] += (old[:, rough, line] - old[:, smooth, line]) / 24
        return values

    def _by_axis(self, old: Array, new: Array) -> list[tuple[np.ndarray, Array, Array]]:
        return [(self._marks, old, new), (self._marks.T, old.swapaxes(1, 2), new.swapaxes(1, 2))]

    def moments(self) -> Array:
        """Values that also keep where in its cell each feature lies. They overshoot at jumps.

        Once diffusion has spread them over a cell, they act as the exact values would.
        """
        values = self.means()
        if not self.found:
            return values
        (nx, ny), i, j = self._marks.shape, self._i, self._j
        inner = (i > 0) & (i < nx - 1) & (j > 0) & (j < ny - 1)
        i, j, fine = i[inner], j[inner], self._fine[:, inner]
        across, along = (np.array(lagrange_weights(offsets + 1, 3)) for offsets in self._offsets)
        weights = (across[:, None] * along).reshape(9, -1).T / fine.shape[-1]
        shares = (fine - fine.mean(-1)[..., None]) @ like(weights, fine)
        spread = values + 0
        for k in range(9):
            spread[:, i + k // 3 - 1, j + k % 3 - 1] += shares[..., k]
        # A cell's mean stands for its whole width, which a value at its centre lacks.
        for marks, old, new in self._by_axis(values, spread):
            a, b = _marked(marks[1:] & marks[:-1])
            flux = (old[:, a + 1, b] - old[:, a, b]) / 24
            new[:, a, b] += flux
            new[:, a + 1, b] -= flux
        return spread

    def notes(self, consequence: str) -> list[str]:
        """A warning if values at the centres alone give a false picture."""
        if not self.found:
            return []
        means = to_numpy(self.means())
        missed = np.abs(means - to_numpy(self.samples))[:, self._i, self._j].sum(1)
        usual = np.median(means[:, ::4, ::4], axis=(1, 2), keepdims=True)
        if not (
            missed > _LOST * np.abs(means - usual).sum((1, 2)) + 1e-12 * abs(usual.ravel())
        ).any():
            return []
        return [f"{self._name} has detail finer than a cell. {consequence} Use a finer grid."]


def _rough_cells(
    known: Coefficient, t: float, coordinates: Sequence[np.ndarray], samples: np.ndarray, grid: Grid
) -> np.ndarray:
    """Probes between the samples, and marks the cells round any that holds a surprise."""
    near = _probed(coordinates, samples, grid)
    marks, nodes = (
        np.zeros(samples.shape[1:], bool),
        [coordinates[0][near[0]], coordinates[1][near[1]]],
    )
    samples = samples[:, near[0], near[1]]
    counts = [min(math.ceil(_FEWEST_PROBES / cells), 8) for cells in grid.shape]
    for field in known.measured:  # a probe for each of its nodes, as far as memory allows
        finest = [np.diff(each.at).min(initial=np.inf) for each in field.axes]
        wanted = np.ceil(np.divide(grid.spacing, finest)).clip(counts, None)
        room = _MOST_PROBES / (len(nodes[0]) * len(nodes[1]) * wanted.prod())
        counts = np.maximum(wanted * min(room, 1) ** 0.5, counts).astype(int).tolist()
    probes = [
        (along[:-1, None] + np.diff(along)[:, None] * (np.arange(count) + _OFFSET) / count).ravel()
        for along, count in zip(nodes, counts, strict=True)
    ]
    seen = known.sample(*lattice(probes), t)
    miss = Resampling.between(nodes, probes, 4)(samples)
    miss -= seen
    # Far out in a margin the values may be much larger, and must not hide what the window holds.
    x, y = (slice(*np.searchsorted(*pair)) for pair in zip(probes, grid.ranges, strict=True))
    size = np.ptp(seen[:, x, y], axis=(1, 2))
    size = np.maximum(size, 1e-3 * np.maximum(samples.max((1, 2)), -samples.min((1, 2))))
    surprising = (np.abs(miss, out=miss) > _ROUGH * size[:, None, None]).any(0)
    i, j = _marked(surprising)
    for di, dj in ((0, 0), (0, 1), (1, 0), (1, 1)):
        marks[near[0].start + i // counts[0] + di, near[1].start + j // counts[1] + dj] = True
    return widened(marks, 1) if len(i) else marks


def _probed(coordinates: Sequence[np.ndarray], samples: np.ndarray, grid: Grid) -> list[slice]:
    """Half a window into the margin, and on over any patch that stands alone farther out.

    Values that go on to the rim, as a wave does, would all look rough in the margin's wide cells.
    """
    rise = np.abs(samples - samples[:, :1, :1])
    peak = rise.max((1, 2), keepdims=True)
    present = (rise > _FAINT * peak).any(0) | (not peak.any())  # level values may hide a spike
    spans = []
    for axis, (along, (low, high)) in enumerate(zip(coordinates, grid.ranges, strict=True)):
        first, last = np.searchsorted(along, [1.5 * low - high / 2, 1.5 * high - low / 2])
        patch = np.flatnonzero(present.any(1 - axis))
        if not peak.any() or (len(patch) and patch[0] > 0 and patch[-1] < len(along) - 1):
            first, last = min(first, max(patch[0] - 2, 0)), max(last, patch[-1] + 3)
        spans.append(slice(first, last))
    return spans


def _marked(marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.divmod(np.flatnonzero(marks), marks.shape[1])  # far faster than np.nonzero


def _scattered(most: int) -> np.ndarray:
    """(2, n) offsets in a cell: a Fibonacci lattice, which resolves an edge at any angle."""
    k = max(1, int(np.searchsorted(_FIBONACCI, most, "right")) - 1)
    index = np.arange(count := _FIBONACCI[k])
    return (np.array([index, index * _FIBONACCI[k - 1] % count]) + 0.5) / count - 0.5
