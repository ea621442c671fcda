"""What a scheme and the time stepper can ask of a back end."""

from typing import NamedTuple, Protocol

from ..arrays import Array
from .feet import Flow
from .kernels import Weights
from .remap import Padded
from .stencil import Stencil, Terms


class Slots(NamedTuple):
    """Which slot a pass writes, which it adds to, and which it differences."""

    out: int
    base: int
    source: int


class Implicit(NamedTuple):
    """A step made of backward Euler steps of θ × dt in a row, whose changes add by `gains`."""

    theta: float
    gains: Weights


class Backend(Protocol):
    """Holds four slots of (fields, nx, ny) values on a mesh. Slot 0 is the solution."""

    slots: list[Array]

    def read(self) -> Array:
        """The solution on the whole mesh. The next step may write over it."""

    def write(self, values: Array) -> None:
        """Replaces the solution."""

    def stage(self, slots: Slots, weight: float, stencil: Stencil, terms: Terms) -> None:
        """out = base + weight × the stencil applied to source."""

    def mix(self, weights: Weights) -> None:
        """Slot 1 becomes this weighted mean of the four."""

    def diffuse(
        self, axis: int, diffusivity: Array, dt: float, bands: Array, rule: Implicit
    ) -> None:
        """An implicit step of diffusion along one axis."""

    def relax(
        self, slots: Slots, share: float, diffusivity: Array, dt: float, bands: list[Array]
    ) -> None:
        """out = base, moved by `share` toward an Euler step of diffusion from source."""

    def interpolate(self, table: Padded, places: Array) -> Array:
        """The table at (2, n) places, in cells from the first centre, as (fields, n)."""

    def feet(self, flow: Flow) -> Array:
        """Where the paths that reach the centres were a step earlier, as such places."""

    def horner(self, weights: Weights, steps: int, stencil: Stencil, terms: Terms) -> None:
        """Steps u ← u + ... w₂L(u + w₁Lu), with an even number of weights."""
        for _ in range(steps):
            source = 0
            for k, weight in enumerate(weights):
                self.stage(Slots(1 + k % 2, 0, source), weight, stencil, terms)
                source = 1 + k % 2
            self.slots[0], self.slots[2] = self.slots[2], self.slots[0]

    def close(self) -> None:
        self.slots.clear()
