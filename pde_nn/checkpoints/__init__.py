"""What a run keeps on disk: its settings, history, weights and checkpoint."""

from pde_nn.checkpoints.description import describe_model
from pde_nn.checkpoints.folder import Checkpoint, History, RunFolder, load, selected_epoch

__all__ = ["Checkpoint", "History", "RunFolder", "describe_model", "load", "selected_epoch"]
