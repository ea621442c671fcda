"""Training methods. A name stands for a default object; settings go on the object."""

from pde_nn.methods.base import Method, Update
from pde_nn.methods.erm import ERM
from pde_nn.methods.pde_plus import PDEPlus, PDEPlusPaper

__all__ = ["ERM", "Method", "PDEPlus", "PDEPlusPaper", "Update"]
