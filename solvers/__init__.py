"""The grid solver for the 2D transport equation. It knows no network.

`pde_nn` publishes Grid, TransportEquation, solve, Solution and sweep. The other names here serve
the rest of the package.
"""

from .arguments import check_count, check_name, check_number
from .arrays import to_numpy
from .checks import MAX_CELLS
from .driver import solve
from .equation import Problem, TransportEquation
from .files import DRAFTS, new_file
from .formula import Formula
from .grid import Grid, checked_points
from .margin import array_notes
from .presets import PRESETS, Preset
from .solution import Solution
from .sweeps import Sweep, sweep
from .timeline import fewest_time_samples, smooth_pieces

__all__ = [
    "DRAFTS",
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
    "check_count",
    "check_name",
    "check_number",
    "checked_points",
    "fewest_time_samples",
    "new_file",
    "smooth_pieces",
    "solve",
    "sweep",
    "to_numpy",
]
