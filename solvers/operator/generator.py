"""The generator L of the paths on a mesh. Values change by L, and masses by its transpose.

Where the rates are smooth it is of fifth order. At a wall or a jump it is a Markov chain between
neighbours, with rates that are fitted to the drift.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ..arrays import Array, ahead, like, namespace, needs_gradient, part, stacked, to_numpy
from ..grid.mesh import Mesh
from ..grid.sides import Slot
from .banded import Banded
from .boundary import BoundaryFluxes, Inflow
from .cross import along_walls, mixed_derivative
from .differences import FIFTH_ORDER, Differences, fitted_excess
from .rates import Rates, Spectrum
from .resistance import in_series
from .roughness import FAINT, breaks
from .stencil import Offset, Stencil, unit
from .surface import SurfaceCells
from .walls import Wall, WallCells

_JUMP = 0.1  # of the speed with which paths leave a cell
_CALM = 0.01  # the drift at a wall, as a share of the diffusivity, below which it bends nothing
_UPWIND_DRAG = 2.9  # bounds how fast unit drift damps, at any kind of face


@dataclass(frozen=True)
class Generator:
    """`of_values` is L itself. `exits` are the rates of loss by each side that is not open.

    `smooth` marks each axis's faces of high order.
    """

    banded: Banded
    of_values: Banded
    spectrum: Spectrum
    inflows: list[tuple[Slot, Inflow]]
    exits: dict[str, Array]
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
        mesh, terms, fluxes = self.mesh, [], BoundaryFluxes(self.mesh, rates, self.of_mass)
        whole = [mesh.linked[axis] & ~jumps(mesh, rates, axis) for axis in mesh.dims]
        faces = (self._smooth_faces(rates, axis, whole[axis]) for axis in mesh.dims)
        smooth, swift = zip(*faces, strict=True)
        for axis in mesh.dims:
            spread = self._diffusivity(rates, axis)
            for wall, lines in swift[axis].items():
                beside = rates.halves.get((axis % mesh.ndim, wall.outward), spread)
                fluxes.add(WallCells(wall, rates, beside, lines))
            if rates.acts_along(axis):
                weights = self._along(rates, axis, spread, smooth[axis], whole[axis])
                for wall, lines in swift[axis].items():
                    weights += wall.one_sided(rates.drift[axis], lines) if lines.any() else []
                terms += [(unit(axis, k, mesh.ndim), weight) for k, weight in weights]
        if mesh.coast:
            fluxes.add(SurfaceCells(mesh, mesh.coast.patches, rates))
        for pair in rates.cross:
            mixed, row_sums = self._mixed(rates, pair, smooth)
            terms += mixed
            fluxes.add_slanting(pair, row_sums)
        stencil, loss = Stencil(terms), rates.decay + fluxes.loss
        spectrum = spectrum_of(rates, self.differences)
        if mesh.coast:
            stencil = stencil.times(fluxes.per_volume)
        if mesh.coast or rates.sides:  # small cells and gaps are stiffer than the rest
            rows = 2 * sum(map(abs, stencil.weights.values())) + abs(loss)
            spectrum = spectrum._replace(damping=max(spectrum.damping, to_numpy(rows).max()))
        of_values = Banded(stencil.weights, -loss, mesh.shape)
        banded = self._transposed(stencil, loss) if self.of_mass else of_values
        return Generator(banded, of_values, spectrum, fluxes.inflows, fluxes.exits, given, smooth)

    def _smooth_faces(
        self, rates: Rates, axis: int, whole: np.ndarray
    ) -> tuple[np.ndarray, dict[Wall, np.ndarray]]:
        """Those that are `whole`, with no jump; but not next to a wall that may have a layer on it.

        Also which lines of cells are swift at each side.
        """
        mesh, linked, radius = self.mesh, self.mesh.linked[axis], self.differences.radius
        smooth = whole & bool(radius) & _is_uncut(mesh, axis)
        walls = Wall.of(mesh, axis, self.of_mass)
        swift = {wall: wall.swift(rates, smooth & (radius > 1)) for wall in walls}
        if not (walled := ~(linked & ahead(linked, -1, axis))).any():
            return smooth, swift
        drift, spread = (each[axis] for each in rates.plain)
        layered = walled & bool(rates.cross)
        if mesh.coast:
            is_bent = (np.abs(drift) > _CALM * spread) | (not mesh.grid.surface.is_level)
            layered = layered | walled & is_bent
        for wall, lines in swift.items():
            flowing = np.abs(wall.layer(drift)) > _CALM * wall.layer(spread)
            flowing |= not wall.side.is_level
            layered = (layered | wall.cells() & _if_uniform(flowing)) & ~(
                wall.cells() & _if_uniform(lines)
            )
        return smooth & ~layered & ~ahead(layered, 1, axis), swift

    def _along(
        self, rates: Rates, axis: int, spread: Array, smooth: np.ndarray, whole: np.ndarray
    ) -> list[tuple[int, Array]]:
        linked, drift = self.mesh.linked[axis], rates.drift[axis]
        differences = self.differences._replace(radius=self.differences.radius or 1)
        slope, curvature = self._keep(axis, [smooth], lambda: [
            like(weights(linked, smooth, axis), self.template)
            for weights in (differences.slope, differences.curvature)
        ])  # fmt: skip
        on_faces = spread, spread
        if rates.halves:  # with any smooth mean on each link, the same weights give ∂(D∂)
            on_faces = self._conductances(rates, axis)
            links = [
                on_faces[k > 0] if abs(k) == 1 else in_series(spread, ahead(spread, k, axis))
                for k in differences.offsets
            ]
            spread = stacked(links, self.template)
        weights = spread * curvature
        if needs_gradient(drift) or to_numpy(drift).any():
            weights = weights + drift * slope
            if differences.damping:
                weights = weights + differences.damper(abs(drift), smooth, axis)
        terms = list(zip(differences.offsets, weights, strict=True))
        if differences.radius > 1 and drift.shape[axis] > 1:
            terms += differences.closure(drift, smooth, axis)
        if (after := linked & ~smooth).any():
            terms += _fitted(drift, on_faces, after, whole, axis)
        if self.mesh.coast:  # no wider difference spans a cut face
            cut = {k: like(self.mesh.aperture(axis, k), drift) for k in (-1, 1)}
            terms = [(k, weight * cut.get(k, 1.0)) for k, weight in terms]
        return terms

    def _conductances(self, rates: Rates, axis: int) -> tuple[Array, Array]:
        """The diffusivity between each cell and the one before it, and the one after."""
        lower, upper = (rates.halves[axis % self.mesh.ndim, way] for way in (-1, 1))
        after = in_series(upper, ahead(lower, 1, axis))
        return ahead(after, -1, axis), after

    def _diffusivity(self, rates: Rates, axis: int) -> Array:
        """As the cells beside the sides should have it."""
        mesh, spread, xp = self.mesh, rates.diffusivity[axis], namespace(self.template)
        if spread.shape[axis] < 3 or mesh.axes[axis].wraps or rates.halves:
            return spread
        first, last = (wall.harmonic_mean(spread) for wall in Wall.of(mesh, axis))
        return xp.concatenate([first, spread[part(axis, slice(1, -1))], last], axis)

    def _mixed(
        self, rates: Rates, pair: tuple[int, int], smooth: Sequence[np.ndarray]
    ) -> tuple[list[tuple[Offset, Array]], Array]:
        """The weights of the neighbours, and the sums of the rows."""

        def made(inner: Array) -> tuple[list[tuple[Offset, Array]], Array]:
            weights = mixed_derivative(self.mesh, pair, smooth, inner).weights
            kept = [(k, w) for k, w in weights.items() if any(k) and (needs_gradient(w) or w.any())]
            return kept, sum(weights.values())

        cross = rates.cross[pair]
        if rates.halves:
            return made(self._supported(rates, pair, smooth))
        mixed, sums = self._keep(pair, smooth, lambda: made(np.ones((1,) * self.mesh.ndim)))
        return [(k, cross * like(w, cross)) for k, w in mixed], cross * like(sums, cross)

    def _supported(
        self, rates: Rates, pair: tuple[int, int], smooth: Sequence[np.ndarray]
    ) -> Array:
        """Beside a jump, more correlation than the weakest faces allow would be unstable."""
        cross, xp = rates.cross[pair], namespace(self.template)
        for axis in (k - self.mesh.ndim for k in pair):
            own, jump = rates.diffusivity[axis], self.mesh.linked[axis] & ~smooth[axis]
            weakest = own
            for k, face in zip((-1, 0), self._conductances(rates, axis), strict=True):
                weakest = xp.minimum(
                    weakest, xp.where(like(ahead(jump, k, axis), own) > 0, face, own)
                )
            cross = cross * (weakest / xp.where(own > 0, own, 1.0)).clip(1e-30, None) ** 0.5
        return cross

    def _transposed(self, stencil: Stencil, loss: Array) -> Banded:
        """Written so that terms cancel exactly, lest rounding in stiff ones leak mass."""
        arriving = stencil.transposed().weights
        gain = sum(weight - stencil.weights[offset] for offset, weight in arriving.items())
        return Banded(arriving, gain - loss, self.mesh.shape)

    def _keep(self, name: Any, masks: Sequence[np.ndarray], compute: Callable[[], Any]) -> Any:
        """What depends on the masks alone, until they change."""
        key = b"".join(bytes(str(mask.shape), "ascii") + mask.tobytes() for mask in masks)
        if self._kept.get(name, (None,))[0] != key:
            self._kept[name] = key, compute()
        return self._kept[name][1]


def _fitted(
    drift: Array, on_faces: tuple[Array, Array], rough: np.ndarray, whole: np.ndarray, axis: int
) -> list[tuple[int, Array]]:
    """What makes the rates across the `rough` faces exact in a steady layer."""
    marked = rough | ahead(rough, -1, axis)
    down = up = _only_where(marked, fitted_excess, drift, on_faces[0])
    if on_faces[1] is not on_faces[0]:
        up = _only_where(marked, fitted_excess, drift, on_faces[1])
    # Without a jump, both cells take the same, or else a level density would not stay so.
    shared = like(rough & whole, up) * namespace(up).maximum(up, ahead(down, 1, axis))
    broken = like(rough & ~whole, up)
    return [
        (-1, ahead(shared, -1, axis) + ahead(broken, -1, axis) * down),
        (1, shared + broken * up),
    ]


def _is_uncut(mesh: Mesh, axis: int) -> np.ndarray:
    """Whether no cell on either side of a face has a face that is partly closed."""
    cut = np.zeros((1,) * mesh.ndim, bool)
    for other, way in product(mesh.dims if mesh.coast else (), (-1, 1)):
        share = mesh.aperture(other, way)
        cut = cut | (share > 0) & (share < 1)
    return ~(cut | ahead(cut, 1, axis))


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
