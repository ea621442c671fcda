"""F and G of a fitted SDE, drawn only where the data lie."""

from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.ndimage import binary_dilation

from pde_nn.data.series import as_transitions
from pde_nn.models.fitted_sde import FittedSDE
from pde_nn.plots.style import NOISE, blank_figure
from pde_nn.training.result import BLUE, GREEN

CELLS, MOST_POINTS, MOST_ROWS = 72, 2000, 8


def plot_fit(layer: FittedSDE, series: Any, figure: Figure | None) -> Figure:
    data = as_transitions(series, 1.0, None, layer.columns)
    states, names = data.start, data.names
    _values(layer, states[:1])  # refuses another layer's series before a figure is opened
    if len(names) == 2:
        return _draw_plane(blank_figure(figure, 14, 4.3), layer, states, names)
    height = 1 + 2.6 * min(len(names), MOST_ROWS) ** 0.8
    return _draw_by_coordinate(blank_figure(figure, 10, height), layer, states, names)


def _values(layer: FittedSDE, states: np.ndarray) -> list[np.ndarray]:
    h = torch.tensor(states).to(layer.f.weights)
    return [value.detach().cpu().numpy() for value in layer.coefficients(0, h)]


def _some(states: np.ndarray) -> np.ndarray:
    return states[:: len(states) // MOST_POINTS + 1]


def _draw_by_coordinate(
    figure: Figure, layer: FittedSDE, states: np.ndarray, names: tuple[str, ...]
) -> Figure:
    """Curves in one dimension. In more, the other coordinates scatter each curve into dots."""
    style: dict[str, Any]
    if len(names) == 1:
        points, style = np.linspace(states.min(axis=0), states.max(axis=0), 400), {"lw": 2}
    else:
        points, style = _some(states), {"ls": "", "marker": ".", "ms": 2, "alpha": 0.5}
        more = f"; the first {MOST_ROWS} of {len(names)}" * (len(names) > MOST_ROWS)
        figure.suptitle(f"F and G at observed states, against their own coordinate{more}")
    rows, values = (
        figure.subplots(min(len(names), MOST_ROWS), 2, squeeze=False),
        _values(layer, points),
    )
    for axis, (drift, noise) in enumerate(rows):
        for ax, value, colour in zip((drift, noise), values, (BLUE, GREEN), strict=True):
            ax.plot(points[:, axis], value[:, axis], color=colour, **style)
            ax.set_xlabel(names[axis], parse_math=False)
            counts, edges = np.histogram(states[:, axis], 50)
            low = {"transform": ax.get_xaxis_transform(), "color": "0.88", "zorder": 0}
            ax.fill_between(edges[1:], counts / counts.max() / 4, step="pre", lw=0, **low)
        drift.axhline(0, color="0.5", lw=0.6)
        drift.set_ylabel("F, per unit of time")
        noise.set(ylabel="G, per √time", ylim=(0, 1.15 * values[1][:, axis].max()))
    rows[0, 0].set_title("The drift F, over a histogram of the data")
    rows[0, 1].set_title("The noise G")
    return figure


def _draw_plane(
    figure: Figure, layer: FittedSDE, states: np.ndarray, names: tuple[str, ...]
) -> Figure:
    counts, *edges = np.histogram2d(states[:, 0], states[:, 1], CELLS)
    x, y = ((edge[1:] + edge[:-1]) / 2 for edge in edges)
    unseen = ~binary_dilation(counts.T > 0, iterations=3)
    drift, noise = (
        [np.ma.array(value[..., axis], mask=unseen) for axis in range(2)]
        for value in _values(layer, np.stack(np.meshgrid(x, y), axis=-1))
    )
    panels = figure.subplots(1, 3, sharex=True, sharey=True)
    panels[0].plot(*_some(states).T, ".", color=BLUE, ms=2, alpha=0.3, zorder=0)
    # In cells, since streamplot finds the steps of a grid far from zero uneven.
    flow = panels[0].inset_axes((0, 0, 1, 1), xlim=(-0.5, CELLS - 0.5), ylim=(-0.5, CELLS - 0.5))
    u, v = (speed / np.ptp(edge) for speed, edge in zip(drift, edges, strict=True))
    speed = np.hypot(u, v)
    width = 0.3 + 1.7 * speed.filled(0) / (speed.max() or 1)
    flow.streamplot(*2 * [np.arange(CELLS)], u, v, color="0.2", linewidth=width, arrowsize=0.9)
    flow.set_axis_off()
    panels[0].set_title("The drift F, thicker where faster, and the data")
    for ax, name, sigma in zip(panels[1:], names, noise, strict=True):
        mesh = ax.pcolormesh(*edges, sigma, cmap=NOISE, vmin=0, rasterized=True)
        figure.colorbar(mesh, ax=ax, label="per √time")
        constant = f": {sigma.max():.3g} everywhere" * bool(np.ptp(sigma.compressed()) == 0)
        ax.set_title(f"The noise G of {name}{constant}", parse_math=False)
    for ax in panels:
        ax.set_xlabel(names[0], parse_math=False)
    panels[0].set_ylabel(names[1], parse_math=False)
    return figure
