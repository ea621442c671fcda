"""Where a Solution pickled by the first release looks for its interpolant."""

from .grid.interpolation import Interpolant

__all__ = ["Interpolant"]
