"""The equation, and its coefficients in whatever form they were given."""

from .transport import TransportEquation as TransportEquation
