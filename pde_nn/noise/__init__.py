"""What G is, and how it enters a flow, a residual stage or an image."""

from pde_nn.noise.kinds import NO_NOISE, Noise, as_noise, read_noise

__all__ = ["NO_NOISE", "Noise", "as_noise", "read_noise"]
