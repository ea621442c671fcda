"""What G is, and how it enters a flow, a residual stage or an image."""

from pde_nn.noise.base import Noise
from pde_nn.noise.catalogue import NO_NOISE, as_noise, read_noise

__all__ = ["NO_NOISE", "Noise", "as_noise", "read_noise"]
