"""A continuous model of two features, drawn in the data's own coordinates."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm, Normalize, to_rgb
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import LogLocator, NullFormatter
from torch import nn

from pde_nn.data import Schema, Split, load_dataset
from pde_nn.data.splits import some_samples
from pde_nn.fitting.layer import FittedSDE
from pde_nn.models.plane import PlaneView
from pde_nn.plots.fitted import plot_fit
from pde_nn.plots.style import LIFT, NOISE, SPEED, blank_figure
from pde_nn.solvers import Grid, check_number
from pde_nn.training.result import BLUE, GREEN, ORANGE

COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#5D3A9B", "#555555", "#8C510A")
MARKERS = "o^sDvPX"
MOST_POINTS, MOST_NAMED_CLASSES, PATHS_DRAWN = 2000, 20, 24
PIXELS = 128


def plot_model(
    model: nn.Module, data: Any, *, t: float = 0.5, figure: Figure | None = None
) -> Figure:
    """Draw a continuous model of two features: its answers, some paths, F and G.

    Paths that leave the plane are drawn in three dimensions, and F and G where they start.
    Of a layer from `fit_sde`, draw F and G where the series lies.

    The answers are a mean over 20 paths whose noise all pixels share, so use `predict` for numbers.
    In regression it shows the first target.

    Args:
        model: A trained model, such as `run.model`.
        data: Anything that `load_dataset` takes, whose training samples are drawn; or one split,
            such as `data.test`. At most 2,000 are drawn, and far outliers lie outside the picture.
            For a fitted layer, series as `fit_sde` takes them.
        t: The share of the time, from 0 to 1, at which to show F and G.
        figure: An empty figure to draw in. By default a new one of pyplot's.
    """
    if isinstance(model, FittedSDE):
        return plot_fit(model, data, figure)
    view = PlaneView(model, "plot_model")
    duration = view.flow.end - view.flow.start
    t = duration * check_number("t", t, most=1)
    split, schema = data, view.schema
    if not isinstance(data, Split):
        loaded = load_dataset(data, like=schema)
        split, schema = loaded.train, loaded.schema
    schema = schema or Schema((2,), tuple(map(str, range(split.y.max() + 1))))
    if split.x.shape[1:] != (2,) or 0 < len(schema.classes) <= split.y.max():
        raise ValueError(
            f"The model has 2 features and {len(schema.classes)} classes, but these samples "
            f"have shape {split.x.shape[1:]} and {split.y.max() + 1}. Give the model's own data."
        )
    points = some_samples(split, MOST_POINTS)
    across, up = _window_around(points.x[:])
    grid = Grid(across, up, PIXELS)
    x, y = np.meshgrid(grid.x, grid.y, indexing="ij")
    figure = blank_figure(figure, 11.5, 8.6)
    (decisions, paths), (drift, noise) = figure.subplots(2, 2, sharex=True, sharey=True)

    if schema.targets:
        _draw_mean(decisions, view.sketch(x, y)[0], points, schema.targets[0], grid)
        points, marks = Split(points.x, np.zeros(len(points), int)), {}
    else:
        draw_decisions(decisions, view.sketch(x, y), grid)
        marks = draw_points(decisions, points)
        decisions.set_title("The decision field, paler where it is less sure")
    flat = [decisions, drift, noise]
    if view.flow.extra:
        place = paths.get_subplotspec()
        paths.remove()
        paths = figure.add_subplot(place, projection="3d")
        _draw_lifted(paths, view, points)
        paths.set(xlim=across, ylim=up, title=f"Where the samples are at t = {duration:g}")
    else:
        flat.append(paths)
        draw_points(paths, points, alpha=0.15)
        draw_paths(paths, view, points)
        paths.set_title(f"Paths from t = 0 (marked) to {duration:g}")
    f, g = view.in_state_units(x, y, t)
    _draw_drift(drift, np.array(view.drift((x, y), t)), f, grid)
    drift.set_title(f"The flow F at t = {t:g}")
    _draw_noise_panel(noise, np.abs(g), grid, t)

    columns = schema.columns or ("feature 1", "feature 2")
    for ax in (decisions, paths, drift, noise):
        ax.set_xlabel(columns[0], parse_math=False)
        ax.set_ylabel(columns[1], parse_math=False)
    for ax in flat:
        ax.set(xlim=across, ylim=up)
        ax.label_outer()
    if 0 < len(marks) <= MOST_NAMED_CLASSES:
        names = [schema.classes[label] for label in marks]
        legend = figure.legend(
            marks.values(), [""] * len(marks), loc="outside upper center", ncols=7, markerscale=2
        )
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=name, parse_math=False)
    return figure


def _window_around(x: np.ndarray) -> list[tuple[float, float]]:
    """All of the points, but for outliers that would squeeze the rest into a corner."""
    least, low, high, most = np.percentile(x.astype(float), [0, 2, 98, 100], axis=0)
    usual = np.where(high > low, high - low, np.inf)
    start, end = np.maximum(least, low - usual / 2), np.minimum(most, high + usual / 2)
    border = np.where(end > start, 0.05 * (end - start), 1)
    return list(zip(start - border, end + border, strict=True))


def draw_field(ax: Axes, values: np.ndarray, grid: Grid, **style: Any) -> AxesImage:
    extent = (*grid.ranges[0], *grid.ranges[1])
    style = {"aspect": "auto", "interpolation": "bilinear"} | style
    return ax.imshow(values.swapaxes(0, 1), origin="lower", extent=extent, **style)


def draw_decisions(ax: Axes, probabilities: np.ndarray, grid: Grid) -> None:
    """`probabilities` is (classes, nx, ny). The colour fades with the lead over the runner-up."""
    second, first = np.sort(probabilities, axis=0)[-2:]
    winner = probabilities.argmax(axis=0)
    colours = np.array([to_rgb(_colour(label)) for label in range(len(probabilities))])
    draw_field(ax, 1 - 0.5 * (first - second)[..., None] * (1 - colours[winner]), grid)
    for label in np.unique(winner)[1:]:
        lead = probabilities[label] - np.where(winner == label, second, first)
        ax.contour(grid.x, grid.y, lead.T, [0], colors="0.2", linewidths=0.8)


def _draw_mean(ax: Axes, mean: np.ndarray, points: Split, target: str, grid: Grid) -> None:
    values = points.y.reshape(len(points), -1)[:, 0]
    norm = Normalize(values.min(), values.max())
    field = draw_field(ax, mean, grid, norm=norm)
    x, y = points.x[:].T
    ax.scatter(x, y, 16, values, norm=norm, edgecolors="white", linewidths=0.4)
    ax.figure.colorbar(field, ax=ax).set_label(target, parse_math=False)
    ax.set_title("The predicted mean, and the samples")


def draw_points(ax: Axes, points: Split, alpha: float = 1.0) -> dict[int, Any]:
    size = np.clip(12_000 / len(points), 8, 24)
    style: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.3, "alpha": alpha, "zorder": 3}
    marks = {}
    for label in np.unique(points.y).tolist():
        x, y = points.x[points.y == label].T
        marks[label] = ax.scatter(x, y, size, _colour(label), marker=_marker(label), **style)
    return marks


def draw_paths(ax: Axes, view: PlaneView, points: Split) -> None:
    order = np.random.default_rng(0).permutation(len(points))
    first_of_class = np.unique(points.y[order], return_index=True)[1]
    rows = order[np.union1d(first_of_class[:PATHS_DRAWN], range(len(order))[:PATHS_DRAWN])]
    paths = view.paths(points.x[rows])
    for path, label in zip(paths.swapaxes(0, 1), points.y[rows], strict=True):
        ax.plot(*path.T, color=_colour(label), linewidth=0.9, zorder=4)
        x, y = path[0]
        ax.scatter(x, y, 28, _colour(label), marker=_marker(label), edgecolors="k", zorder=5)


def _draw_lifted(ax: Any, view: PlaneView, points: Split) -> None:
    ends = view.paths(points.x[:])[-1]
    for label in np.unique(points.y).tolist():
        x, y, added = ends[points.y == label, :3].T
        ax.scatter(x, y, added, s=8, color=_colour(label), marker=_marker(label), linewidths=0)
    ax.view_init(elev=14)
    ax.locator_params(nbins=4)
    ax.set_box_aspect((4, 4, 3), zoom=1.1)
    ax.set_zlabel("added coordinate")


def _draw_drift(ax: Axes, velocity: np.ndarray, f: np.ndarray, grid: Grid) -> None:
    """`velocity` is in the data's units, and `f` in the state's."""
    speed = np.hypot(f[0], f[1])
    if speed.any():
        u, v = velocity
        ax.streamplot(grid.x, grid.y, u.T, v.T, color="0.25", linewidth=0.7, arrowsize=0.9)
    if len(f) > 2:
        field = draw_field(ax, f[2], grid, cmap=LIFT, norm=CenteredNorm())
        ax.figure.colorbar(field, ax=ax, label="speed along the added coordinate")
    else:
        field = draw_field(ax, speed, grid, cmap=SPEED, vmin=0, vmax=speed.max() or 1)
        ax.figure.colorbar(field, ax=ax, label="speed, in standard deviations")


def _draw_noise_panel(ax: Axes, sigma: np.ndarray, grid: Grid, t: float) -> None:
    mean = np.sqrt(sigma[0] * sigma[1])
    ax.set_title(f"The noise G at t = {t:g}")
    if np.allclose(mean, mean.max()):
        constant = f"σ = {mean.max():g} standard deviations" if mean.any() else "No diffusion"
        ax.text(0.5, 0.5, constant, transform=ax.transAxes, ha="center", fontsize=13)
        return
    # A scale of under fourfold would make a pattern of nothing.
    scale = LogNorm(min(mean.min(), mean.max() / 4), mean.max())
    bar = ax.figure.colorbar(
        draw_field(ax, mean, grid, cmap=NOISE, norm=scale),
        ax=ax,
        label="√(σ₁σ₂), in standard deviations",
        ticks=LogLocator(subs=(1, 2, 5)),
        format="%g",
    )
    bar.ax.yaxis.set_minor_formatter(NullFormatter())


def _colour(label: int) -> str:
    return COLOURS[label % len(COLOURS)]


def _marker(label: int) -> Any:
    return MARKERS[label % len(MARKERS)]
