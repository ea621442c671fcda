"""What `train` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pde_nn.checkpoints import History
from pde_nn.data import Split
from pde_nn.evaluation.scoring import evaluate
from pde_nn.models import Network

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN = "#0072B2", "#D55E00", "#009E73"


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
    held_out: Split | None = field(default=None, repr=False)
    """The validation split; without one, the test split."""

    @cached_property
    def score(self) -> Any:
        """The metrics on the `held_out` samples, with each class's or target's own."""
        return self.held_out and evaluate(self.model, self.held_out, seed=self.settings["seed"])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the learning curves."""
        return plot_history(self.history, ax)


def plot_history(history: list[dict[str, Any]], ax: "Axes | None" = None) -> "Axes":
    """The losses, with any validation accuracy on a second axis."""
    from matplotlib.ticker import MaxNLocator

    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(6, 3.8), layout="constrained")
    epochs = [record["epoch"] for record in history]

    def draw(axes: "Axes", key: str, label: str, **style: Any) -> list[Any]:
        values = [record.get(key, float("nan")) for record in history]
        return axes.plot(epochs, values, label=label, marker="." * (len(epochs) <= 30), **style)

    # Other losses, such as coverage, have scales of their own.
    losses = [key for key in history[0] if key.endswith("_loss") and key != "validation_loss"]
    main = "task_loss" if "task_loss" in losses else losses[0]
    lines = draw(ax, main, "training loss", color=BLUE)
    ax.set(xlabel="epoch", ylabel="loss")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if "validation_loss" in history[0]:
        lines += draw(ax, "validation_loss", "validation loss", color=ORANGE)
    if "validation_accuracy" in history[0]:
        right = ax.twinx()
        lines += draw(right, "validation_accuracy", "validation accuracy", color=GREEN, ls="--")
        right.set_ylabel("accuracy, %")
    ax.legend(handles=lines, frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax
