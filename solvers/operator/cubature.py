"""Integrates coefficients over the cells in which a sample at the centre will not do.

Such a cell is halved again and again, wherever samples disagree or bounds leave room for a spike.
"""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, like, namespace, no_gradients, stacked, summed_by, to_numpy
from ..grid.interpolation import lagrange_weights
from ..grid.mesh import Mesh
from ..intervals import Interval
from .roughness import HIDDEN, Survey, leeway

_INSET = 0.98  # of the way to a box's corners, where it is sampled
_OF_MASS = 3  # times the tolerance: the share of the whole integral that all boxes may doubt
# At most so many, and more for each rough cell: if it is made once, and if at each time.
_BOXES = (2**15, 24), (2**11, 1)
_LAYERS = 3  # of rough cells, across the mesh
_MOST_ROUNDS = 200
_A_ROUND, _A_POINT = 2e5, 80  # of work
_NEIGHBOURS = (-1, 0, 1)


class _Boxes(NamedTuple):
    """Each array has a last axis over the boxes. Places are on the mesh."""

    owner: np.ndarray
    middle: np.ndarray  # (axis, boxes)
    width: np.ndarray
    means: np.ndarray  # (components, boxes)
    bend: np.ndarray  # how far each may be off, as samples tell
    room: np.ndarray  # and how far past those the bounds reach

    def __call__(self, index: np.ndarray) -> "_Boxes":
        return _Boxes(*(each[..., index] for each in self))


