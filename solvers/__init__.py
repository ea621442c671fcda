"""The grid solver for transport equations on a line or a plane. It knows no network.

`pde_nn` publishes Grid, TransportEquation, solve, Solution, sweep and steady_state. The other names
here serve the rest of the package.
"""

# ruff: noqa: F401

from .arguments import check_count, check_name, check_number
from .arrays import to_numpy
from .driver import solve
from .engines import DEFAULT_SCHEME, SCHEME_NAMES
from .equation.coefficient import Coefficient
from .equation.paths import array_notes, confined, rk4_displacement
from .equation.presets import PRESETS, Preset
from .equation.timeline import fewest_time_samples, smooth_pieces
from .equation.transport import FORMS, Problem, TransportEquation
from .files import DRAFTS, new_file
from .formula import Formula
from .grid.cells import Grid, blocked_at, checked_points, plane, point_shape, sides
from .grid.edges import SIDE_NAMES
from .plots import PLOTS, check_plot
from .schemes import SCHEMES
from .solution import Solution
from .steady import steady_state
from .sweeps import Sweep, sweep
