"""One step of an explicit scheme, with the whole equation in each of its stages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, is_tensor, largest, like, namespace, needs_gradient, to_numpy
from ..backends.stencil import Stencil
from ..equation.rates import Rates
from ..equation.tables import Coefficients, Tables
from ..schemes.base import Scheme
from .differences import Differences, Generator
from .faces import Faces


class Operator:
    """The rate of change that a stencil gives under some coefficients, on packed values."""

    def __init__(self, differences: Differences, given: Coefficients) -> None:
        self._stencil, self._conservative = differences.stencil, differences.conservative
        drift = given.drift * like(differences.free, given.drift)
        if self._stencil.radius == 1 and not self._conservative:
            drift = _stopped_at_walls(drift, differences.faces)
        self.generator: Generator = differences(given._replace(drift=drift))
        self._line = differences.ndim == 1
        self._axes = [
            self._upwinding(differences, index, drift, given.diffusivity)
            for index in range(0 if self._stencil.is_linear else differences.ndim)
        ]

    def __call__(self, u: Array, scales: Array) -> Array:
        rate = self.generator.banded.rate(u)
        for index, (cells, wide, speeds) in enumerate(self._axes):
            turned = index == 0 and not self._line
            extra = self._nonlinear(u.swapaxes(1, 2) if turned else u, scales, cells, wide, speeds)
            rate = rate + (extra.swapaxes(1, 2) if turned else extra)
        return rate

    def _upwinding(
        self, differences: Differences, index: int, drift: Array, diffusivity: Array
    ) -> tuple[Array, Array, list[Array]]:
        """With the axis last: its cells with ghosts, its wide faces, and the speeds either way."""
        faces, lines = differences.faces[index], slice(1 if self._line else None)
        free = like(differences.free, drift)
        speed, spread = (a[1].T if index else a[0] for a in (-drift, diffusivity * free))
        wide = like(differences.wide(faces, spread), drift)
        if self._conservative:
            speed = (speed[faces.cells(-1)] + speed[faces.cells(0)]) / 2
        speeds = [each[:, lines].T for each in (speed.clip(0, None), speed.clip(None, 0))]
        cells = faces.axis.padded_indices(faces.radius)
        if is_tensor(drift):
            cells = namespace(drift).as_tensor(cells, device=drift.device)
        return cells, wide[:, lines].T, speeds

    def _nonlinear(
        self, u: Array, scales: Array, cells: Array, wide: Array, speeds: list[Array]
    ) -> Array:
        """What the stencil's own face values add to the rate, along the last axis."""
        padded, count = u[..., cells] / scales, u.shape[-1] + 1
        rises = padded[..., 1:] - padded[..., :-1]
        runs = [rises[..., k : k + count] for k in range(rises.shape[-1] - count + 1)]
        rate = 0.0
        for sign, speed in zip((1, -1), speeds, strict=True):
            values = self._stencil.departures(namespace(u).stack(runs[::sign][:-1])) * (sign * wide)
            flux = speed * values if self._conservative else values
            gain = flux[..., :-1] - flux[..., 1:]
            rate = rate + (gain if self._conservative else speed * gain)
        return rate * scales


@dataclass(frozen=True)
class Frozen:
    """The coefficients of one time, with what step control needs to know of them."""

    given: Coefficients
    operators: dict[Stencil | None, Operator]  # by a stage's stencil
    rates: Rates
    decay: float
    drain: float

    @property
    def generator(self) -> Generator:
        return next(iter(self.operators.values())).generator


@dataclass(frozen=True)
class Moment:
    """The equation at one time: the operators, and for each the rate that does not depend on u."""

    frozen: Frozen
    source: Array
    held: dict[tuple[int, int], Array]
    forcings: dict[Stencil | None, Array]


class Stages:
    def __init__(self, scheme: Scheme, tables: Tables, fields: int) -> None:
        self.scheme, self.tables, self.fields = scheme, tables, fields
        where = tables.mesh, tables.blocked, tables.problem.conservative, tables.problem.ndim or 2
        self._differences = {
            stencil: Differences(*where, stencil=stencil or scheme.stencil)
            for stencil in dict.fromkeys(stage.stencil for stage in scheme.stages)
        }
        self._last: Frozen | None = None

    def at(self, s: float) -> Moment:
        given, last = self.tables.coefficients(s), self._last
        if last is None or not all(map(_same, given, last.given)):
            self._last = last = self._frozen(given)
        source, held = self.tables.source(s, self.fields), self.tables.held(s, self.fields)
        forcings = {
            stencil: each.generator.banded.packed(each.generator.forcing(source, held))
            for stencil, each in last.operators.items()
        }
        return Moment(last, source, held, forcings)

    def step(self, u: Array, moments: Sequence[Moment], dt: float) -> Array:
        """Advances packed values. `moments` are the step's start, middle and end."""
        slots, scales = [u] * 4, None if self.scheme.stencil.is_linear else _scales(u)
        for (out, base, source), weight, half_steps, mix, stencil in self.scheme.stages:
            if mix:  # of differences, so that rounding in the weights cannot add mass
                slots[1] = u + sum(w * (slots[k] - u) for k, w in enumerate(mix) if k and w)
            moment = moments[half_steps]
            rate = moment.frozen.operators[stencil](slots[source], scales)
            slots[out] = slots[base] + weight * dt * (rate + moment.forcings[stencil])
        return slots[0]

    def _frozen(self, given: Coefficients) -> Frozen:
        operators = {key: Operator(each, given) for key, each in self._differences.items()}
        free, (x, y) = ~self.tables.blocked, (a.spacing / a.widths for a in self.tables.mesh.axes)
        drift, spread = (free * to_numpy(each) for each in (given.drift, given.diffusivity))
        spread[0] *= x[:, None] ** 2
        spread[1] *= y**2
        return Frozen(
            given,
            operators,
            Rates(drift, spread, largest(abs(drift).sum(axis=0)), largest(spread.sum(axis=0))),
            0.0 if given.decay is None else largest(abs(free * to_numpy(given.decay))),
            max(largest(-each.generator.banded.diagonal()) for each in operators.values()),
        )


def _same(new: Array, old: Array) -> bool:
    """A coefficient that is switched on and off stays the same in between."""
    if new is old:
        return True
    return not (needs_gradient(new) or needs_gradient(old)) and bool((new == old).all())


def _stopped_at_walls(drift: Array, faces: Sequence[Faces]) -> Array:
    """No value comes out of a wall that holds none: a cell would feed on its own slope."""
    moving = np.ones(drift.shape, bool)
    for index, each in enumerate(faces):
        plain, edge = to_numpy(drift[1].T if index else drift[0]), each.at_edge(0, each.held)
        behind, ahead = (each.is_free(-1) | edge)[:-1], (each.is_free(0) | edge)[1:]
        (moving[1].T if index else moving[0])[...] = np.where(plain < 0, behind, ahead) | (
            plain == 0
        )
    return drift * like(moving, drift)


def _scales(u: Array) -> Array:
    """About how much each field varies. A power of two is fixed under a small change."""
    xp, plain = namespace(u), u.detach() if is_tensor(u) else u
    low, high = xp.amin(plain, (1, 2)), xp.amax(plain, (1, 2))
    half = xp.maximum((high - low) / 2, 1e-9 * xp.maximum(-low, high))
    return 2 ** xp.round(xp.log2(xp.where(half > 1e-30, half, 0.5)))[:, None, None]
