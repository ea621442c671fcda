"""A solution or a sweep as a figure."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..arguments import require
from ..measures import Smoothness, measure
from . import PLOTS, check_plot
from .curves import Curves
from .layers import Drawable, Layer, layer_rows, quantity, symbol, value_range
from .layout import PANEL, Layout
from .maps import Maps
from .slices import sliced
from .style import add_legend, curve_styles, note_overflow, wrapped

_MARKERS = "osD^vP"
PAINTERS: dict[int, type[Curves | Maps]] = {1: Curves, 2: Maps}


def plot_solutions(
    solutions: Sequence[Drawable],
    names: Sequence[str] | None,
    kind: str,
    ax: Any,
    *,
    field: int | str | None = None,
    t: float | Sequence[float] | None = None,
    x: Any = None,
    y: Any = None,
    z: Any = None,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    colorbar: bool = True,
) -> Figure:
    check_plot("kind", kind, solutions[0].grid.ndim, PLOTS if names else PLOTS[:-1])
    if kind in ("streamlines", "sigma"):
        require(t is None, "t", t, "The velocity and σ are kept only at the answer's time.")
    if kind == "spectrum":
        layers = list(chain(*layer_rows(solutions, names, kind, field, t)))
        return _draw_spectra(Layout(1, 1, (5.0, PANEL)).axes(ax)[0], layers)
    if kind == "smoothness":
        rows = layer_rows(solutions, names, kind, field, t)
        return _draw_measures(Layout(2, 2, (4.0, PANEL)).axes(ax), rows)
    shown = sliced(solutions, names, x=x, y=y, z=z)
    rows = layer_rows(shown.solutions, shown.names, kind, field, t, shown.axes)
    painter = PAINTERS[len(shown.axes)](kind, cmap, vmin, vmax, shown.axes)
    layout = painter.layout(rows, None if ax is None else np.size(ax))
    axes, label = layout.axes(ax), quantity(solutions[0], kind, t)
    painter.set_range(*value_range(list(chain(*rows))))
    painter.draw(axes, rows, label)
    if ax is None and not layout.solid and layout.count % layout.columns == 0:
        for each in axes:
            each.label_outer()
    if colorbar:
        painter.add_key(axes, label)
    return axes[0].figure.figure


def _measure(layer: Layer) -> Smoothness:
    """NaN, which is not drawn, for a field that overflowed."""
    with np.errstate(all="ignore"):
        return measure(layer.shown, layer.grid)


def _draw_spectra(ax: Any, layers: list[Layer]) -> Figure:
    lines, peak = [], 1e-280
    ax.set(xscale="log", yscale="log", ylim=(1, 10))  # Matplotlib cannot scale to NaN alone
    for layer, style in zip(layers, curve_styles(len(layers)), strict=True):
        measures = _measure(layer)
        power = measures.spectrum[1:].clip(1e-300, 1e290)
        lines += ax.plot(measures.wavenumbers[1:], power, **style)
        ax.update_datalim([(k, 1) for k in measures.wavenumbers[[1, -1]]], updatey=False)
        peak = np.fmax(peak, power.max())
    ylabel = f"variance of {symbol(layers[0].solution)}"
    ax.set(xlabel="wavenumber |k|", ylabel=ylabel, ylim=(1e-10 * peak, 3 * peak))
    note_overflow(ax, np.any([layer.overflowed for layer in layers], axis=0))
    add_legend(ax, lines, [layer.title for layer in layers])
    return ax.figure.figure


def _draw_measures(axes: Sequence[Any], rows: list[list[Layer]]) -> Figure:
    measures = [[_measure(layer) for layer in row] for row in rows]
    titles = {"max_gradient": "largest gradient", "total_variation": "total variation"}
    for ax, (name, title) in zip(axes, titles.items(), strict=True):
        lines = []
        for k, row in enumerate(measures):
            lines += ax.plot([getattr(m, name) for m in row], _MARKERS[k % len(_MARKERS)] + ":")
        ticks = [wrapped(layer.case) for layer in rows[0]]
        ax.set_xticks(range(len(ticks)), ticks, parse_math=False, rotation=30, ha="right")
        ax.set(ylabel=title, ylim=(0, None))
        if len(rows) > 1:
            add_legend(ax, lines, [row[0].field for row in rows])
    return axes[0].figure.figure
