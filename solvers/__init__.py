"""The grid solver for the 2D transport equation. It knows no network.

`pde_nn` publishes Grid, TransportEquation, solve, Solution and sweep. The other names here serve
the rest of the package.
"""

from .arrays import to_numpy
from .checks import MAX_CELLS
from .driver import solve
from .equation import Problem, TransportEquation
from .formula import Formula
from .grid import Grid, checked_points
from .margin import array_notes
from .presets import PRESETS, Preset
from .solution import Solution
from .storage import new_file
from .sweeps import Sweep, sweep
from .timeline import fewest_time_samples, smooth_pieces

__all__ = [
    "MAX_CELLS",
    "PRESETS",
    "Formula",
    "Grid",
    "Preset",
    "Problem",
    "Solution",
    "Sweep",
    "TransportEquation",
    "array_notes",
    "checked_points",
    "fewest_time_samples",
    "new_file",
    "smooth_pieces",
    "solve",
    "sweep",
    "to_numpy",
]
