"""One transport equation, solved on a grid, along paths, and by a trained network.

The names in `__all__` are the public interface. Each is imported on first use, so that a grid
solve never loads torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Grid": "solvers",
    "Solution": "solvers",
    "TransportEquation": "solvers",
    "solve": "solvers",
    "sweep": "solvers",
    "feynman_kac": "path_solver",
    "integrate": "integration",
    "SDELayer": "integration",
    "load_dataset": "data",
    "add_diffusion": "models",
    "as_equation": "models.equation",
    "train": "training",
    "load": "checkpoints",
    "predict": "evaluation",
    "evaluate": "evaluation",
}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pde_nn' has no attribute {name!r}")
    return getattr(import_module(f"pde_nn.{_HOMES[name]}"), name)
