"""The whole equation at one time, as the differences of fluxes through the faces of a mesh.

Fluxes are those of a stencil: by default of sixth order, less the damping that makes the drift's
fifth-order upwind. Near a wall or a jump in σ they are fitted, and of second order. The two kinds
of equation differ only in whose coefficients a flux takes: for a density those of the cells that it
reads, so that both sides of a face agree and mass is kept; for values those of the cell that it
changes.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..arrays import Array, largest, like, namespace, to_numpy
from ..backends.banded import Banded, Offset
from ..backends.stencil import Stencil
from ..equation.tables import Coefficients
from ..grid.mesh import Axis, Mesh
from .cross import mixed_derivative
from .exponential import Spectrum, lasting_turn
from .faces import Faces
from .fluxes import FittedFluxes

UPWIND = Stencil.centred(3, dissipation_radius=3)
_JUMP = 0.3  # of the larger σ of two cells


@dataclass(frozen=True)
class Generator:
    """An operator, with the rates at which each held side's value enters the two nearest lines."""

    banded: Banded
    inflows: dict[tuple[int, int], Array]  # by (axis, side): (2, cells along that side)
    spectrum: Spectrum
    free: Array
    compression: float  # the fastest that a level field grows anywhere, decay apart
    fading: float  # the decay that all cells share

    def forcing(self, source: Array, held: dict[tuple[int, int], Array]) -> Array:
        """The rate that does not depend on u, as (1 or fields, nx, ny)."""
        total = (0.0 if source is None else source) * self.free[None]
        for (axis, side), values in held.items():
            if len(values) > len(total):
                total = namespace(total).concatenate([total] * len(values))
            lines = total.swapaxes(1, 2) if axis else total
            for depth, rates in enumerate(self.inflows[axis, side]):
                lines[:, -1 - depth if side else depth] += rates * values
        return total


def spectrum(mesh: Mesh, drift: Array, diffusivity: Array) -> Spectrum:
    """An estimate of a generator's, at less cost than making one."""
    turning, damping, diffusing = (float(np.max(each)) for each in UPWIND.symbol)
    speeds = np.abs(to_numpy(drift))
    (x, y), (across, along) = to_numpy(diffusivity), (a.spacing / a.widths for a in mesh.axes)
    x, y = x * across[:, None] ** 2, y * along**2
    turns = lasting_turn(turning, speeds[0], x) + lasting_turn(turning, speeds[1], y)
    return Spectrum(largest(turns), largest(2 * damping * speeds.sum(0) + diffusing * (x + y)))


