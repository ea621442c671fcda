"""Models with places for diffusion: continuous, residual, or a user's own."""

from pde_nn.models.adding import add_diffusion
from pde_nn.models.architecture import Continuous
from pde_nn.models.catalogue import (
    MODEL_NAMES,
    as_network,
    build_model,
)
from pde_nn.models.continuous import ContinuousNetwork
from pde_nn.models.inputs import as_input, device_of, evaluating
from pde_nn.models.network import Network
from pde_nn.models.vector_flow import VectorFlow
from pde_nn.models.wrapped import Wrapped

__all__ = [
    "MODEL_NAMES",
    "Continuous",
    "ContinuousNetwork",
    "Network",
    "VectorFlow",
    "Wrapped",
    "add_diffusion",
    "as_input",
    "as_network",
    "build_model",
    "device_of",
    "evaluating",
]
