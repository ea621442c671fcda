"""Central differences of any even order up to 12, with RK4."""

from ..arguments import is_count, require
from ..backends.stencil import Stencil
from ..grid import Grid
from .base import DEFAULT_ORDER, ORDER_REMEDY
from .method_of_lines import MethodOfLines


class Central(MethodOfLines):
    name = "central"
    safety = 0.99
    values_per_thread = 80_000
    ringing_remedy = 'Use a finer grid, or scheme="weno5".'

    def __init__(self, order: int | None, grid: Grid) -> None:
        order = DEFAULT_ORDER if order is None else order
        require(is_count(order) and order in range(2, 13, 2), "order", order, ORDER_REMEDY)
        self.order, radius = int(order), int(order) // 2
        self.buffer_cells = 8 + 5 * radius
        # An edge reflects sawtooth waves, which central differences would carry for ever.
        # Dissipation of a higher order than their own removes them and keeps that order.
        periodic = grid.boundary == ("periodic", "periodic") and grid.obstacles is None
        self.stencil = Stencil.centred(radius, None if periodic else radius + 1)
        super().__init__(order, grid)
