"""What `train` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pde_nn.checkpoints import History
from pde_nn.models import Network

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Run:
    """A finished training run."""

    model: Network = field(repr=False)
    """In evaluation mode, with the weights of `epoch`."""
    history: History = field(repr=False)
    """One record an epoch: its losses, validation figures and seconds."""
    settings: dict[str, Any] = field(repr=False)
    epoch: int
    """The one that the validation split selected; without one, the last."""
    path: Path | None

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the learning curves."""
        from pde_nn.training.curves import plot_history

        return plot_history(self.history, ax)
