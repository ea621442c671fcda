"""Solves a transport equation along random paths, by the Feynman–Kac formula."""

from pde_nn.integration.path_solver.estimate import PathEstimate, feynman_kac

__all__ = ["PathEstimate", "feynman_kac"]
