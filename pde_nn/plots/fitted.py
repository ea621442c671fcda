"""F and G of a fitted SDE, drawn only where the data lie."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.ndimage import binary_dilation

from pde_nn.fitting.layer import FittedSDE
from pde_nn.fitting.series import as_series
from pde_nn.plots.style import NOISE, blank_figure
from pde_nn.training.result import BLUE, GREEN

CELLS, MOST_POINTS, MOST_ROWS = 72, 2000, 8
BAND = 1.645  # standard errors, which hold 90%


def plot_fit(layer: FittedSDE, series: Any, figure: Figure | None) -> Figure:
    """Hidden coordinates are 0, and inputs have their means."""
    members = list(series.values()) if isinstance(series, Mapping) else series
    if hasattr(members, "reset_index"):  # its times do not matter here
        members = members.reset_index(drop=True)
    data = as_series(members, 1.0, None, reading=layer.reading)
    states, names = data.values[np.isfinite(data.values).all(axis=1)], data.names
    if len(names) != len(layer.measurement_noise) or not len(states):
        raise ValueError(
            f"The series has {len(states):,} complete rows of {len(names)} coordinate(s), and this "
            f"SDE was fitted to {len(layer.measurement_noise)}. Give its own series."
        )
    if len(names) == 2 and not layer.hidden:
        return _draw_plane(
            blank_figure(figure, 14, 7.6 if len(layer.draws) else 4.3), layer, states, names
        )
    height = 1 + 2.6 * min(len(names) + layer.hidden, MOST_ROWS) ** 0.8
    return _draw_by_coordinate(blank_figure(figure, 10, height), layer, states, names)


@torch.no_grad()
def _values(layer: FittedSDE, states: np.ndarray) -> np.ndarray:
    """F, and each coordinate's deviation."""
    like = next(layer.parameters())
    h = (
        torch.nn.functional.pad(torch.tensor(states).flatten(0, -2), (0, layer.hidden))
        .to(like.dtype)
        .to(like)
    )
    drift, sigma = layer.fields(like.new_zeros(()), h)
    both = torch.stack([drift, sigma.abs() if sigma.ndim == 2 else sigma.norm(dim=2)])
    return both.cpu().double().numpy().reshape(2, *states.shape[:-1], -1)


def _errors(layer: FittedSDE, states: np.ndarray) -> np.ndarray:
    return np.std([_values(layer, states) for _ in layer.plausible()], axis=0)


def _some(states: np.ndarray) -> np.ndarray:
    return states[:: len(states) // MOST_POINTS + 1]


def _draw_by_coordinate(
    figure: Figure, layer: FittedSDE, states: np.ndarray, names: tuple[str, ...]
) -> Figure:
    """Curves in one dimension. In more, the other coordinates scatter each curve into dots."""
    is_line, count = len(names) == 1, len(names) + layer.hidden
    points = np.linspace(states.min(0), states.max(0), 400) if is_line else _some(states)
    if not is_line:
        more = f"; the first {MOST_ROWS} of {count}" * (count > MOST_ROWS)
        figure.suptitle(f"F and G at observed states, against their own coordinate{more}")
    values, errors = _values(layer, points), BAND * _errors(layer, points)
    rows = figure.subplots(min(count, MOST_ROWS), 2, squeeze=False)
    for axis, (drift, noise) in enumerate(rows):
        along = axis if axis < len(names) else 0
        counts, edges = np.histogram(states[:, along], 50)
        for part, (ax, colour) in enumerate(((drift, BLUE), (noise, GREEN))):
            x, value, error = points[:, along], values[part, :, axis], errors[part, :, axis]
            if is_line:
                ax.plot(x, value, color=colour, lw=2)
                ax.fill_between(x, value - error, value + error, color=colour, alpha=0.2, lw=0)
            else:
                ax.plot(x, value, ".", color=colour, ms=2, alpha=0.5)
                ax.vlines(x, value - error, value + error, color=colour, alpha=0.05)
            ax.set_xlabel(names[along], parse_math=False)
            low = {"transform": ax.get_xaxis_transform(), "color": "0.88", "zorder": 0}
            ax.fill_between(edges[1:], counts / counts.max() / 4, step="pre", lw=0, **low)
        whose = f" of hidden {axis - len(names) + 1}" * (axis >= len(names))
        drift.axhline(0, color="0.5", lw=0.6)
        drift.set_ylabel(f"F{whose}, per unit of time")
        noise.set(ylabel=f"G{whose}, per √time", ylim=(0, 1.3 * values[1, :, axis].max() or 1))
    band = ", with its 90% band" * bool(len(layer.draws))
    rows[0, 0].set_title(f"The drift F{band}, over the data")
    rows[0, 1].set_title(f"The noise G{band}")
    return figure


def _draw_plane(
    figure: Figure, layer: FittedSDE, states: np.ndarray, names: tuple[str, ...]
) -> Figure:
    counts, *edges = np.histogram2d(states[:, 0], states[:, 1], CELLS)
    x, y = ((edge[1:] + edge[:-1]) / 2 for edge in edges)
    unseen = ~binary_dilation(counts.T > 0, iterations=3)
    points = np.stack(np.meshgrid(x, y), axis=-1)
    drift, noise, *errors = (
        [np.ma.array(value[..., axis], mask=unseen) for axis in range(2)]
        for value in (*_values(layer, points), *BAND * _errors(layer, points))
    )
    panels, *below = figure.subplots(
        1 + bool(len(layer.draws)), 3, sharex=True, sharey=True, squeeze=False
    )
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
    bands = {"F": np.hypot(*errors[0])} | dict(
        zip((f"G of {name}" for name in names), errors[1], strict=True)
    )
    for ax, (what, band) in zip(np.ravel(below), bands.items(), strict=False):
        figure.colorbar(ax.pcolormesh(*edges, band, cmap="Greys", vmin=0, rasterized=True), ax=ax)
        ax.set_title(f"Half the 90% band of {what}", parse_math=False)
    for ax in [panels, *below][-1]:
        ax.set_xlabel(names[0], parse_math=False)
        ax.locator_params(nbins=5)
    for row in [panels, *below]:
        row[0].set_ylabel(names[1], parse_math=False)
    return figure
