"""The equation, its coefficients, and their values on a mesh and along paths."""

from .transport import TransportEquation as TransportEquation
