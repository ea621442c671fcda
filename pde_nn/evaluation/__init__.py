"""What a trained model does: its predictions, its metrics, and how it compares with others."""

from pde_nn.evaluation.prediction import Metrics, evaluate, predict

__all__ = ["Metrics", "evaluate", "predict"]