class Differences:
    """Makes generators on one mesh. On a line, `ndim` leaves out the second axis.

    If `compact`, every flux is fitted: a sparse solve then fills in less, and no layer wiggles.
    """

    def __init__(
        self, mesh: Mesh, blocked: np.ndarray, conservative: bool, ndim: int, compact: bool = False,
        stencil: Stencil = UPWIND,
    ) -> None:  # fmt: skip
        self.mesh, self.conservative, self.ndim, self.compact = mesh, conservative, ndim, compact
        self.free, self.stencil = ~blocked, stencil
        self.faces = [
            Faces(axis, free if blocked.any() else free[:, :1], stencil.radius)
            for axis, free in zip(mesh.axes, (self.free, self.free.T), strict=True)
        ][:ndim]
        # All but the far rim of each margin, which is no part of the problem.
        rim = 2 * stencil.radius + 1
        self._inner = tuple(
            slice(min(len(a.before), rim), a.size - min(len(a.after), rim)) for a in mesh.axes
        )
        self._reach = 2 if compact else max(stencil.radius, 2)  # a fitted flux's is 2
        self._fluxes: dict[int, tuple[np.ndarray, FittedFluxes]] = {}
        self._mixed: dict[Offset, Array] | None = None

    def __call__(self, given: Coefficients) -> Generator:
        free = like(self.free, given.drift)
        drift = given.drift * free
        weights: dict[Offset, Array] = defaultdict(float)
        inflows, wides = {}, []
        for index, faces in enumerate(self.faces):
            pair = [
                each[index].T if index else each[index]
                for each in (drift, given.diffusivity * free)
            ]
            wides.append(self.wide(faces, pair[1]))
            bands = self._along(index, wides[-1], *pair)
            for side, (line, outward) in enumerate(((0, -1), (-1, 1))):
                if faces.held[side]:
                    beyond = (
                        [self._reach + outward, self._reach + 2 * outward],
                        [line, line - outward],
                    )
                    inflows[index, side] = bands[beyond]
                    bands[beyond] = 0
            for k, band in enumerate(bands, -self._reach):
                weights[(0, k) if index else (k, 0)] += band.T if index else band
        if given.cross is not None:
            self._add_cross(weights, given.cross[0] * free, wides)
        if self.conservative and self.mesh.stretched:  # mass is what a wide cell has more of
            x, y = (axis.widths for axis in self.mesh.axes)
            for a, b in weights:
                weights[a, b] *= like(np.outer(np.roll(x, -a) / x, np.roll(y, -b) / y), free)
        decay = 0 * free if given.decay is None else given.decay[0] * free
        reach = largest(sum(abs(each) for each in weights.values()) + abs(decay))
        gain = self._gain(weights, inflows, free)
        weights[0, 0] = gain - decay
        # Growth is taken in parts, as turning is.
        rates = to_numpy(decay)[self.free]
        damped = given.diffusivity * (given.cross is None)  # a singular G spares some waves
        turning = spectrum(self.mesh, drift, damped).turning
        turning += max(0, -6 * rates.min())
        return Generator(
            Banded(weights, self.ndim),
            inflows,
            Spectrum(turning, reach),
            free,
            max(largest((gain + _entering(inflows, free))[self._inner]), 0.0),
            max(float(rates.min()), 0.0),
        )

    def _gain(
        self, weights: dict[Offset, Array], inflows: dict[tuple[int, int], Array], free: Array
    ) -> Array:
        """The rate at which a level field changes. For values it is 0, but at held edges."""
        if not self.conservative:
            return -_entering(inflows, free)
        # Written so that terms cancel exactly, lest rounding in stiff ones leak mass.
        xp = namespace(free)
        given = {k: xp.roll(each, k, (0, 1)) for k, each in weights.items()}
        lost = sum(given.values())
        noise = 100 * xp.finfo(free.dtype).eps * sum(abs(each) for each in given.values())
        return sum(weights[k] - given[k] for k in weights) + lost * (abs(lost) > noise)

    def wide(self, faces: Faces, diffusivity: Array) -> np.ndarray:
        """The faces that take the stencil's own flux."""
        if self.compact:
            return np.zeros_like(faces.clear)
        if faces.radius == 1:
            return faces.clear
        jumps = sigma_jumps(to_numpy(diffusivity), faces.periodic)
        return faces.clear & ~faces.near(jumps) if jumps.any() else faces.clear

    def _along(self, index: int, wide: np.ndarray, drift: Array, diffusivity: Array) -> Array:
        """The weights of the cells in reach along the first dimension: (bands, cells, lines)."""
        xp, faces = namespace(drift), self.faces[index]
        if (
            axis := faces.axis
        ).stretched:  # u″ in lengths has a part in the slope against the index
            widths = like(axis.widths[:, None] / axis.spacing, drift)
            diffusivity = diffusivity / widths**2
            bent = diffusivity * like(_widening(axis)[:, None], drift) / widths
            drift = drift + bent if self.conservative else drift - bent
        speed, low, high = -drift, like(wide[:-1], drift), like(wide[1:], drift)
        if self.compact:
            bands = xp.stack([0 * speed] * (2 * self._reach + 1))
        else:
            fastest = abs(speed)
            below, above = low * fastest, high * fastest
            if self.conservative:
                fastest = xp.maximum(fastest[faces.cells(-1)], fastest[faces.cells(0)])
                below, above = low * fastest[:-1], high * fastest[1:]
            rows, (value, damping, slope) = [], _face_weights(self.stencil, self._reach)
            for k in range(2 * self._reach + 1):
                a, b = (
                    xp.roll(each, self._reach - k, 0) if self.conservative else each
                    for each in (speed, diffusivity)
                )
                band = a * (low * value[k + 1] - high * value[k])
                band += b * (high * slope[k] - low * slope[k + 1])
                band += below * damping[k + 1]
                band -= above * damping[k]
                rows.append(band)
            bands = xp.stack(rows)
            if self.conservative and faces.radius == 1 and (own := self.stencil.dissipation):
                self._add_damping(bands, (0.5 - own[0]) * fastest * _dammed(faces, speed))
        if not wide.all():
            self._add_fitted(bands, self._fitted(index, wide, speed), speed, diffusivity)
        return bands

    def _add_damping(self, bands: Array, amount: Array) -> None:
        """Adds a flux of `amount` times the fall across each face."""
        bands[self._reach - 1] += amount[:-1]
        bands[self._reach] -= amount[:-1] + amount[1:]
        bands[self._reach + 1] += amount[1:]

    def _fitted(self, index: int, wide: np.ndarray, speed: Array) -> FittedFluxes:
        if index not in self._fluxes or not np.array_equal(self._fluxes[index][0], wide):
            marked = np.broadcast_to(~wide, (len(wide), speed.shape[1]))
            # Beside a three-point stencil, a wall's flux is upwinded as much as all the others.
            own = self.stencil.dissipation if self.stencil.radius == 1 else None
            lean = 1 - 2 * own[0] if own else 1.0
            self._fluxes[index] = (
                wide,
                FittedFluxes(self.faces[index], marked, self.conservative, speed, lean),
            )
        return self._fluxes[index][1]

    def _add_fitted(
        self, bands: Array, fluxes: FittedFluxes, speed: Array, diffusivity: Array
    ) -> None:
        shared = fluxes.of_density(speed, diffusivity) if self.conservative else None
        for behind, sign in (
            (0, 1),
            (1, -1),
        ):  # the cell after each face gains; the one before loses
            row, cells = fluxes.face - behind, (fluxes.cells[3 - behind], fluxes.line)
            flux = fluxes.of_values(speed[cells], diffusivity[cells]) if shared is None else shared
            kept = np.flatnonzero(fluxes.free[3 - behind] & (row >= 0) & (row < len(speed)))
            first = self._reach - 2 + behind
            bands[first : first + 4, row[kept], fluxes.line[kept]] += sign * flux[:, kept]

    def _add_cross(
        self, weights: dict[Offset, Array], cross: Array, wides: list[np.ndarray]
    ) -> None:
        usual = all(wide is faces.clear for wide, faces in zip(wides, self.faces, strict=True))
        if len(self.stencil.curvature) == 1:  # it must not be sharper than the second derivatives
            wides = [np.zeros_like(wide) for wide in wides]
        mixed = self._mixed if usual else None
        mixed = mixed or {k: like(v, cross) for k, v in mixed_derivative(self.faces, wides).items()}
        self._mixed = mixed if usual else self._mixed
        x, y = (axis.spacing / axis.widths for axis in self.mesh.axes)
        cross = cross * like(np.outer(x, y), cross)
        for (a, b), shape in mixed.items():
            here = namespace(cross).roll(cross, (-a, -b), (0, 1)) if self.conservative else cross
            weights[a, b] = weights[a, b] + shape * here


