"""Fields on a plane, a panel to each, on one colour scale that colour-blind eyes can read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba

from ..grid import Grid
from ..grid.cells import filled
from .layers import Layer, symbol, widened
from .layout import PANEL, Layout, even_columns
from .style import LAND, OVERFLOW, add_title, note_overflow

_CHANNEL = 2.5  # a window this many times wider than high gets wide panels


class Maps:
    def __init__(
        self, kind: str, cmap: Any, vmin: float | None, vmax: float | None, axes: Sequence[str]
    ) -> None:
        self.names = {"xlabel": axes[0], "ylabel": axes[1]}
        self.kind, self.cmap, self.vmin, self.vmax = kind, cmap, vmin, vmax
        self.scale = ScalarMappable(Normalize())

    def layout(self, rows: list[list[Layer]], given: int | None = None) -> Layout:
        count, solid = len(rows) * len(rows[0]), self.kind == "surface"
        shape = _proportions(rows[0][0].grid)
        panel, columns = (PANEL + 0.6 * solid,) * 2, even_columns(count, 4)
        if shape >= _CHANNEL and not solid:
            panel, columns = (2 * PANEL, 2 * PANEL / min(shape, 5) + 0.3), 1 + (count > 5)
        elif not solid:  # any lower, and titles are cut off
            panel = PANEL, PANEL / max(shape, 1) + 0.25
        columns = len(rows[0]) if 1 < len(rows) < count else columns
        return Layout(count, columns, panel, 1.4, solid)

    def set_range(self, low: float, high: float) -> None:
        """Values that go well to both sides of zero get a diverging map, centred on it."""
        low = low if self.vmin is None else self.vmin
        high = high if self.vmax is None else self.vmax
        signed = min(-low, high) > 0.5 * max(-low, high)
        if signed and self.vmin is None and self.vmax is None:
            low, high = min(low, -high), max(high, -low)
        if self.kind == "sigma" and self.vmin is None:
            low = 0.0
        usual = "cividis" if self.kind == "sigma" else "RdBu_r" if signed else "viridis"
        self.scale.set_norm(Normalize(*widened(low, high)))
        self.scale.set_cmap(self.cmap or usual)

    def add_key(self, axes: Sequence[Any], label: str) -> None:
        pad = (0.12 if self.kind == "surface" else 0.04) / len(axes)
        axes[0].figure.colorbar(self.scale, ax=list(axes), label=label, shrink=0.85, pad=pad)

    def draw(self, axes: Sequence[Any], rows: list[list[Layer]], label: str) -> None:
        for ax, layer in zip(axes, (layer for row in rows for layer in row), strict=True):
            grid = layer.grid
            (self._draw_surface if self.kind == "surface" else self._draw_flat)(ax, layer)
            note_overflow(ax, layer.overflowed)
            ax.set(xlim=grid.x_range, ylim=grid.y_range, **self.names)
            add_title(ax, layer.title)

    @property
    def _colours(self) -> dict[str, Any]:
        return {"cmap": self.scale.cmap, "norm": self.scale.norm}

    def _draw_surface(self, ax: Any, layer: Layer) -> None:
        grid, (low, high) = layer.grid, self.scale.get_clim()
        options = {"rcount": 96, "ccount": 96, "antialiased": False}
        if not np.isnan(layer.shown).all():
            ax.plot_surface(*grid.mesh(), layer.shown, **options, **self._colours)
        if grid.blocked.any():
            floor = np.where(grid.blocked, low, np.nan)
            ax.plot_surface(*grid.mesh(), floor, color=LAND, shade=False, **options)
        ax.set(zlim=(low, high), zlabel=symbol(layer.solution))
        ax.locator_params(nbins=4)
        ax.locator_params("y", prune="lower")  # it would collide with the last tick of x
        ax.set_box_aspect(None, zoom=0.85)

    def _draw_flat(self, ax: Any, layer: Layer) -> None:
        grid, velocity = layer.grid, layer.solution.velocity
        place = {"origin": "lower", "extent": (*grid.x_range, *grid.y_range)}
        values = filled(layer.shown, grid).T  # so that colours reach the coast, under the land
        if self.kind == "contour" and not np.isnan(values).all():
            levels = np.linspace(*self.scale.get_clim(), 12)
            ax.contourf(grid.x, grid.y, values, levels, extend="both", **self._colours)
            ax.contour(grid.x, grid.y, values, levels[1:-1], colors="black", linewidths=0.4)
        else:
            ax.imshow(layer.shown.T, **place, **self._colours)
        if self.kind == "streamlines" and velocity[:, ~grid.blocked].any():
            _draw_streamlines(ax, grid, velocity)
        for cells, colour in ((grid.blocked, LAND), (layer.overflowed, OVERFLOW)):
            if cells.any():
                paint = cells.T[..., None] * to_rgba(colour)
                ax.imshow(paint, **place, interpolation="nearest", zorder=2.2)
        ax.set_aspect("equal" if 0.2 <= _proportions(grid) <= 5 else "auto")
        ax.locator_params(nbins=5)


def _proportions(grid: Grid) -> float:
    width, height = np.diff(grid.ranges).ravel()
    return width / height


def _draw_streamlines(ax: Any, grid: Grid, velocity: np.ndarray) -> None:
    along_x, along_y = (np.ma.array(each, mask=grid.blocked).T for each in velocity)
    lines = ax.streamplot(
        grid.x, grid.y, along_x, along_y, density=0.7, color="white", linewidth=0.8
    )
    # A dark edge keeps the white lines visible on pale colours.
    edge = [patheffects.withStroke(linewidth=1.8, foreground="0.2")]
    for artist in (lines.lines, *ax.patches):
        artist.set_path_effects(edge)
