"""An equation in plain units, and the dice that draw its parts.

X, Y and Z run over [−1, 1]. S runs over [0, 1], in the direction in which the equation is solved.
Each coefficient is a text that is both a formula and NumPy code.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

FUNCTIONS = {name: getattr(np, name) for name in ("sin", "cos", "tanh", "exp", "abs", "hypot")}
KINDS = ("open", "periodic", "reflecting", "outflow")  # any other side is a held value
HALO = 3  # cells beyond the window in which a reference is read too, since a front may lie there
_compiled = lru_cache(256)(lambda text: compile(text, "<coefficient>", "eval"))


def evaluate(text, points, time=0.0):
    names = {**FUNCTIONS, **dict(zip("XYZ", points, strict=False)), "S": time, "pi": np.pi}
    return eval(_compiled(text), names) + np.zeros(np.broadcast_shapes(*map(np.shape, points)))


class Exchange(NamedTuple):
    """The parts of a Flux, and the unit normal of its surface."""

    inflow: str
    exchange: str
    outside: str
    normal: list


@dataclass
class Problem:
    form: str  # "terminal", "initial" or "density"
    shape: tuple
    sides: list  # a pair for each axis
    velocity: list
    sigma: list  # one for each axis, or the rows of G
    known: str = "0"
    source: str = "0"
    decay: str = "0"
    obstacles: str = "0"
    steady: bool = False
    breaks: tuple = (0.0, 1.0)  # the times at which pulses begin and end
    fickian: bool = False  # whether `sigma` holds a diffusivity for each axis
    surface: object = None  # the obstacles' kind of side; without one, they are whole cells
    point: list | None = None  # where a unit of mass is released

    def centres(self):
        return np.ix_(*((np.arange(n) + 0.5) * 2 / n - 1 for n in self.shape))

    def blocked(self):
        return evaluate(self.obstacles, self.centres(), 1.0) > 0


class Reference(NamedTuple):
    u: np.ndarray  # at the centres
    doubt: np.ndarray  # its own error there
    fine: np.ndarray  # on the lattice, with NaN in obstacles
    mass: float | None = None  # if the lattice cannot tell it


def points_per_cell(shape):
    return (32, 8, 4)[len(shape) - 1]


def lattice(shape):
    """Points on which fronts are sought. They include the cells' centres and faces."""
    m = points_per_cell(shape)
    return [np.arange(-HALO * m, (n + HALO) * m + 1) * 2 / (n * m) - 1 for n in shape]


def at_centres(fine):
    m = points_per_cell(fine.shape)
    return fine[(slice(HALO * m + m // 2, -HALO * m, m),) * fine.ndim]


class Dice:
    def __init__(self, *seed):
        self.rng, self.breaks = np.random.default_rng(seed), (0.0, 1.0)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def chance(self, share):
        return bool(self.rng.random() < share)

    def between(self, low, high):
        return round(float(self.rng.uniform(low, high)), 4)

    def signed(self, low=0.3, high=1.2):
        return self.pick(1, -1) * self.between(low, high)

    def size(self, low, high):
        return float(f"{np.exp(self.rng.uniform(np.log(low), np.log(high))):.3g}")

    def form(self):
        return self.pick("terminal", "initial", "density")

    def shape(self, axes):
        low, high = ((32, 256), (24, 64), (12, 20))[axes - 1]
        cells = [round(self.size(low, high)) for _ in range(axes)]
        return tuple(cells if self.chance(0.5) else cells[:1] * axes)

    def noise(self):
        """A size of σ: none, tiny, usual or large."""
        usual = self.size(0.1, 0.7)
        return self.pick(0, self.size(0.002, 0.05), usual, usual, usual, self.size(1, 2.5))

    def matrix(self, axes):
        """A G of size about 1, which is singular one time in three."""
        rank = self.pick(axes, axes, max(axes - 1, 1))
        return [[self.signed(0.2, 0.9) * (j < rank) for j in range(axes)] for _ in range(axes)]

    def pulse(self, effect, noise=False, smooth=False):
        """However brief it is, its integral is about `effect`; for noise, that of its square."""
        width, when = self.size(1e-5, 0.1), self.between(0.1, 0.85)
        end = round(when + width, 9)
        shape, times = f"(S>{when})*(S<{end})", (when, end)
        if smooth and self.chance(0.5):
            shape = f"2*exp(-((S-{when})/{width / 4:.4g})**2)"
            times = (when - width, when, end)
        self.breaks = tuple(sorted({*self.breaks, *times}))
        return f"{effect / width ** (0.5 if noise else 1):.4g}*{shape}"

    def slant(self, names):
        """A coordinate across a random line or plane, in lengths of about 1."""
        return f"({'+'.join(f'{self.signed(0.4, 1)}*{x}' for x in names)}+{self.signed(0, 0.4)})"

    def spike(self, names, width):
        """A bump or a block of height 1."""
        squares = "+".join(f"({x}+{self.signed(0, 0.7)})**2" for x in names)
        return self.pick(f"exp(-({squares})/{width**2:.4g})", f"1.0*({squares}<{width**2:.4g})")

    def jump(self, names):
        """0 or 1, on the two sides of a straight or a curved edge."""
        squares = "+".join(f"({x}+{self.signed(0, 0.4)})**2" for x in names)
        return self.pick(f"1.0*({self.slant(names)}>0)", f"1.0*({squares}<{self.size(0.08, 0.4)})")

    def values(self, names, thin):
        """Something that is not negative: smooth, or with a jump or a spike of width `thin`."""
        wave = f"(1+sin({self.between(2, 6)}*{self.slant(names)}))"
        spike = f"{(0.3 / thin) ** len(names):.3g}*{self.spike(names, thin)}"
        bump, jump = self.spike(names, self.size(0.2, 0.6)), self.jump(names)
        return self.pick(wave, bump, jump, f"{jump}*{wave}", spike)
