"""The three figures of `pde-nn demo`."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from pde_nn.data import Split
from pde_nn.models import Network
from pde_nn.models.plane import PlaneView
from pde_nn.plots.flow import NOISE, draw_field, draw_paths, draw_points
from pde_nn.solvers import Grid, Sweep

CLASSES = LinearSegmentedColormap.from_list("classes", ["#6baed6", "#ffffff", "#f4a261"])
PROBABILITY = "probability of class ▲"


@dataclass(frozen=True)
class Classifier:
    """A trained model, and its test accuracy: on all points, on the clouds and on the spirals."""

    network: Network
    view: PlaneView
    overall: float
    clouds: float
    spirals: float

    def sigma(self, grid: Grid) -> np.ndarray:
        """The geometric mean of the two axes' at t = 0, in standard deviations."""
        x, y = grid.mesh()
        along_x, along_y = self.view.sigma(x, y, 0.0)
        return np.sqrt(along_x * along_y / self.view.scale.prod())


def transport(solutions: Sweep) -> Figure:
    figure = _figure("Diffusion smooths a transport equation's solution", 14, 7.4)
    top, bottom = figure.subplots(2, len(solutions), sharex=True, sharey=True)
    grid = solutions[0].grid
    largest = max(solution.sigma.max() for solution in solutions)
    for name, solution, above, below in zip(solutions.names, solutions, top, bottom, strict=True):
        field = draw_field(above, solution.u, grid, cmap="RdBu_r", vmin=-1, vmax=1)
        noise = _noise(below, solution.sigma[0], grid, largest)
        above.set_title(name, fontsize=13)
        u, v = solution.velocity.swapaxes(1, 2)
        below.streamplot(grid.x, grid.y, u, v, color="0.3", linewidth=0.6, density=0.8)
    _frame(figure, grid)
    figure.colorbar(field, ax=top, label="solution u(x, y, 0)", pad=0.01, shrink=0.9)
    figure.colorbar(noise, ax=bottom, label="σ (lines: the flow F)", pad=0.01, shrink=0.9)
    return figure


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
    model: Classifier,
    points: Split,
    grid: Grid,
    *,
    network: np.ndarray,
    solved: np.ndarray,
    paths: int,
) -> Figure:
    """`network` and `solved` are probabilities at the cells of `grid`."""
    figure = _figure("A trained network is the solution of its own PDE", 13, 7.9)
    (flow, by_paths), (gap, on_grid) = figure.subplots(2, 2, sharex=True, sharey=True)
    sigma = model.sigma(grid)
    noise = _noise(flow, sigma, grid, sigma.max())
    draw_points(flow, points, alpha=0.3)
    draw_paths(flow, model.view, points)
    flow.set_title("The learned noise, and some paths\n$dh = F\\,dt + G \\odot dW$")
    _probability(by_paths, network, grid)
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
    figure.colorbar(noise, ax=flow, label="G at t = 0, in deviations", shrink=0.85)
    figure.colorbar(field, ax=[by_paths, on_grid], label=PROBABILITY, shrink=0.6, aspect=28)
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


def _noise(ax: Axes, sigma: np.ndarray, grid: Grid, largest: float) -> AxesImage:
    # The darkest greens are left out, so that lines show on all.
    pale = LinearSegmentedColormap.from_list("pale", NOISE(np.linspace(0, 0.67)))
    return draw_field(ax, sigma, grid, cmap=pale, vmin=0, vmax=largest)
