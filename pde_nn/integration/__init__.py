"""Paths of dh = F dt + G ⊙ dW (Itô), through torchsde and torchdiffeq."""

from pde_nn.integration.layer import SDELayer
from pde_nn.integration.paths import MAX_STEPS, integrate
from pde_nn.integration.state import normal_like

__all__ = ["MAX_STEPS", "SDELayer", "integrate", "normal_like"]
