"""The ways of solving a whole problem, and the choice among them."""

from ..grid import Grid
from ..schemes import make_scheme
from .base import Engine
from .stepped import Stepped


def make_engine(name: str, order: int | None, grid: Grid) -> Engine:
    return Stepped(make_scheme(name, order, grid))
