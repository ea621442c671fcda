"""Data sets by name, by path, or from Python objects."""

from pde_nn.data.arrays import as_samples
from pde_nn.data.dataset import Data, Samples, Schema, Split
from pde_nn.data.loading import load_dataset
from pde_nn.data.named import NAMES
from pde_nn.data.predictions import read_inputs, write_table
from pde_nn.data.splits import hold_out

__all__ = [
    "NAMES",
    "Data",
    "Samples",
    "Schema",
    "Split",
    "as_samples",
    "hold_out",
    "load_dataset",
    "read_inputs",
    "write_table",
]
