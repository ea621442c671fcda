"""What a generator loses through all the sides, and takes in from them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..arrays import Array, like
from ..grid.mesh import Mesh
from ..grid.sides import Held, Slot
from .cross import central_slope
from .rates import Rates, nothing_like
from .stencil import shifted
from .surface import SurfaceCells
from .walls import Wall, WallCells

Inflow = Callable[[Array], Array]  # from the values on a side to the rates that they add


class BoundaryFluxes:
    """`exits` are the parts of the `loss` that go by each side that is not open, or its parts."""

    def __init__(self, mesh: Mesh, rates: Rates, of_mass: bool) -> None:
        self.mesh, self.rates, self.of_mass = mesh, rates, of_mass
        self.loss = nothing_like(rates.decay)
        self.per_volume = like(1 / np.where(mesh.free, mesh.shares, 1), self.loss)
        self.exits: dict[str, Array] = {}
        self.inflows: list[tuple[Slot, Inflow]] = []

    def add(self, at: WallCells | SurfaceCells) -> None:
        for index, (_, side) in enumerate(at.side.parts):
            slot = partial(Slot, at.name, index)
            share = self.rates.sides.get(slot("share"), 1.0)
            exchange = self.rates.sides.get(slot("exchange"), 0.0)
            if passage := side.passage(at, self.of_mass, exchange):
                account = None if side.is_open else at.side.accounts(at.name)[index]
                self._lose(account, at.laid(share * passage.leaving))
                for role, rate in passage.entering.items():
                    self.inflows.append((slot(role), partial(self._inflow, at, share * rate)))

    def add_slanting(self, pair: tuple[int, int], row_sums: Array) -> None:
        """What held sides add to a mixed derivative, whose rows sum to 0 away from them."""
        walls = [
            (wall, other)
            for axis, other in (pair, pair[::-1])
            for wall in Wall.of(self.mesh, axis - self.mesh.ndim)
            if isinstance(wall.side, Held)
        ]
        count = np.maximum(sum(wall.cells() * 1 for wall, _ in walls), 1)
        for wall, other in walls:
            self._lose(wall.name, -row_sums * like(wall.cells() / count, row_sums))
            inflow = self._slanting(wall, other, self.rates.cross[pair])
            self.inflows.append((Slot(wall.name, 0, "value"), inflow))

    def _lose(self, name: str | None, rate: Array) -> None:
        self.loss = self.loss + rate * self.per_volume
        if name:
            self.exits[name] = self.exits.get(name, 0.0) + rate * self.per_volume

    def _inflow(self, at: WallCells | SurfaceCells, rate: Array, values: Array) -> Array:
        return at.laid(rate * values) * self.per_volume

    def _slanting(self, wall: Wall, other: int, cross: Array) -> Inflow:
        """From the change of a held value along its side."""
        inner, outer = like(-wall.outward * wall.cells(), cross), self.per_volume
        if self.rates.halves:
            inner = inner * cross
        elif self.of_mass:
            inner = inner * wall.on_side(cross)
        else:
            outer = outer * cross
        divergence = central_slope(self.mesh, other - self.mesh.ndim).transposed().like(cross)
        weights = divergence.weights.items()
        return lambda held: outer * sum(w * shifted(inner * held, k) for k, w in weights)
