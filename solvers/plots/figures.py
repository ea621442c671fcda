"""Pictures of solutions. The colour maps read the same to colour-blind eyes."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ..arguments import check_name, is_count, require
from ..arrays import Array, to_numpy
from ..grid import Grid
from ..measures import measure
from . import PLOTS

MAX_PANELS = 100
_PANEL = 3.1  # inches
_MARKERS = "osD^vP"


@dataclass(frozen=True, kw_only=True)
class Drawable(Protocol):
    """What pictures need of a `Solution`, which draws itself and so cannot be imported here."""

    u: Array
    grid: Grid
    t: float
    times: np.ndarray
    snapshots: Array
    velocity: np.ndarray
    sigma: np.ndarray
    labels: Sequence[str] | None


@dataclass(frozen=True)
class Panel:
    solution: Drawable
    values: np.ndarray
    title: str


def plot_solutions(
    solutions: Sequence[Drawable],
    names: Sequence[str] | None,
    kind: str,
    ax: Any,
    *,
    field: int | str | None = None,
    t: float | None = None,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
    colorbar: bool = True,
) -> Figure:
    check_name("kind", kind, PLOTS if names else PLOTS[:-1])
    if kind in ("streamlines", "sigma"):
        require(t is None, "t", t, "The velocity and σ are kept only at the answer's time.")
    rows = panel_rows(solutions, names, kind, field, t)
    panels = [panel for row in rows for panel in row]
    if kind == "spectrum":
        return _draw_spectra(_axes(ax, 1, 1, width=5.0)[0], panels)
    if kind == "smoothness":
        return _draw_measures(_axes(ax, 2, 2, width=4.0), rows, names or ())
    columns = len(rows[0]) if names and len(rows) > 1 else _columns(len(panels))
    axes = _axes(ax, len(panels), columns, kind == "surface")
    when = solutions[0].t if t is None else t
    label = f"{'σ' if kind == 'sigma' else 'u'}(x, y, t = {when:.3g})"
    scale = colour_scale([panel.values for panel in panels], kind, cmap, vmin, vmax)
    for each, panel in zip(axes, panels, strict=True):
        draw(each, panel, kind, scale)
        if ax is None and kind != "surface" and len(panels) % columns == 0:
            each.label_outer()
    if colorbar:
        add_colorbar(axes, scale, label)
    return axes[0].figure.figure


def panel_rows(
    solutions: Sequence[Drawable], names: Sequence[str] | None, kind: str, field: Any, t: Any
) -> list[list[Panel]]:
    """A row for each field, and in it a panel for each solution."""
    if kind == "sigma":
        stacks = [solution.sigma for solution in solutions]
        same = all(np.allclose(x, y, atol=0) for x, y in stacks)
        labels: Sequence[str] = [""] if same else ["σ along x", "σ along y"]
        chosen: Sequence[int] = range(len(labels))
    else:
        stacks = [_values_at(solution, t) for solution in solutions]
        count = len(stacks[0])
        labels = solutions[0].labels or [f"field {k}" if count > 1 else "" for k in range(count)]
        chosen = range(count) if field is None else [_field_index(field, labels)]
    if len(chosen) * len(solutions) > MAX_PANELS:
        raise ValueError(f"That is over the limit of {MAX_PANELS} panels. Choose one with field=.")
    return [
        [
            Panel(solution, stack[k], ", ".join(filter(None, [labels[k], name])))
            for solution, stack, name in zip(solutions, stacks, names or [""], strict=True)
        ]
        for k in chosen
    ]


def colour_scale(
    arrays: Sequence[np.ndarray], kind: str, cmap: Any, vmin: float | None, vmax: float | None
) -> ScalarMappable:
    """Values that go well to both sides of zero get a diverging map, centred on it."""
    low, high = min(a.min() for a in arrays), max(a.max() for a in arrays)
    low, high = low if vmin is None else vmin, high if vmax is None else vmax
    signed = min(-low, high) > 0.5 * max(-low, high)
    if signed and vmin is None and vmax is None:
        low, high = min(low, -high), max(high, -low)
    if kind == "sigma" and vmin is None:
        low = 0.0
    if high - low <= 1e-10 * max(abs(low), abs(high)):  # level, but for rounding
        low, high = low - 0.05 * abs(low), high + (0.05 * abs(high) or 1.0)
    usual = "cividis" if kind == "sigma" else "RdBu_r" if signed else "viridis"
    return ScalarMappable(Normalize(low, high), cmap or usual)


def add_colorbar(axes: Sequence[Any], scale: ScalarMappable, label: str) -> None:
    pad = 0.12 / len(axes) if axes[0].name == "3d" else 0.04 / len(axes)
    axes[0].figure.colorbar(scale, ax=list(axes), label=label, shrink=0.85, pad=pad)


def draw(ax: Any, panel: Panel, kind: str, scale: ScalarMappable) -> None:
    grid, values = panel.solution.grid, panel.values
    colours = {"cmap": scale.cmap, "norm": scale.norm}
    low, high = scale.get_clim()
    if kind == "surface":
        ax.plot_surface(*grid.mesh(), values, rcount=96, ccount=96, antialiased=False, **colours)
        ax.set(zlim=(low, high), zlabel="u")
        ax.locator_params(nbins=4)
        ax.locator_params("y", prune="lower")  # it would collide with the last tick of x
        ax.set_box_aspect(None, zoom=0.85)
    elif kind == "contour":
        levels = np.linspace(low, high, 12)
        ax.contourf(grid.x, grid.y, values.T, levels, extend="both", **colours)
        ax.contour(grid.x, grid.y, values.T, levels[1:-1], colors="black", linewidths=0.4)
    else:
        extent = (*grid.x_range, *grid.y_range)
        ax.imshow(values.T, origin="lower", extent=extent, **colours)
    if kind == "streamlines" and panel.solution.velocity.any():
        _draw_streamlines(ax, grid, panel.solution.velocity)
    if kind != "surface":
        width, height = np.diff(grid.ranges).ravel()
        ax.set_aspect("equal" if 0.2 <= width / height <= 5 else "auto")
        ax.locator_params(nbins=5)
    ax.set(xlim=grid.x_range, ylim=grid.y_range, xlabel="x", ylabel="y")
    if panel.title:  # otherwise the user's own stays
        ax.set_title(_wrapped(panel.title), parse_math=False, fontsize="medium")


def _draw_streamlines(ax: Any, grid: Grid, velocity: np.ndarray) -> None:
    lines = ax.streamplot(
        grid.x, grid.y, velocity[0].T, velocity[1].T, density=0.7, color="white", linewidth=0.8
    )
    # A dark edge keeps the white lines visible on pale colours.
    edge = [patheffects.withStroke(linewidth=1.8, foreground="0.2")]
    for artist in (lines.lines, *ax.patches):
        artist.set_path_effects(edge)


def _draw_spectra(ax: Any, panels: list[Panel]) -> Figure:
    colours = colormaps["viridis"](np.linspace(0, 0.85, len(panels)))
    lines, peak = [], 1e-280
    for k, (panel, colour) in enumerate(zip(panels, colours, strict=True)):
        measures = measure(panel.values, panel.solution.grid)
        style = ("-", "--", "-.", ":")[k % 4]
        power = measures.spectrum[1:].clip(1e-300)
        lines += ax.loglog(measures.wavenumbers[1:], power, style, color=colour)
        peak = max(peak, power.max())
    ax.set(xlabel="wavenumber |k|", ylabel="variance of u", ylim=(1e-10 * peak, 3 * peak))
    _legend(ax, lines, [panel.title for panel in panels])
    return ax.figure.figure


def _draw_measures(axes: Sequence[Any], rows: list[list[Panel]], names: Sequence[str]) -> Figure:
    measures = [[measure(panel.values, panel.solution.grid) for panel in row] for row in rows]
    labels = rows[0][0].solution.labels or [f"field {k}" for k in range(len(rows))]
    titles = {"max_gradient": "largest gradient", "total_variation": "total variation"}
    for ax, (name, title) in zip(axes, titles.items(), strict=True):
        lines = []
        for k, row in enumerate(measures):
            lines += ax.plot([getattr(m, name) for m in row], _MARKERS[k % len(_MARKERS)] + ":")
        ticks = [_wrapped(name) for name in names]
        ax.set_xticks(range(len(names)), ticks, parse_math=False, rotation=30, ha="right")
        ax.set(ylabel=title, ylim=(0, None))
        if len(rows) > 1:
            _legend(ax, lines, labels)
    return axes[0].figure.figure


def _legend(ax: Any, lines: list[Any], labels: Sequence[str]) -> None:
    if any(labels):
        for text in ax.legend(lines, [_wrapped(label) for label in labels]).get_texts():
            text.set_parse_math(False)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 34, max_lines=3, placeholder="…")


def _columns(count: int) -> int:
    return count if count <= 5 else math.ceil(count / math.ceil(count / 4))


def _axes(ax: Any, count: int, columns: int, solid: bool = False, width: float = 0) -> list[Any]:
    if ax is None:
        import matplotlib.pyplot as plt

        return new_axes(plt.figure(layout="constrained"), count, columns, solid, width)
    axes = list(np.ravel(ax))
    if len(axes) != count:
        raise ValueError(
            f"ax holds {len(axes)} axes for {count} panel(s). Give one for each, or choose a "
            "single field with field=."
        )
    if any((each.name == "3d") != solid for each in axes):
        need = 'add_subplot(projection="3d")' if solid else "plain 2D axes"
        raise ValueError(f"ax has the wrong projection for this kind of plot. Use {need}.")
    return axes


def new_axes(figure: Figure, count: int, columns: int, solid: bool, width: float = 0) -> list[Any]:
    rows = math.ceil(count / columns)
    side = _PANEL + 0.6 * solid
    figure.set_size_inches(width * columns or side * columns + 1.4, side * rows + 0.5)
    projection = "3d" if solid else None
    return [figure.add_subplot(rows, columns, k + 1, projection=projection) for k in range(count)]


def _values_at(solution: Drawable, t: float | None) -> np.ndarray:
    values = solution.u
    if t is not None and t != solution.t:
        matches = np.flatnonzero(np.isclose(solution.times, t, rtol=1e-9, atol=1e-14))
        remedy = f"No snapshot was kept there. Solve with times=[{t}]."
        require(len(matches) > 0, "t", t, remedy)
        values = solution.snapshots[matches[0]]
    return to_numpy(values).reshape(-1, *solution.grid.shape)


def _field_index(field: Any, labels: Sequence[str]) -> int:
    if isinstance(field, str) and field in labels:
        return labels.index(field)
    names = f", or one of: {', '.join(labels)}" if any(labels) else ""
    remedy = f"Give a number from 0 to {len(labels) - 1}{names}."
    require(is_count(field) and 0 <= field < len(labels), "field", field, remedy)
    return int(field)
