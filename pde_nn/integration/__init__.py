"""Paths of dh = F dt + G dW, through torchsde and torchdiffeq."""

from pde_nn.integration.layer import SDELayer
from pde_nn.integration.paths import integrate
from pde_nn.integration.state import normal_like
from pde_nn.integration.timeline import MAX_STEPS

__all__ = ["MAX_STEPS", "SDELayer", "integrate", "normal_like"]