def _entering(inflows: dict[tuple[int, int], Array], free: Array) -> Array:
    """The rate at which each cell gains, if every held side holds 1."""
    total = 0 * free
    for (axis, side), rates in inflows.items():
        (total.T if axis else total)[[-1, -2] if side else [0, 1]] += rates
    return total


@cache
def _face_weights(stencil: Stencil, reach: int) -> list[np.ndarray]:
    """The value, the damping and the slope at face f, from the cells f − reach − 1 to f + reach."""
    parts = (stencil.slope, 1, 1), (stencil.dissipation or (), 1, -1), (stencil.curvature, -1, 1)
    rows = []
    for weights, before, after in parts:
        tails = np.array([sum(weights[k:]) for k in range(reach + 1)], float)
        rows.append(np.concatenate([before * tails[::-1], after * tails]))
    return rows


def _dammed(faces: Faces, speed: Array) -> Array:
    """1 at the last face before a wall that the flow runs into.

    Mass piles up there. Unless that face is upwinded, the pile sends back ripples that grow.
    """
    closed, plain = [kind == "reflecting" for kind in faces.axis.sides], to_numpy(speed)
    passed = [not each and not faces.periodic for each in closed]
    ahead = (plain[faces.cells(0)] > 0) & ~(faces.is_free(1) | faces.at_edge(1, passed))
    behind = (plain[faces.cells(-1)] < 0) & ~(faces.is_free(-2) | faces.at_edge(-1, passed))
    return like((ahead | behind) & faces.clear, speed)


def _widening(axis: Axis) -> np.ndarray:
    """The second derivative of position against index, in cells."""
    weights = np.array([2, -25, 245, -245, 25, -2]) / 180
    return np.convolve(np.pad(axis.gaps, 2, "edge"), weights, "valid")


def sigma_jumps(diffusivity: np.ndarray, periodic: bool) -> np.ndarray:
    """Whether σ jumps between each cell and the next."""
    after = np.roll(diffusivity, -1, 0)
    jumps = np.minimum(diffusivity, after) < (1 - _JUMP) ** 2 * np.maximum(diffusivity, after)
    jumps[-1] &= periodic
    if not jumps.any():
        return jumps
    # Where σ passes smoothly through zero, its steps are as large on either side.
    steps = np.abs(np.sqrt(after) - np.sqrt(diffusivity))
    return jumps & (steps > 2 * np.minimum(np.roll(steps, 2, 0), np.roll(steps, -2, 0)))