class Cubature:
    """The rough `cells` of some coefficients at one time, as flat indices, with points in each.

    Each point has an `owner` among the cells, a weight, and `values` as (components, points).
    `hides` says that some cell holds what no centre shows.
    """

    def __init__(
        self,
        survey: Survey,
        tolerance: float,
        earlier: "Cubature | None" = None,
        within: Any = True,
    ) -> None:
        """Only cells `within` count. It goes on from an `earlier` time with the same rough ones."""
        self.survey, self.mesh = survey, (mesh := survey.mesh)
        self._given, self._t, self._samples = survey.given, survey.t, survey.samples
        plain, self._scales = survey.plain, survey.scales
        broken, excess = survey.roughness()
        # If more than a few surfaces are rough, a finer mesh is the better remedy.
        base, each = _BOXES[any(given.depends_on_time for given in self._given)]
        surfaces = _LAYERS * mesh.size ** (1 - 1 / mesh.ndim)
        within = np.any(
            within, tuple(np.flatnonzero(np.equal(mesh.shape, 1))[: np.ndim(within)]), keepdims=True
        )
        self.cells = _roughest((broken + excess) * within, mesh, int(base / 2 + each * surfaces))
        self._most = len(self.cells) + int(base + each * min(len(self.cells), surfaces))
        self.hides, self.work, self._searched = False, 0.0, self.cells
        self._boxes: _Boxes
        self._derived: dict[str, Any] = {}
        if not len(self.cells):
            return
        self._centres = self._in_cells(plain)
        corners = np.array([*product((-1, 1), repeat=mesh.ndim), (0,) * mesh.ndim]).T
        self._pattern = _INSET / 2 * corners
        share = 1 / (3 * _INSET**2)  # of the corners, with which the rule is exact for cubics
        self._rule = np.append(np.full(2**mesh.ndim, share / 2**mesh.ndim), 1 - share)
        with no_gradients():
            if earlier and np.array_equal(earlier._searched, self.cells):
                boxes = self._examined(*earlier._boxes[:3])
            else:
                middle = np.array(np.unravel_index(self.cells, mesh.shape)) + 0.5
                boxes = self._examined(np.arange(len(self.cells)), middle, np.ones_like(middle))
            self._boxes = boxes = self._subdivided(boxes, plain, tolerance)

        # Bounds that were merely too wide leave a cell with its sample.
        allowed = self._in_cells(
            [leeway(*each) for each in zip(plain, [mesh] * len(plain), self._scales, strict=True)]
        )
        strays = (
            np.abs(boxes.means - self._centres[:, boxes.owner]) > allowed[:, boxes.owner]
        ).any(0)
        kept = np.bincount(boxes.owner, strays, len(self.cells)) > 0
        self.hides, kept = bool(kept.any()), kept | self._in_cells([broken])[0]
        self._settle(boxes(kept[boxes.owner]), kept)

    def derived(self, name: str, compute: Callable[[], Any]) -> Any:
        """What is made of it is kept, since it may serve for many times."""
        if name not in self._derived:
            self._derived[name] = compute()
        return self._derived[name]

    def means(self, values: Array, weights: Array = 1.0) -> Array:
        """(rows, cells) means of values at the points, which may have further `weights`."""
        weights = like(self.weights, values) * weights
        sums = summed_by(
            self.owner, namespace(values).vstack([values * weights, weights]), len(self.cells)
        )
        return sums[:-1] / sums[-1]

    def least(self, values: Array) -> Array:
        """For each point, the least of the values in its cell."""
        plain, found = to_numpy(values), np.full(len(self.cells), np.inf)
        np.minimum.at(found, self.owner, plain)
        points, chosen = np.flatnonzero(plain == found[self.owner]), np.zeros(len(found), np.intp)
        chosen[self.owner[points]] = points
        return values[chosen[self.owner]]

    def median_around(self, samples: Array) -> Array:
        """Of one component, over each rough cell and those round it."""
        flat = (samples + like(np.zeros(self.mesh.shape), samples)).reshape(-1)
        steps = np.array(list(product(_NEIGHBOURS, repeat=self.mesh.ndim)))
        around = np.array([self._neighbours(step) for step in steps])
        middle = to_numpy(flat)[around].argsort(0)[len(steps) // 2]
        return flat[around[middle, np.arange(len(middle))]]

    def replaced(self, samples: Array, means: Array) -> Array:
        """One component's samples, with each rough cell's mean in place of its own."""
        if math.prod(samples.shape) == 1 and np.allclose(
            to_numpy(means), to_numpy(samples), 1e-12, 0
        ):
            return samples  # it stays level, and so small
        flat = (samples + like(np.zeros(self.mesh.shape), samples)).reshape(-1)
        flat[self.cells] = means
        return flat.reshape(self.mesh.shape)

    def with_moments(self, samples: Array) -> Array:
        """(components, ...) samples, changed to keep the size, place and width of each feature.

        They overshoot at a jump, but act as the exact values would once they have spread a little.
        Each rough cell hands what the parabolas through the samples miss to its neighbours.
        """
        shape, flat = self.mesh.shape, samples.reshape(len(samples), -1)
        steps = np.array(list(product(_NEIGHBOURS, repeat=len(shape))))
        around = np.array([self._neighbours(step) for step in steps])
        shares = [np.array(lagrange_weights(each, _NEIGHBOURS)) for each in self.offsets]
        nodes, weights = np.polynomial.legendre.leggauss(3)
        parabolas = np.array(lagrange_weights(nodes / 2, _NEIGHBOURS))
        overlap = (parabolas * weights / 2) @ parabolas.T
        total = flat
        for step, targets in zip(steps + 1, around, strict=True):
            share = self.weights * math.prod(each[k] for each, k in zip(shares, step, strict=True))
            found = summed_by(self.owner, self.values * like(share, flat), len(self.cells))
            known = like(overlap[step, steps + 1].prod(1), flat) @ flat[:, around]
            total = total + summed_by(targets, found - known, flat.shape[1])
        return total.reshape(samples.shape)

    def _neighbours(self, step: np.ndarray) -> np.ndarray:
        """Of each rough cell. Along an axis on which the way is barred, it stays where it is."""
        shape, index = self.mesh.shape, list(np.unravel_index(self.cells, self.mesh.shape))
        for axis, way in enumerate(step.tolist()):
            moved = [*index[:axis], (index[axis] + way) % shape[axis], *index[axis + 1 :]]
            passes = np.broadcast_to(self.mesh.linked[axis], shape)[
                tuple(moved if way < 0 else index)
            ]
            index[axis] = np.where(passes, moved[axis], index[axis])
        return np.ravel_multi_index(index, shape)

    def _subdivided(self, boxes: _Boxes, plain: list[np.ndarray], tolerance: float) -> _Boxes:
        usual = np.array([[np.median(each)] for each in plain])
        mass = np.array(
            [np.abs(each - level).mean() for each, level in zip(plain, usual, strict=True)]
        )
        mass = (mass * self.mesh.size - np.abs(self._centres - usual).sum(1)).clip(
            0
        )  # of the others
        worth = 1 / self._in_cells([self.mesh.volumes])[0]
        for _ in range(_MOST_ROUNDS):
            volume = boxes.width.prod(0)
            found = np.abs(boxes.means - usual) * volume
            found = summed_by(boxes.owner, found, len(self.cells))
            size = np.minimum(
                np.maximum(self._scales, found.max(1)),
                _OF_MASS * (mass + found.sum(1)) / len(volume),
            )
            with np.errstate(over="ignore"):
                unit = tolerance * size[:, None] + 1e-300
                urgency = ((boxes.bend + boxes.room) * volume / unit).max(0).clip(None, 1e300)
            urgency *= boxes.width.min(0) > 1e-12
            # The most urgent go first, since what they find sets the scale for the rest.
            chosen = np.flatnonzero(
                urgency > max(1.0, 1e-6 * urgency[urgency < 1e300].max(initial=0))
            )
            chosen = chosen[np.argsort(-(urgency * worth[boxes.owner])[chosen])]
            chosen = chosen[: max(self._most - len(volume), 0) // 2]
            if not len(chosen):
                break
            rest = boxes(np.delete(np.arange(len(volume)), chosen))
            halves = self._halved(boxes(chosen), size + 1e-300)
            boxes = _Boxes(*(np.concatenate(pair, -1) for pair in zip(rest, halves, strict=True)))
        return boxes

    def _halved(self, boxes: _Boxes, size: np.ndarray) -> _Boxes:
        """Each along the axis whose halves differ most from it; or else along its longest."""
        ndim, count = boxes.width.shape
        cuts = np.eye(ndim)[:, :, None, None]  # (coordinate, axis that is cut, half, box)
        width = boxes.width[:, None, None] * (1 - cuts / 2) * np.ones((2, 1))
        middle = boxes.middle[:, None, None] + cuts * width * np.array([[-0.5], [0.5]])
        owner = np.tile(boxes.owner, 2 * ndim)
        halves = self._examined(owner, middle.reshape(ndim, -1), width.reshape(ndim, -1))
        with np.errstate(over="ignore", invalid="ignore"):
            news = sum(
                np.abs(getattr(halves, name) - np.tile(getattr(boxes, name), 2 * ndim))
                for name in ("means", "bend", "room")
            )
            news = np.nan_to_num(news / size[:, None]).clip(1e-9, 1e290).max(0)
        best = np.argmax(news.reshape(ndim, 2, count).sum(1) * boxes.width**0.5, axis=0)
        # A whole cell whose mean no cut changes much holds a smooth field, however curved.
        change = np.abs(halves.means.reshape(-1, ndim, 2, count).mean(2) - boxes.means[:, None])
        halves = halves(((2 * best + np.arange(2)[:, None]) * count + np.arange(count)).ravel())
        most = np.where(boxes.width.min(0) == 1, 8 * change.max(1), np.inf)
        return halves._replace(bend=np.minimum(halves.bend, np.tile(most, 2)))

    def _examined(self, owner: np.ndarray, middle: np.ndarray, width: np.ndarray) -> _Boxes:
        self.work += _A_ROUND + _A_POINT * len(owner) * len(self._rule)
        values = to_numpy(self._at(owner, self._places(middle, width), np.empty(0)))
        values = values.reshape(len(values), -1, len(owner))
        means, top, bottom = self._rule @ values, values.max(1), values.min(1)
        bend, room = 3 * np.abs(means - values[:, -1]), np.zeros(means.shape)
        low, high = (self._coordinates(middle + way * (0.5 - 1e-7) * width) for way in (-1, 1))
        for k, bound in enumerate(self._bounds(list(map(Interval, low, high)))):
            if bound is not None:
                beyond = np.fmax(bound.high - top[k], bottom[k] - bound.low) - (top[k] - bottom[k])
                room[k] = np.where(beyond > HIDDEN * self._scales[k], beyond, 0)
        return _Boxes(owner, middle, width, means, bend, room)

    def _settle(self, boxes: _Boxes, kept: np.ndarray) -> None:
        places = self._places(boxes.middle, boxes.width)
        self.values: Array = self._at(boxes.owner, places, self._samples[0]) if kept.any() else None
        self.cells, owner = self.cells[kept], (np.cumsum(kept) - 1)[boxes.owner]
        self.owner = np.tile(owner, len(self._rule))
        self.weights = np.outer(self._rule, boxes.width.prod(0)).ravel()
        self.points = self._coordinates(places)
        self.offsets = (
            places - 0.5 - np.array(np.unravel_index(self.cells[self.owner], self.mesh.shape))
        )
        # A cell is cut most finely across the layers in it.
        self.across = np.array(
            [np.bincount(owner, width**-2.0, len(self.cells)) for width in boxes.width]
        )
        self.across = self.across**2 / (self.across**2).sum(0)

    def _places(self, middle: np.ndarray, width: np.ndarray) -> np.ndarray:
        return (middle[:, None] + self._pattern[..., None] * width[:, None]).reshape(len(width), -1)

    def _at(self, owner: np.ndarray, places: np.ndarray, template: Array) -> Array:
        """Where a coefficient is undefined, its cell's sample stands in."""
        point = self._coordinates(places)
        parts = [part for each in self._given for part in each.components(point, self._t)]
        values, xp = stacked(parts, template, places.shape[1:]), namespace(template)
        if (finite := xp.isfinite(values)).all():
            return values
        return xp.where(
            finite, values, like(np.tile(self._centres[:, owner], len(self._rule)), values)
        )

    def _bounds(self, box: list[Interval]) -> list[Interval | None]:
        return [bound for each in self._given for bound in each.bounds(box, self._t)]

    def _coordinates(self, places: np.ndarray) -> list[np.ndarray]:
        return [axis.coordinate(each) for axis, each in zip(self.mesh.axes, places, strict=True)]

    def _in_cells(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        index = np.unravel_index(self.cells, self.mesh.shape)
        return np.array([np.broadcast_to(each, self.mesh.shape)[index] for each in arrays])


def _roughest(roughness: np.ndarray, mesh: Mesh, most: int) -> np.ndarray:
    """Paths seldom reach a margin's wide cells, so those come last."""
    if not roughness.any():
        return np.empty(0, np.intp)
    ranks = np.broadcast_to(roughness * mesh.free / mesh.volumes, mesh.shape).ravel()
    cells = np.flatnonzero(ranks)
    return np.sort(cells[np.argsort(-ranks[cells], kind="stable")[:most]])
