"""The generator L of the paths on a mesh. Values change by L, and masses by its transpose.

Where the rates are smooth it is of fifth order. At a wall or a jump it is a Markov chain between
neighbours, with rates that are fitted to the drift.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, ahead, like, namespace, needs_gradient, part, to_numpy
from ..grid.edges import Held
from ..grid.mesh import Mesh
from .banded import Banded
from .cross import along_walls, central_slope, mixed_derivative
from .differences import FIFTH_ORDER, Differences, fitted_excess
from .rates import Rates, Spectrum
from .roughness import FAINT, breaks
from .stencil import Stencil, shifted, unit
from .walls import Wall, held_cells

_JUMP = 0.1  # of the speed with which paths leave a cell
_CALM = 0.01  # the drift at a wall, as a share of the diffusivity, below which it bends nothing
_UPWIND_DRAG = 2.9  # bounds how fast unit drift damps, at any kind of face

Inflow = Callable[[Array], Array]  # from the values on a held side to the rates that they add


@dataclass(frozen=True)
class Generator:
    """`inflows` are by (axis, end). `smooth` marks each axis's faces of high order."""

    banded: Banded
    spectrum: Spectrum
    inflows: dict[tuple[int, int], list[Inflow]]
    rates: Rates
    smooth: Sequence[np.ndarray]


def jumps(mesh: Mesh, rates: Rates, axis: int) -> np.ndarray:
    """The faces along an axis at which its own drift or diffusivity breaks off."""
    drift, spread = (each[axis] for each in rates.plain)
    found = np.zeros((1,) * mesh.ndim, bool)
    if varying := [each for each in (drift, 2 * spread) if each.shape[axis] > 1]:
        speed = np.abs(drift) + 2 * spread
        least = _JUMP * np.maximum(speed, ahead(speed, 1, axis)) + FAINT * mesh.crop(speed).max()
        for each in varying:
            found = found | breaks(each, mesh, axis, least)
    # A jump that is shared between two faces can look straight at one of them.
    return found | ahead(found, -1, axis) & ahead(found, 1, axis)


def spectrum_of(rates: Rates, differences: Differences = FIFTH_ORDER) -> Spectrum:
    turning, _, bend = differences.symbol()
    each = (
        [value] * len(rates.drift) for value in (turning.max(), _UPWIND_DRAG, max(bend, 4) * 1.05)
    )
    return rates.spectrum(*each)


