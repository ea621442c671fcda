"""Cells, boundaries, margins and interpolation."""

from .cells import Grid as Grid
