"""What a trained model does: its predictions, its metrics, and how it compares with others."""

from pde_nn.evaluation.prediction import predict
from pde_nn.evaluation.scoring import evaluate
from pde_nn.tasks.classification import Metrics

__all__ = ["Metrics", "evaluate", "predict"]
