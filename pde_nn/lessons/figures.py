"""Small figures, in the course's colours."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap

from pde_nn.solvers import Grid, to_numpy

# Fields are pale, so that points show against them.
PALE = ListedColormap(plt.get_cmap("RdBu_r")(np.linspace(0.25, 0.75, 64)), "pale")


def panels(*titles: str, width: float = 3.2, height: float = 3.0) -> list[Axes]:
    """A new figure, with a row of axes that has one for each title. Sizes are a panel's inches."""
    size = (width * len(titles), height)
    _, row = plt.subplots(1, len(titles), figsize=size, dpi=90, squeeze=False, layout="constrained")
    for ax, title in zip(row[0], titles, strict=True):
        ax.set_title(title, fontsize=10)
    return list(row[0])


def show_field(
    ax: Axes,
    grid: Grid,
    u: Any,
    limits: tuple[float, float] | None = None,
    *,
    label: str | None = None,
    cmap: str | Colormap = PALE,
) -> None:
    """Draw u[i, j] at (x[i], y[j]). A `label` adds a colour bar.

    The colours span `limits`, or else the values. A bar that values pass ends in an arrow.
    """
    values = to_numpy(u)
    low, high = limits or (values.min(), values.max())
    (left, right), (bottom, top) = grid.ranges
    extent = (left, right, bottom, top)
    image = ax.imshow(values.T, cmap, vmin=low, vmax=high, origin="lower", extent=extent)
    ax.set(xlabel="x", ylabel="y")
    ax.autoscale(False)
    if label:
        slack = (high - low) / 100
        under, over = values.min() < low - slack, values.max() > high + slack
        extend = "both" if under and over else "min" if under else "max" if over else "neither"
        plt.colorbar(image, cax=ax.inset_axes((1.04, 0, 0.05, 1)), label=label, extend=extend)


def show_points(ax: Axes, points: Any, classes: Any, size: float = 12) -> None:
    """Class 0 is blue and class 1 red, as in a field."""
    x, y = to_numpy(points).T
    ax.scatter(x, y, size, classes, cmap="RdBu_r", vmin=-0.05, vmax=1.05, ec="white", lw=0.25)
