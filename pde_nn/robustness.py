"""The documented home of what `evaluate_corruptions` returns."""

from pde_nn.evaluation.robustness import Robustness, evaluate_corruptions

__all__ = ["Robustness", "evaluate_corruptions"]