class Generators:
    """Makes them on one mesh, and keeps what does not depend on the rates."""

    def __init__(
        self, mesh: Mesh, of_mass: bool, template: Array, differences: Differences = FIFTH_ORDER
    ) -> None:
        self.mesh = mesh
        self.of_mass = of_mass
        self.template = template
        self.differences = differences
        self._kept: dict[Any, tuple[bytes, Any]] = {}

    def __call__(self, rates: Rates) -> Generator:
        given, rates = rates, along_walls(self.mesh, rates, self.of_mass)
        mesh, terms, loss = self.mesh, [], rates.decay
        inflows: dict[tuple[int, int], list[Inflow]] = {}
        whole = [mesh.linked[axis] & ~jumps(mesh, rates, axis) for axis in mesh.dims]
        faces = (self._smooth_faces(rates, axis, whole[axis]) for axis in mesh.dims)
        smooth, swift = zip(*faces, strict=True)
        for axis in filter(rates.acts_along, mesh.dims):
            drift, spread = rates.drift[axis], self._diffusivity(rates, axis)
            weights = self._along(axis, drift, spread, smooth[axis], whole[axis])
            for wall, lines in swift[axis].items():
                weights += wall.one_sided(drift, lines) if lines.any() else []
                leaving, entering = wall.exchange(rates, spread, lines)
                loss = loss if leaving is None else loss + leaving
                if entering is not None:
                    inflows[axis % mesh.ndim, wall.end] = [entering.__mul__]
            terms += [(unit(axis, k, mesh.ndim), weight) for k, weight in weights]
        for pair, cross in rates.cross.items():
            mixed, row_sums = self._keep(pair, smooth, lambda: self._mixed(pair, smooth))  # noqa: B023
            terms += [(offset, cross * weight) for offset, weight in mixed]
            loss = loss - cross * row_sums
            for axis, other in (pair, pair[::-1]):
                for wall in (
                    w for w in Wall.of(mesh, axis - mesh.ndim) if isinstance(w.side, Held)
                ):
                    inflows.setdefault((axis, wall.end), []).append(
                        self._slanting(wall, other, cross)
                    )
        banded = self._banded(Stencil(terms), loss)
        return Generator(banded, spectrum_of(rates, self.differences), inflows, given, smooth)

    def _smooth_faces(
        self, rates: Rates, axis: int, whole: np.ndarray
    ) -> tuple[np.ndarray, dict[Wall, np.ndarray]]:
        """Those that are `whole`, with no jump; but not next to a wall that may have a layer on it.

        Also which lines of cells are swift at each side.
        """
        mesh, linked, radius = self.mesh, self.mesh.linked[axis], self.differences.radius
        smooth = whole & bool(radius)
        walls = Wall.of(mesh, axis, self.of_mass)
        swift = {wall: wall.swift(rates, smooth & (radius > 1)) for wall in walls}
        if not (walled := ~(linked & ahead(linked, -1, axis))).any():
            return smooth, swift
        drift, spread = (each[axis] for each in rates.plain)
        layered = walled & (held_cells(mesh, axis) != 0) | walled & bool(rates.cross)
        if mesh.grid.obstacles is not None:
            layered = layered | walled & (np.abs(drift) > _CALM * spread)
        for wall, lines in swift.items():
            flowing = np.abs(wall.layer(drift)) > _CALM * wall.layer(spread)
            layered = (layered | wall.cells() & _if_uniform(flowing)) & ~(
                wall.cells() & _if_uniform(lines)
            )
        return smooth & ~layered & ~ahead(layered, 1, axis), swift

    def _along(
        self, axis: int, drift: Array, spread: Array, smooth: np.ndarray, whole: np.ndarray
    ) -> list[tuple[int, Array]]:
        linked = self.mesh.linked[axis]
        differences = self.differences._replace(radius=self.differences.radius or 1)
        slope, curvature = self._keep(axis, [smooth], lambda: [
            like(weights(linked, smooth, axis), self.template)
            for weights in (differences.slope, differences.curvature)
        ])  # fmt: skip
        weights = spread * curvature
        if needs_gradient(drift) or to_numpy(drift).any():
            weights = weights + drift * slope
            if differences.damping:
                weights = weights + differences.damper(abs(drift), smooth, axis)
        terms = list(zip(differences.offsets, weights, strict=True))
        if differences.radius > 1 and drift.shape[axis] > 1:
            terms += differences.closure(drift, smooth, axis)
        if (after := linked & ~smooth).any():
            before = ahead(after, -1, axis)
            excess = _only_where(before | after, fitted_excess, drift, spread)
            # Without a jump, both cells take the same, or else a level density would not stay so.
            shared = namespace(excess).maximum(excess, ahead(excess, 1, axis))
            for k, faces, is_whole in ((-1, before, ahead(whole, -1, axis)), (1, after, whole)):
                own = like(faces & ~is_whole, excess) * excess
                terms.append(
                    (k, own + like(faces & is_whole, excess) * ahead(shared, min(k, 0), axis))
                )
        return terms

    def _diffusivity(self, rates: Rates, axis: int) -> Array:
        """As the cells beside the sides should have it."""
        mesh, spread, xp = self.mesh, rates.diffusivity[axis], namespace(self.template)
        if spread.shape[axis] < 3 or mesh.axes[axis].wraps:
            return spread
        first, last = (wall.harmonic_mean(spread) for wall in Wall.of(mesh, axis))
        return xp.concatenate([first, spread[part(axis, slice(1, -1))], last], axis)

    def _mixed(self, pair: tuple[int, int], smooth: Sequence[np.ndarray]) -> tuple[list, Array]:
        weights = mixed_derivative(self.mesh, pair, smooth).weights
        kept = [(k, like(w, self.template)) for k, w in weights.items() if any(k) and w.any()]
        return kept, like(sum(weights.values()), self.template)

    def _slanting(self, wall: Wall, other: int, cross: Array) -> Inflow:
        """What the change of a held value along its side adds to a mixed derivative."""
        mesh, on_wall = self.mesh, wall.on_side(cross)
        weights = central_slope(mesh, other - mesh.ndim).transposed().weights
        divergence = {k: like(w, self.template) for k, w in weights.items()}
        beside = like(-wall.outward * wall.cells(), self.template)

        def inflow(held: Array) -> Array:
            flux = beside * held * (on_wall if self.of_mass else 1)
            rate = sum(w * shifted(flux, k) for k, w in divergence.items())
            return rate if self.of_mass else cross * rate

        return inflow

    def _banded(self, stencil: Stencil, loss: Array) -> Banded:
        if not self.of_mass:
            return Banded(stencil.weights, -loss, self.mesh.shape)
        # Written so that terms cancel exactly, lest rounding in stiff ones leak mass.
        arriving = stencil.transposed().weights
        gain = sum(weight - stencil.weights[offset] for offset, weight in arriving.items())
        return Banded(arriving, gain - loss, self.mesh.shape)

    def _keep(self, name: Any, masks: Sequence[np.ndarray], compute: Callable[[], Any]) -> Any:
        """What depends on the masks alone, until they change."""
        key = b"".join(bytes(str(mask.shape), "ascii") + mask.tobytes() for mask in masks)
        if self._kept.get(name, (None,))[0] != key:
            self._kept[name] = key, compute()
        return self._kept[name][1]


def _if_uniform(marks: np.ndarray) -> np.ndarray:
    """One mark for all, if they are alike, so that what is built on them stays small."""
    return (
        marks if marks.any() and not marks.all() else marks.ravel()[:1].reshape((1,) * marks.ndim)
    )


def _only_where(marked: np.ndarray, function: Callable[..., Array], *arrays: Array) -> Array:
    """A costly function in the marked cells, and perhaps 0 in the others."""
    shape, xp = np.broadcast_shapes(*(each.shape for each in arrays)), namespace(arrays[0])
    if shape != np.broadcast_shapes(shape, marked.shape):
        return function(*arrays)
    index, found = np.nonzero(np.broadcast_to(marked, shape)), like(np.zeros(shape), arrays[0])
    found[index] = function(*(xp.broadcast_to(each, shape)[index] for each in arrays))
    return found
