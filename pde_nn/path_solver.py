"""The documented home of what `feynman_kac` returns."""

from pde_nn.integration.path_solver import PathEstimate, feynman_kac

__all__ = ["PathEstimate", "feynman_kac"]
