"""Data sets by name, by path, or from Python objects."""

from pde_nn.data.arrays import as_samples
from pde_nn.data.dataset import Data, Samples, Schema, Split
from pde_nn.data.loading import load_dataset
from pde_nn.data.splits import hold_out

__all__ = ["Data", "Samples", "Schema", "Split", "as_samples", "hold_out", "load_dataset"]
