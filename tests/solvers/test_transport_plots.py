"""Pictures of lines, obstacles, densities, steady states and solutions that blew up."""

import io
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from pde_nn.solvers.plots.style import LAND
from PIL import Image, ImageColor, ImageSequence

from pde_nn import Grid, TransportEquation, solve, steady_state, sweep

LINE = Grid((0, 1), shape=32, boundary="periodic")
WAVE = TransportEquation(0.25, 0.1, initial="sin(2*pi*x)")


@pytest.fixture(scope="module")
def wave():
    return solve(WAVE, LINE, times=3)


@pytest.fixture(scope="module")
def lake():
    """Its values are far from the 0 that its island holds."""
    grid = Grid((0, 2), (0, 1), (16, 8), "reflecting", obstacles="1 < x < 1.5 and y < 0.5")
    return solve(TransportEquation((0.01, 0), 0.3, density="10 + y"), grid, times=2)


def frames_of(animation):
    with Image.open(io.BytesIO(animation.gif)) as gif:
        return [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_sweep_on_a_line_is_curves_on_one_panel():
    results = sweep(WAVE, LINE, [0, 0.2])
    (ax,) = results.plot().axes
    for line, solution in zip(ax.lines, results, strict=True):
        np.testing.assert_array_equal(line.get_data(), [LINE.x, solution.u])
    assert (legend_of(ax), ax.get_ylabel()) == (["σ = 0", "σ = 0.2"], "u(x, t = 1)")
    sigmas = [line.get_ydata()[0] for line in results.plot("sigma").axes[0].lines]
    assert sigmas == pytest.approx([0, 0.2])
    k, power = results.plot("spectrum").axes[0].lines[0].get_data()
    assert (k[power.argmax()], power.max()) == pytest.approx((2 * np.pi, 0.5))


def test_fields_share_a_panel_unless_each_has_several_curves():
    equation = replace(WAVE, initial="sin(2*pi*x), 1", labels=["wave", "level"])
    results = sweep(equation, LINE, [0, 0.2])
    assert legend_of(*results[0].plot().axes) == ["wave", "level"]
    assert [(ax.get_title(), len(ax.lines)) for ax in results.plot().axes] == [
        ("wave", 2),
        ("level", 2),
    ]


def test_a_list_of_times_draws_each_snapshot(wave, lake):
    (ax,) = wave.plot(t=wave.times).axes
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], wave.snapshots)
    assert legend_of(ax) == ["t = 0", "t = 0.5", "t = 1"]
    assert [ax.get_title() for ax in lake.plot(t=[0, 1], colorbar=False).axes] == ["t = 0", "t = 1"]


def test_a_curve_drawn_over_another_keeps_both_in_view(wave):
    ax = plt.gca()
    wave.plot(ax=ax)
    replace(wave, u=wave.u + 5).plot(ax=ax)
    assert ax.get_ylim()[0] < wave.u.min() < wave.u.max() + 5 < ax.get_ylim()[1]
    assert not np.array_equal(*(line.get_color() for line in ax.lines))


@pytest.mark.parametrize("kind", ["contour", "surface", "streamlines"])
def test_a_kind_that_needs_a_plane_says_so(wave, kind):
    with pytest.raises(ValueError, match=f"{kind}.*is a line. Choose from: field, sigma"):
        wave.plot(kind)


def test_a_line_is_animated(wave):
    first, _, last = frames_of(wave.animate())
    assert (first[80:] != last[80:]).any()  # below the title


@pytest.mark.parametrize("kind", ["field", "contour", "streamlines", "surface"])
def test_an_obstacle_is_land_and_is_left_out_of_the_scale(lake, kind):
    figure = lake.plot(kind)
    ax, bar = figure.axes
    water = lake.u[~lake.grid.blocked]
    assert (bar.get_ylim(), bar.get_ylabel()) == ((water.min(), water.max()), "p(x, y, t = 1)")
    figure.canvas.draw()
    is_land = (np.asarray(figure.canvas.buffer_rgba())[::-1, :, :3] == ImageColor.getrgb(LAND)).all(
        2
    )
    assert is_land.any()
    if kind != "surface":
        across, up = ax.transData.transform([(1.25, 0.25), (1.25, 0.75)]).astype(int).T
        assert is_land[up, across].tolist() == [True, False]


def test_an_obstacle_on_a_line_is_a_gap():
    grid = Grid((0, 1), shape=8, boundary="reflecting", obstacles="0.25 < x < 0.5")
    (ax,) = solve(TransportEquation(density=2), grid).plot().axes
    (land,) = ax.patches
    assert (land.get_x(), land.get_width()) == (0.25, 0.25)
    np.testing.assert_array_equal(np.isnan(ax.lines[0].get_ydata()), grid.blocked)
    assert ax.get_ylim()[0] > 1


def test_a_steady_state_is_named_and_has_no_times():
    grid = Grid((-2, 2), shape=16, boundary="reflecting")
    steady = steady_state(TransportEquation("-x", 1, density=1), grid)
    assert steady.plot().axes[0].get_ylabel() == "steady p(x)"
    with pytest.raises(ValueError, match="steady state has no times"):
        steady.plot(t=1)
    with pytest.raises(ValueError, match="steady state does not move"):
        steady.animate()


@pytest.mark.parametrize("wrecked", [3, 128])
@pytest.mark.parametrize("kind", ["field", "contour", "surface", "spectrum"])
def test_a_solution_that_overflowed_draws_and_says_so(lake, kind, wrecked):
    u = 1e140 * lake.u
    u.flat[:wrecked] = np.resize([np.nan, -np.inf, 1.7e308], wrecked)
    figure = replace(lake, u=u).plot(kind)
    figure.savefig(io.BytesIO(), dpi=20)
    assert f"overflowed in {min(wrecked, 112)} of 128" in figure.axes[0].texts[0].get_text()


def test_the_scale_of_an_animation_grows_with_a_blow_up(wave):
    growth = np.array([1, 1e9, np.inf])[:, None]
    first, *_ = frames_of(replace(wave, snapshots=wave.snapshots * growth).animate())
    rows_with_curve = (np.abs(first - np.array([68, 1, 84])).sum(2) < 30).any(1)  # viridis's first
    assert rows_with_curve.mean() > 0.4
