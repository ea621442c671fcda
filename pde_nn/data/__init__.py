"""Data sets by name, by path, or from Python objects. Importing this does not load torch."""

from pde_nn.data.dataset import Data, Samples, Schema, Split
from pde_nn.data.inputs import read_inputs, samples_for
from pde_nn.data.loading import load_dataset
from pde_nn.data.published.named import NAMES
from pde_nn.data.splits import hold_out
from pde_nn.data.writing import write_table

__all__ = [
    "NAMES",
    "Data",
    "Samples",
    "Schema",
    "Split",
    "hold_out",
    "load_dataset",
    "read_inputs",
    "samples_for",
    "write_table",
]
