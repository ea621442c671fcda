"""What a run keeps on disk: its settings, history, weights and checkpoint."""

from pde_nn.checkpoints.folder import (
    Checkpoint,
    History,
    RunFolder,
    load,
    put_weights,
    selected_epoch,
)

__all__ = ["Checkpoint", "History", "RunFolder", "load", "put_weights", "selected_epoch"]
