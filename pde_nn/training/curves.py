"""Learning curves."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN = "#0072B2", "#D55E00", "#009E73"


def plot_history(history: list[dict[str, Any]], ax: Axes | None = None) -> Axes:
    """The losses, with any validation accuracy on a second axis."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(6, 3.8), layout="constrained")
    epochs = [record["epoch"] for record in history]

    def draw(axes: Axes, key: str, label: str, **style: Any) -> list[Any]:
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
