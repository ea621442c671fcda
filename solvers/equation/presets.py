"""Ready-made problems, for the command line and for demonstrations."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ..formula import Formula
from ..grid import Grid
from .problem import FORMS
from .transport import TransportEquation


@dataclass(frozen=True)
class Preset:
    """An equation, its grid, and the σ to try. A `window` of two numbers serves each axis."""

    velocity: Any
    terminal: Any
    sigmas: dict[str, Any]
    window: tuple[float, ...] = (-1.0, 1.0)
    boundary: Any = "open"
    _: KW_ONLY
    initial: Any = None
    density: Any = None
    source: Any = None
    decay: Any = None
    end_time: float = 1.0
    steady: bool = False
    shape: tuple[int, ...] = (128, 128)
    obstacles: Any = None
    diffusivity: Any = None  # if there is one, the `sigmas` take its place

    def grid(self) -> Grid:
        edges = np.resize(self.window, (len(self.shape), 2)).tolist()
        x, y, z = edges + [None] * (3 - len(edges))
        return Grid(x, y, self.shape, self.boundary, self.obstacles, z_range=z)

    def equation(self) -> TransportEquation:
        velocity = self.velocity
        if isinstance(velocity, _Recording):
            velocity = velocity.on(self.grid(), self.end_time)
        names = *FORMS, "diffusivity", "source", "decay", "end_time"
        return TransportEquation(velocity, **{name: getattr(self, name) for name in names})


@dataclass(frozen=True)
class _Recording:
    """A flow as an instrument would give it: an array of evenly spaced frames."""

    formula: str
    frames: int

    def on(self, grid: Grid, end_time: float) -> np.ndarray:
        flow, cells = Formula(self.formula), grid.mesh()
        return np.array([flow(cells, t) for t in np.linspace(0, end_time, self.frames)])


def _random_waves(seed: int, most: int, peak: float) -> Callable[..., np.ndarray]:
    """A smooth random function on the periodic unit square, within about ±`peak`.

    It is a formula's worth of waves, so that every grid samples the same function.
    """
    k = np.arange(-most, most + 1)
    parts = np.random.default_rng(seed).standard_normal((2, len(k), len(k)))
    radius = np.hypot(k[:, None], k)
    amplitudes = (parts[0] + 1j * parts[1]) * ((radius > 0) & (radius <= most))
    amplitudes /= np.sqrt((np.abs(amplitudes) ** 2).sum() / 2)

    def waves(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        total = np.zeros(np.shape(x), complex)
        turn_x, turn_y = np.exp(2j * np.pi * x), np.exp(2j * np.pi * y)
        for row in amplitudes:  # Horner's rule in both directions
            total = total * turn_x + np.polyval(row, turn_y)
        return peak * np.tanh(0.8 * (total / (turn_x * turn_y) ** most).real)

    return waves


def _constants(*sigmas: float) -> dict[str, Any]:
    return {f"σ = {sigma:g}": sigma for sigma in sigmas}


def _random_field() -> Preset:
    """After EnResNet (Wang et al., 2019) and PDE+: rough values in [−1, 1], on a random flow."""
    adaptive = "0.01 + 0.09 * exp(-4 * (cos(pi*x)^2 + cos(pi*y)^2)^2)"
    return Preset(
        velocity=(_random_waves(1, 2, 0.15), _random_waves(2, 2, 0.15)),
        terminal=_random_waves(0, 7, 1.0),
        sigmas={**_constants(0, 0.01, 0.1), "adaptive σ": adaptive},
        window=(0.0, 1.0),
        boundary="periodic",
    )


def _island() -> Preset:
    """Dye from an inlet, on the potential flow past a cylinder of radius 0.3."""
    strength = "0.09 / max(x^2 + y^2, 0.09)^2"
    walls = {"bottom": "reflecting", "top": "reflecting"}
    return Preset(
        f"1 - (x^2 - y^2) * {strength}, -2*x*y * {strength}",
        None,
        _constants(0.02, 0.06, 0.15),
        window=(-1.5, 2.5, -1.0, 1.0),
        boundary={"left": "exp(-8 * y^2)", "right": "outflow", **walls},
        initial=0,
        end_time=4.0,
        shape=(192, 96),
        obstacles="hypot(x, y) < 0.3",
    )


def _gyres() -> Preset:
    """The double gyre of Shadden, Lekien and Marsden (2005), through one sway."""
    sway = "0.25 * sin(2*pi*t)"
    phase, slope = f"pi * (x + {sway} * x * (x - 2))", f"(1 + {sway} * (2*x - 2))"
    flow = f"-1.5 * sin({phase}) * cos(pi*y), 1.5 * cos({phase}) * sin(pi*y) * {slope}"
    return Preset(
        _Recording(flow, 33),
        None,
        _constants(0.06, 0.12, 0.25),
        window=(0.0, 2.0, 0.0, 1.0),
        boundary="reflecting",
        initial="tanh(4 * (x - 1))",
        shape=(128, 64),
    )


PRESETS: dict[str, Callable[[], Preset]] = {
    # Zalesak's slotted disc, through a quarter turn.
    "rotation": lambda: Preset(
        "-pi/2 * y, pi/2 * x",
        "hypot(x - 0.45, y) < 0.35 and (abs(y) > 0.07 or x > 0.6)",
        _constants(0, 0.03, 0.1),
    ),
    "shear": lambda: Preset("y, 0", "sin(2*pi*x) * sin(2*pi*y) > 0", _constants(0, 0.03, 0.1)),
    # The single vortex of Bell, Colella and Glaz.
    "vortex": lambda: Preset(
        "2 * sin(pi*x)^2 * sin(2*pi*y), -2 * sin(2*pi*x) * sin(pi*y)^2",
        "hypot(x - 0.5, y - 0.75) < 0.15",
        _constants(0, 0.02, 0.06),
        window=(0.0, 1.0),
        boundary="reflecting",
    ),
    "random": _random_field,
    # A unit of mass spirals inward, as an Ornstein–Uhlenbeck process does.
    "cloud": lambda: Preset(
        "-x - 2*y, 2*x - y",
        None,
        _constants(0.2, 0.35, 0.5),
        window=(-2.0, 2.0),
        density="4/pi * exp(-4 * ((x - 1)^2 + y^2))",
    ),
    # A chimney gives off a unit of mass in each unit of time, and it decays downwind.
    "plume": lambda: Preset(
        "1, 0",
        None,
        _constants(0.05, 0.15, 0.3),
        window=(-1.0, 3.0, -1.0, 1.0),
        density=0,
        source="25/pi * exp(-25 * (x^2 + y^2))",
        decay=0.5,
        end_time=2.0,
        shape=(128, 64),
    ),
    # The stationary law in a double well.
    "wells": lambda: Preset(
        "x - x^3, -y",
        None,
        _constants(0.5, 0.7, 1),
        window=(-2.5, 2.5),
        density="4/pi * exp(-4 * (x^2 + y^2))",
        steady=True,
    ),
    # A square pulse, once round a ring.
    "pulse": lambda: Preset(
        1,
        None,
        _constants(0, 0.03, 0.1),
        window=(0.0, 1.0),
        boundary="periodic",
        initial="0.25 < x < 0.5",
        shape=(256,),
    ),
    # The boundary layer where a flow meets a held value.
    "layer": lambda: Preset(
        1,
        None,
        _constants(0.2, 0.5, 1),
        window=(0.0, 1.0),
        boundary={"left": 0, "right": 1},
        initial=0,
        steady=True,
        shape=(256,),
    ),
    "island": _island,
    # The same σ along each axis, under three correlations. The last matrix is singular.
    "correlated": lambda: Preset(
        "0, 0",
        None,
        {
            "independent": ((0.5, 0), (0, 0.5)),
            "correlation 0.8": ((0.5, 0), (0.4, 0.3)),
            "correlation -1": ((0.5, 0), (-0.5, 0)),
        },
        window=(-2.0, 2.0),
        density="8/pi * exp(-8 * (x^2 + y^2))",
    ),
    "gyres": _gyres,
}
