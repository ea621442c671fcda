"""The grid solver for transport equations in up to three dimensions. It knows no network.

`pde_nn` publishes Grid, Flux, TransportEquation, Point, solve, Solution, sweep and steady_state.
The other names here serve the rest of the package.
"""

# ruff: noqa: F401
from .arguments import check_count, check_name, check_number, is_number, require
from .arrays import to_numpy
from .driver import solve, steady_state
from .equation.coefficient import Coefficient
from .equation.point import Point
from .equation.presets import PRESETS, Preset
from .equation.problem import FORMS, Problem
from .equation.terms import Diffusivity
from .equation.timeline import fewest_time_samples, smooth_pieces
from .equation.transport import LiftedEquation, TransportEquation, posed
from .files import DRAFTS, new_file
from .formula import Formula
from .grid.boundary import OBSTACLES, SIDE_NAMES
from .grid.cells import Grid, checked_points, confined, point_shape
from .grid.sides import Flux, Held, Side, Slot
from .intervals import Interval
from .methods import DEFAULT_SCHEME, SCHEME_NAMES, SCHEMES
from .plots import PLOTS, check_plot
from .solution import Solution
from .sweeps import Sweep, sweep
