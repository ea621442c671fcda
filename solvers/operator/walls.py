"""What the sides of a mesh do to the generator in the cells beside them.

Where noise matters within a cell, the rates are fitted to the layer that may lie on a side. Where
the flow is `swift`, any layer is too thin to see, and differences go up to the side itself. Those
are one-sided, and sum by parts. Being dual costs values and masses alike a shift of a thirtieth of
a cell there.
"""

from dataclasses import dataclass
from functools import cached_property
from operator import mul

import numpy as np

from ..arrays import Array, ahead, like, minmod, namespace, part, to_numpy
from ..grid.boundary import SIDE_NAMES
from ..grid.mesh import Mesh
from ..grid.sides import Held, Side, Slot
from .differences import fitted_rate, transfer
from .rates import Rates

_SWIFT = 4  # times the diffusivity
_TO_SIDE = (1.5, -0.5)  # the weights of the first two cells in the value on the side


@dataclass(frozen=True)
class Wall:
    """One side. `axis` is counted from the last, and `end` is 0 or 1."""

    mesh: Mesh
    axis: int
    end: int
    of_mass: bool = False

    @classmethod
    def of(cls, mesh: Mesh, axis: int, of_mass: bool = False) -> list["Wall"]:
        return [] if mesh.axes[axis].wraps else [cls(mesh, axis, end, of_mass) for end in (0, 1)]

    @property
    def side(self) -> Side:
        return self.mesh.axes[self.axis].sides[self.end]

    @property
    def name(self) -> str:
        return SIDE_NAMES[self.axis % self.mesh.ndim][self.end]

    @property
    def outward(self) -> int:
        return 2 * self.end - 1

    def cells(self, depth: int = 0) -> np.ndarray:
        """Marks the free cells that are so far from it."""
        index = np.arange(self.mesh.shape[self.axis])[:: -self.outward]
        return self.mesh.row(index == depth, self.axis) & self.mesh.free

    def layer(self, values: Array, depth: int = 0) -> Array:
        index = range(values.shape[self.axis])[:: -self.outward][: depth + 1][-1]
        return values[part(self.axis, slice(index, index + 1))]

    def on_side(self, values: Array) -> Array:
        """Carried on in a straight line, unless they jump."""
        first, second, third = (self.layer(values, depth) for depth in range(3))
        return first + minmod(first - second, second - third) / 2

    def swift(self, rates: Rates, smooth: np.ndarray) -> np.ndarray:
        """Marks the lines of cells along which paths come or go that fast, and do not pile up."""
        drift, spread = (self.layer(each[self.axis]) for each in rates.plain)
        outlet = sum(
            to_numpy(rates.sides.get(Slot(self.name, k, "share"), 1.0))
            * side.lets_out(self.of_mass)
            for k, (_, side) in enumerate(self.side.parts)
        )
        passes = (outlet > 0.999) | (self.outward * drift < 0)
        faces = ahead(smooth, -self.end, self.axis)
        clear = self.layer(faces) & self.layer(faces, 1) & self.layer(faces, 2)
        return (np.abs(drift) > _SWIFT * spread) & passes & clear

    def one_sided(self, drift: Array, swift: np.ndarray) -> list[tuple[int, Array]]:
        """What is added to the weights, by offset, of the two cells on the first face."""
        out = self.outward * drift * like(swift, drift)
        leaving, coming = out.clip(0, None), -out.clip(None, 0)
        # What keeps masses right where the flow stalls on the side, at no cost to values.
        stalling = (self.layer(out, 1) - self.layer(out)) / 16
        first = like(self.cells(0), drift) * (self.layer((5 * coming + leaving) / 8) + stalling)
        second = like(self.cells(1), drift) * (self.layer((coming + 5 * leaving) / 8, 1) - stalling)
        return [(-self.outward, first), (self.outward, second)]

    def harmonic_mean(self, spread: Array) -> Array:
        """That of a diffusivity over the nearest cells. It is 0 if that falls to 0 on the side."""
        own = self.layer(spread)
        slant = 1 - self.on_side(spread) / namespace(own).where(own > 0, own, 1.0)
        return own * (1 - slant**2).clip(1e-30, None) ** (1 / 3)


class WallCells:
    """An `Approach` to a wall, which is half a cell away. `swift` marks its lines of cells."""

    def __init__(self, wall: Wall, rates: Rates, spread: Array, swift: np.ndarray) -> None:
        self.wall, self.name, self.side = wall, wall.name, wall.side
        self._rates, self._swift = rates, swift
        self._out = wall.outward * rates.drift[wall.axis]
        self._spread = wall.layer(spread)

    @property
    def drained(self) -> Array:
        return self._slow * self.wall.on_side(self._out).clip(0, None) + self._carried

    @cached_property
    def reaching(self) -> Array:
        fitted = fitted_rate(self.wall.layer(self._out), 2 * self._spread)
        is_fitted = like(self.wall.cells(), fitted) - self._conducting / 2
        return is_fitted * fitted + self._carried + self._conducting * self._spread

    @property
    def returning(self) -> Array:
        wall, inward = self.wall, -self.wall.on_side(self._out)
        spread = wall.on_side(self._rates.diffusivity[wall.axis]).clip(0, None)
        spread = self._spread if self._rates.halves else spread
        carried = sum(self._shares) * inward.clip(0, None)
        return self._slow * fitted_rate(inward, 2 * spread) + carried + self._conducting * spread

    def through(self, exchange: Array) -> tuple[Array, Array]:
        wall, width = self.wall, self.wall.mesh.axes[self.wall.axis].spacing
        to_values, to_mass = transfer(wall.layer(self._out), self._spread, 0.5, exchange / width)
        first, both = like(wall.cells(), to_values), self._slow + sum(self._shares)
        return first * to_values / width, both * to_mass / width

    def laid(self, rates: Array) -> Array:
        return rates * self._aperture

    @cached_property
    def _aperture(self) -> Array:
        wall = self.wall
        return like(wall.layer(wall.mesh.aperture(wall.axis, wall.outward)), self._out)

    @cached_property
    def _slow(self) -> Array:
        return like(self.wall.cells() & ~self._swift, self._out)

    @cached_property
    def _conducting(self) -> Array:
        """Diffusion crosses the half cell of swift lines too, unless values have a layer there."""
        wall = self.wall
        lines = self._swift & (wall.of_mass | (to_numpy(wall.layer(self._out)) > 0))
        return like(2 * (wall.cells() & lines), self._out)

    @cached_property
    def _shares(self) -> list[Array]:
        """Those of the first two cells of swift lines, in the value on the side."""
        lines = (share * self.wall.cells(k) * self._swift for k, share in enumerate(_TO_SIDE))
        return [like(each, self._out) for each in lines]

    @property
    def _carried(self) -> Array:
        layers = (self.wall.layer(self._out, k).clip(0, None) for k in range(len(_TO_SIDE)))
        return sum(map(mul, self._shares, layers))


def held_cells(mesh: Mesh, axis: int) -> np.ndarray:
    """1 beside a held side at the start of an axis, and −1 beside one at its end."""
    held = (wall for wall in Wall.of(mesh, axis) if isinstance(wall.side, Held))
    return sum((-wall.outward * wall.cells() for wall in held), np.zeros((1,) * mesh.ndim))
