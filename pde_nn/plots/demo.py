"""The still figures of `pde-nn demo`."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from pde_nn.data import Split
from pde_nn.models.plane import PlaneView
from pde_nn.plots.flow import draw_field, draw_points
from pde_nn.solvers import Grid

CLASSES = LinearSegmentedColormap.from_list("classes", ["#6baed6", "#ffffff", "#f4a261"])
PROBABILITY = "probability of class ▲"


@dataclass(frozen=True)
class Classifier:
    """A trained model, and its test accuracy: on all points, on the clouds and on the spirals."""

    view: PlaneView
    overall: float
    clouds: float
    spirals: float


def classifiers(models: dict[str, Classifier], points: Split, grid: Grid) -> Figure:
    figure = _figure("The clouds want much diffusion, and the spirals little", 12.5, 8.2)
    axes = figure.subplots(2, 2, sharex=True, sharey=True)
    for (name, model), ax in zip(models.items(), axes.flat, strict=True):
        field = _probability(ax, model.view.sketch(*grid.mesh())[1], grid)
        draw_points(ax, points)
        ax.set_title(
            f"{name}: {model.overall:.1f}% on test\n"
            f"clouds {model.clouds:.1f}%, spirals {model.spirals:.1f}%",
            fontsize=13,
        )
    _frame(figure, grid)
    figure.colorbar(field, ax=axes, label=PROBABILITY, pad=0.01, shrink=0.6, aspect=28)
    return figure


def agreement(
    points: Split, grid: Grid, *, network: np.ndarray, solved: np.ndarray, paths: int
) -> Figure:
    """`network` and `solved` are probabilities at the cells of `grid`."""
    figure = _figure("A trained network is the solution of its own PDE", 14, 5.2)
    by_paths, on_grid, gap = figure.subplots(1, 3, sharex=True, sharey=True)
    _probability(by_paths, network, grid)
    draw_points(by_paths, points)
    by_paths.set_title(f"The network: a mean over {paths} paths\n$u(x, 0) = E[\\,o(h_1)\\,]$")
    field = _probability(on_grid, solved, grid)
    on_grid.set_title(
        "Its PDE, solved on a grid\n"
        "$\\partial_t u + F \\cdot \\nabla u + ½ \\Sigma_i\\, G_i^2\\, \\partial_i^2 u = 0$"
    )
    size = np.abs(network - solved)
    bound = max(0.2, size.max())
    error = draw_field(gap, network - solved, grid, cmap="PuOr_r", vmin=-bound, vmax=bound)
    gap.set_title(f"Network minus grid\nmean size {size.mean():.4f}, largest {size.max():.2f}")
    _frame(figure, grid)
    figure.colorbar(field, ax=on_grid, label=PROBABILITY, shrink=0.85)
    figure.colorbar(error, ax=gap, label="difference in probability", shrink=0.85)
    return figure


def _figure(title: str, width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), layout="compressed")
    figure.suptitle(title, fontsize=16, fontweight="bold")
    return figure


def _frame(figure: Figure, grid: Grid) -> None:
    for ax in figure.axes:
        ax.set(xlabel="x", ylabel="y", xlim=grid.ranges[0], ylim=grid.ranges[1], aspect="equal")
        ax.label_outer()


def _probability(ax: Axes, values: np.ndarray, grid: Grid) -> AxesImage:
    if values.min() < 0.5 < values.max():
        ax.contour(grid.x, grid.y, values.T, [0.5], colors="0.2", linewidths=0.9)
    return draw_field(ax, values, grid, cmap=CLASSES, vmin=0, vmax=1)
