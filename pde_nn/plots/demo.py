"""The three figures of `pde-nn demo`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from pde_nn.data import Split
from pde_nn.plots.curves import BLUE, ORANGE
from pde_nn.solvers import Sweep

Window = tuple[tuple[float, float], tuple[float, float]]

CLASSES = LinearSegmentedColormap.from_list("classes", ["#6baed6", "#ffffff", "#f4a261"])
NOISE = LinearSegmentedColormap.from_list("noise", ["#ffffff", "#bfe3d5", "#5bb89b"])
COLOURS, MARKERS = (BLUE, ORANGE), ("o", "^")
PROBABILITY = "probability of class ▲"


@dataclass(frozen=True)
class Classifier:
    """What is drawn of one model. Fields are (nx, ny), and paths are (steps, paths, 2)."""

    probability: np.ndarray
    accuracy: float
    sigma: np.ndarray
    paths: np.ndarray
    path_classes: np.ndarray


def transport(solutions: Sweep) -> Figure:
    figure = _figure("Diffusion smooths a transport equation's solution", 14, 7.4)
    top, bottom = figure.subplots(2, len(solutions), sharex=True, sharey=True)
    window = solutions[0].grid.ranges
    largest = max(solution.sigma.max() for solution in solutions)
    for name, solution, above, below in zip(solutions.names, solutions, top, bottom, strict=True):
        field = _field(above, solution.u, window, cmap="RdBu_r", vmin=-1, vmax=1)
        noise = _field(below, solution.sigma[0], window, cmap=NOISE, vmin=0, vmax=largest)
        above.set_title(name, fontsize=13)
        x, y = solution.grid.x, solution.grid.y
        u, v = solution.velocity
        below.streamplot(x, y, u.T, v.T, color="0.35", linewidth=0.6, density=0.8, arrowsize=0.8)
        below.set(xlim=window[0], ylim=window[1])
    figure.colorbar(field, ax=top, label="solution u(x, y, 0)", pad=0.01, shrink=0.9)
    figure.colorbar(noise, ax=bottom, label="σ (lines: the flow F)", pad=0.01, shrink=0.9)
    return _outer_labels(figure)


def classifiers(panels: dict[str, Classifier], points: Split, window: Window) -> Figure:
    figure = _figure("The blobs want much diffusion, and the stripes little", 15, 5.9)
    top, bottom = figure.subplots(2, len(panels), sharex=True, sharey=True)
    largest = max(panel.sigma.max() for panel in panels.values())
    for (name, panel), above, below in zip(panels.items(), top, bottom, strict=True):
        field = _probability(above, panel.probability, points, window)
        above.set_title(f"{name}: {panel.accuracy:.1f}% on test", fontsize=13)
        noise = _paths(below, panel, window, largest)
    figure.colorbar(field, ax=top, label=PROBABILITY, pad=0.01, shrink=0.9)
    figure.colorbar(noise, ax=bottom, label="σ at t = 0 (lines: paths)", pad=0.01, shrink=0.9)
    return _outer_labels(figure)


def agreement(
    panel: Classifier,
    network: np.ndarray,
    difference: np.ndarray,
    paths: int,
    points: Split,
    window: Window,
) -> Figure:
    figure = _figure("A trained network is the solution of its own PDE", 11, 7.6)
    (flow, by_paths), (gap, on_grid) = figure.subplots(2, 2, sharex=True, sharey=True)
    noise = _paths(flow, panel, window, panel.sigma.max())
    flow.set_title("The learned flow and noise\n$dh = F\\,dt + G \\odot dW$")
    figure.colorbar(noise, ax=flow, label="G at t = 0", shrink=0.85)
    _probability(by_paths, network, points, window)
    by_paths.set_title(f"The network: a mean over {paths} paths\n$u(x, 0) = E[\\,o(h_1)\\,]$")
    field = _probability(on_grid, panel.probability, points, window)
    on_grid.set_title(
        "Its PDE, solved on a grid\n"
        "$\\partial_t u + F \\cdot \\nabla u + ½ \\Sigma_i\\, G_i^2\\, \\partial_i^2 u = 0$"
    )
    figure.colorbar(field, ax=[by_paths, on_grid], label=PROBABILITY, shrink=0.6, aspect=28)
    reach = max(0.2, np.abs(difference).max())
    error = _field(gap, difference, window, cmap="PuOr_r", vmin=-reach, vmax=reach)
    gap.set_title(f"Network minus grid\nmean size {np.abs(difference).mean():.4f}")
    figure.colorbar(error, ax=gap, label="difference in probability", shrink=0.85)
    return _outer_labels(figure)


def _figure(title: str, width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), layout="compressed")
    figure.suptitle(title, fontsize=16, fontweight="bold")
    return figure


def _outer_labels(figure: Figure) -> Figure:
    for ax in figure.axes:
        if ax.get_xlabel() == "x":
            ax.label_outer()
    return figure


def _field(ax: Axes, values: np.ndarray, window: Window, **style: Any) -> AxesImage:
    ax.set(xlabel="x", ylabel="y")
    return ax.imshow(values.T, origin="lower", extent=(*window[0], *window[1]), **style)


def _probability(ax: Axes, values: np.ndarray, points: Split, window: Window) -> AxesImage:
    image = _field(ax, values, window, cmap=CLASSES, vmin=0, vmax=1, interpolation="bilinear")
    if values.min() < 0.5 < values.max():
        ax.contour(
            values.T, [0.5], extent=image.get_extent(), origin="lower", colors="0.2", linewidths=0.9
        )
    for label, (colour, marker) in enumerate(zip(COLOURS, MARKERS, strict=True)):
        x, y = points.x[points.y == label].T
        ax.scatter(x, y, 20, colour, marker=marker, edgecolors="white", linewidths=0.4, zorder=3)
    ax.set(xlim=window[0], ylim=window[1])
    return image


def _paths(ax: Axes, panel: Classifier, window: Window, largest: float) -> AxesImage:
    image = _field(ax, panel.sigma, window, cmap=NOISE, vmin=0, vmax=largest)
    for path, label in zip(panel.paths.swapaxes(0, 1), panel.path_classes, strict=True):
        ax.plot(*path.T, color=COLOURS[label], linewidth=0.8, alpha=0.8)
        x, y = path[0]
        ax.scatter(x, y, 36, COLOURS[label], marker=MARKERS[label], edgecolors="k", zorder=3)
    ax.set(xlim=window[0], ylim=window[1])
    return image
