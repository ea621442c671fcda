"""Data sets by name, by path, or from Python objects."""

from pde_nn.data.dataset import Data, Samples, Split

__all__ = ["Data", "Samples", "Split"]
