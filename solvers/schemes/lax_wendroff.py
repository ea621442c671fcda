"""The Lax–Wendroff scheme: second order in space and time, and it rings at jumps."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Array, like, namespace
from ..backends.base import Backend, Slots
from ..backends.stencil import Stencil, Terms
from ..grid import Grid
from .base import Scheme
from .upwind import Upwind

_ALONE = np.eye(2)[:, :, None, None]  # each keeps one axis's part of a coefficient


class LaxWendroff(Scheme):
    """Along x and then along y, u ← u + ν(u₊ − u₋)/2 + ν²(u₊ − 2u + u₋)/2.

    That is the parabola through three cells, read ν cells away, where the value comes from.
    """

    name, order = "lax-wendroff", 2
    stencil = Stencil.centred(1, None)
    buffer_cells = 12
    safety = 0.8
    paced = True  # it sees them at the middle of a step alone
    ringing_remedy = 'It does so at any jump; scheme="weno5" does not.'

    def __init__(self, order: int | None, grid: Grid) -> None:
        super().__init__(order, grid)
        self._grid = grid
        self._periodic = [kind == "periodic" for kind in grid.boundary]

    def in_stages(self) -> Scheme:
        return MacCormack(None, self._grid)

    def step_limit(self, speed: float, stiffness: float) -> float:
        if stiffness:
            return 0.0
        return 1 / speed if speed else math.inf

    def step(self, backend: Backend, terms: Sequence[Terms], dt: float) -> None:
        self.steady_steps(backend, terms[1], dt, 1)

    def steady_steps(self, backend: Backend, terms: Terms, dt: float, count: int) -> None:
        courant = self._halfway(terms.drift * dt)
        square = courant * courant
        # Where the flow stalls, ν² damps nothing, and ripples that it gathers would grow. This is
        # of second order too, and vanishes in a uniform flow or a rotation.
        bend = (square + self._stretching(courant) * (1 - square).clip(0, None)) / 2
        if terms.diffusivity is not None:
            bend = bend + terms.diffusivity * dt
        along_x, along_y = (Terms(courant * keep, bend * keep) for keep in like(_ALONE, bend))
        for _ in range(count):
            backend.stage(Slots(1, 0, 0), 1.0, self.stencil, along_x)
            backend.stage(Slots(0, 1, 1), 1.0, self.stencil, along_y)

    def _halfway(self, courant: Array) -> Array:
        """ν at the middle of each cell's path, which keeps second order where the drift varies.

        The pass along y moves the result of that along x by a whole step, so the latter looks half
        a step back along y.
        """
        x, y = courant
        new_x = x + self._change(x, x / 2, 0) + self._change(x, -y / 2, 1)
        new_y = y + self._change(y, x / 2, 0) + self._change(y, y / 2, 1)
        return namespace(courant).stack([new_x, new_y])

    def _change(self, values: Array, shift: Array, axis: int) -> Array:
        """How `values` change over `shift` cells. Straight lines never raise the largest ν."""
        behind, ahead = self._beside(values, axis)
        return shift * namespace(values).where(shift > 0, ahead - values, values - behind)

    def _stretching(self, courant: Array) -> Array:
        """How much each axis's ν changes across a cell along that axis."""
        pairs = (self._beside(courant[axis], axis) for axis in range(2))
        return namespace(courant).stack([abs(ahead - behind) / 2 for behind, ahead in pairs])

    def _beside(self, values: Array, axis: int) -> list[Array]:
        cells = values.shape[axis]
        beside = np.arange(cells) + np.array([[-1], [1]])
        beside = beside % cells if self._periodic[axis] else beside.clip(0, cells - 1)
        return [values[:, index] if axis else values[index] for index in beside]


class MacCormack(Upwind):
    """Lax–Wendroff in two stages, upwind and then downwind, with the step limit of the first.

    In a uniform flow along one axis it is the same scheme, and it keeps second order with any
    other term.
    """

    name, order = "maccormack", LaxWendroff.order
    stages = (
        Upwind.stages[0],
        Upwind.stages[1]._replace(stencil=replace(Upwind.stencil, dissipation=(-0.5,))),
    )
    monotone = False
    safety, ringing_remedy = LaxWendroff.safety, LaxWendroff.ringing_remedy

    def __init__(self, order: int | None, grid: Grid) -> None:
        super().__init__(order, grid)
        self.dissipation = None  # the stages' cancel
