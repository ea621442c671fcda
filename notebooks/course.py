"""What the lessons share: figures, sliders, and the check of an exercise."""

import io
from collections.abc import Callable, Iterable
from typing import Any

import ipywidgets
import matplotlib.pyplot as plt
import numpy as np
import torch
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap

import pde_nn

# The networks are small, and torch's threads stall whenever a browser takes one of their cores.
torch.set_num_threads(1)
plt.rcParams.update({"figure.dpi": 90, "figure.constrained_layout.use": True, "font.size": 9})

# Fields are pale, so that points show against them.
PALE = ListedColormap(plt.get_cmap("RdBu_r")(np.linspace(0.18, 0.82, 96)))


def panels(*titles: str, width: float = 3.0) -> list[Axes]:
    """A new figure, with a row of axes that has one for each title."""
    size = (width * len(titles), 2.9)
    _, (row,) = plt.subplots(1, len(titles), figsize=size, squeeze=False)
    for ax, title in zip(row, titles, strict=True):
        ax.set_title(title)
    return list(row)


def cell_centres(grid: pde_nn.Grid) -> np.ndarray:
    """Of shape (nx, ny, 2)."""
    return np.stack(grid.mesh(), axis=-1)


def show_field(
    ax: Axes,
    grid: pde_nn.Grid,
    u: Any,
    low: float = 0,
    high: float = 1,
    *,
    cmap: str | Colormap = PALE,
    label: str | None = None,
) -> None:
    """Draw u[i, j] at (x[i], y[j]). A `label` adds a colour bar."""
    (left, right), (bottom, top) = grid.ranges
    extent = (left, right, bottom, top)
    image = ax.imshow(np.asarray(u).T, cmap, vmin=low, vmax=high, origin="lower", extent=extent)
    ax.autoscale(False)
    if label:
        plt.colorbar(image, cax=ax.inset_axes((1.04, 0, 0.05, 1)), label=label)


def show_points(ax: Axes, points: Any, classes: Any, size: float = 12) -> None:
    """Class 0 is blue and class 1 red, as in a field."""
    x, y = np.asarray(points).T
    ax.scatter(x, y, size, classes, cmap="RdBu_r", vmin=-0.05, vmax=1.05, ec="white", lw=0.25)


def slider(draw: Callable[[Any], object], name: str, values: Iterable[Any], start: Any) -> None:
    """Show the figure that `draw(value)` makes, under a slider.

    The output also holds the first picture as a plain image, for viewers without widgets.
    """

    def picture(value: Any) -> bytes:
        draw(value)
        png = io.BytesIO()
        plt.savefig(png, format="png", bbox_inches="tight")
        plt.close()
        return png.getvalue()

    control = ipywidgets.SelectionSlider(
        options=[(f"{value:g}", value) for value in values],
        value=start,
        description=name,
        continuous_update=False,
    )
    image = ipywidgets.Image(value=picture(start), layout={"object_fit": "contain"})
    control.observe(lambda change: setattr(image, "value", picture(change.new)), "value")
    box = ipywidgets.VBox([control, image], layout={"align_items": "flex-start"})
    still = {"image/png": bytes(image.value), "text/plain": f"<Figure at {name} = {start:g}>"}
    display(box._repr_mimebundle_() | still, raw=True)


def check(answer: Any, expected: Any, *, within: float, hint: str) -> None:
    """Say whether `answer` is right. It never raises, so that a whole lesson runs unanswered."""
    if answer is ... or answer is None:
        print("Not answered yet: replace the ... above, and run both cells again.")
        return
    try:
        given, wanted = _numbers(answer), _numbers(expected)
    except (TypeError, ValueError):
        print(f"Not yet: {answer!r} is not a number or an array. Hint: {hint}")
        return
    if given.shape != wanted.shape:
        print(f"Not yet: the answer has shape {given.shape}, not {wanted.shape}. Hint: {hint}")
    elif np.all(np.abs(given - wanted) <= within):
        print("Correct.")
    else:
        print(f"Not yet. Hint: {hint}")


def _numbers(value: Any) -> np.ndarray:
    return np.asarray(value.detach() if hasattr(value, "detach") else value, float).squeeze()
