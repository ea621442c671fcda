"""What the sides of a mesh do to the generator in the cells beside them.

Where noise matters within a cell, the rates are fitted to the layer that may lie on a side. Where
the flow is `swift`, any layer is too thin to see, and differences go up to the side itself. Those
are one-sided, and sum by parts. Being dual costs values and masses alike a shift of a thirtieth of
a cell there.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, ahead, like, minmod, namespace, part
from ..grid.edges import Held, Side
from ..grid.mesh import Mesh
from .differences import fitted_rate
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
        passes = self.side.lets_out(self.of_mass) | (self.outward * drift < 0)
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

    def exchange(self, rates: Rates, spread: Array, swift: np.ndarray) -> tuple[Array, Array]:
        """The rates at which paths leave by it, and at which a held value comes in; or None."""
        if not self.side.lets_out(self.of_mass):
            return None, None
        out, fast = self.outward * rates.drift[self.axis], like(swift, spread)
        on_side, slow = self.on_side(out), like(self.cells() & ~swift, spread)
        shares = [fast * like(share * self.cells(k), spread) for k, share in enumerate(_TO_SIDE)]
        # The side is half a cell away.
        fitted = fitted_rate(self.layer(out), 2 * self.layer(spread))
        leaving = slow * self.side.exit_rate(on_side, fitted)
        leaving = leaving + sum(
            share * self.layer(out, k).clip(0, None) for k, share in enumerate(shares)
        )
        if not isinstance(self.side, Held):
            return leaving, None
        if not self.of_mass:
            return leaving, leaving
        fitted = fitted_rate(-on_side, 2 * self.on_side(rates.diffusivity[self.axis]).clip(0, None))
        return leaving, slow * fitted - sum(shares) * on_side.clip(None, 0)

    def harmonic_mean(self, spread: Array) -> Array:
        """That of a diffusivity over the nearest cells. It is 0 if that falls to 0 on the side."""
        own = self.layer(spread)
        slant = 1 - self.on_side(spread) / namespace(own).where(own > 0, own, 1.0)
        return own * (1 - slant**2).clip(1e-30, None) ** (1 / 3)


def held_cells(mesh: Mesh, axis: int) -> np.ndarray:
    """1 beside a held side at the start of an axis, and −1 beside one at its end."""
    held = (wall for wall in Wall.of(mesh, axis) if isinstance(wall.side, Held))
    return sum((-wall.outward * wall.cells() for wall in held), np.zeros((1,) * mesh.ndim))
