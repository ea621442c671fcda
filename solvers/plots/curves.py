"""Fields on a line, as curves that share a panel."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..grid import Grid
from .layers import Layer, widened
from .layout import PANEL, Layout, even_columns
from .style import LAND, OVERFLOW, add_legend, add_title, curve_styles, note_overflow

_FEW_CELLS = 48  # up to here each cell's value is marked
_LEGEND_ROWS = 16


class Curves:
    def __init__(
        self, kind: str, cmap: Any, vmin: float | None, vmax: float | None, axes: Sequence[str]
    ) -> None:
        self.kind, self.cmap, self.vmin, self.vmax = kind, cmap, vmin, vmax
        self.limits = 0.0, 1.0

    def layout(self, rows: list[list[Layer]], given: int | None = None) -> Layout:
        """Fields get a panel each only if each has several curves. Given axes can say otherwise."""
        curves = len(rows) * len(rows[0])
        count = len(rows) if len(rows[0]) > 1 else 1
        count = given if given and given in (1, len(rows), curves) else count
        return Layout(count, even_columns(count, 2), (1.6 * PANEL, PANEL), 1.2 * (curves > count))

    def set_range(self, low: float, high: float) -> None:
        low, high = widened(0.0 if self.kind == "sigma" else low, high)
        room = 0.05 * (high - low)
        self.limits = (
            low - room if self.vmin is None else self.vmin,
            high + room if self.vmax is None else self.vmax,
        )

    def add_key(self, axes: Sequence[Any], label: str) -> None:
        """Each panel has its own axis and legend."""

    def draw(self, axes: Sequence[Any], rows: list[list[Layer]], label: str) -> None:
        layers = [layer for row in rows for layer in row]
        each = len(layers) // len(axes)
        for k, ax in enumerate(axes):
            self._draw_panel(ax, layers[k * each : (k + 1) * each], label)

    def _draw_panel(self, ax: Any, layers: list[Layer], label: str) -> None:
        grid, earlier, before = layers[0].grid, len(ax.lines), ax.get_ylim()
        styles = curve_styles(len(layers), self.cmap)
        if earlier and len(layers) == 1 and self.cmap is None:
            styles = [{}]  # drawn over another curve, it takes the axes' next colour
        marker = "." if grid.shape[0] <= _FEW_CELLS else None
        lines = [
            ax.plot(grid.x, layer.shown, marker=marker, label=layer.title, **style)[0]
            for layer, style in zip(layers, styles, strict=True)
        ]
        overflowed = np.any([layer.overflowed for layer in layers], axis=0)
        _shade(ax, grid, np.all([layer.grid.blocked for layer in layers], axis=0), LAND)
        _shade(ax, grid, overflowed, (OVERFLOW, 0.2))
        note_overflow(ax, overflowed)
        low, high = self.limits
        if earlier:  # it stays in view
            low = min(low, before[0]) if self.vmin is None else low
            high = max(high, before[1]) if self.vmax is None else high
        ax.set(xlim=grid.x_range, ylim=(low, high), xlabel="x", ylabel=label)
        if len(layers) == 1:
            add_title(ax, layers[0].title)
            return
        one_field = len({layer.field for layer in layers}) == 1
        add_title(ax, layers[0].field if one_field else "")
        names = [layer.case if one_field else layer.title for layer in layers]
        every = -(-len(lines) // _LEGEND_ROWS)
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        add_legend(ax, lines[::every], names[::every], fontsize="small", **beside)


def _shade(ax: Any, grid: Grid, cells: np.ndarray, colour: Any) -> None:
    ends = np.flatnonzero(np.diff(cells, prepend=False, append=False))
    for left, right in (grid.x_range[0] + grid.spacing[0] * ends).reshape(-1, 2):
        ax.axvspan(left, right, facecolor=colour, linewidth=0)
