import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image

from pde_nn import Grid, TransportEquation, solve, sweep

GRID = Grid((0, 2), (0, 1), (16, 12), "periodic")
LABELS = ["$\\nonsense$", "_b"]
EQUATION = TransportEquation("1, x", 0.2, terminal="sin(pi*x), cos(2*pi*y)", labels=LABELS)


@pytest.fixture(scope="module")
def solution():
    return solve(EQUATION, GRID, "central", times=3)


@pytest.mark.parametrize(
    "kind", ["field", "contour", "surface", "streamlines", "sigma", "spectrum"]
)
def test_every_kind_draws_on_given_axes_and_labels_them(solution, kind):
    figure = plt.figure(figsize=(3, 2))
    ax = figure.add_subplot(projection="3d" if kind == "surface" else None)
    assert solution.plot(kind, ax=ax, field=0) is figure
    assert ax.has_data()
    assert ax.get_xlabel()
    assert ax.get_ylabel()
    figure.savefig(io.BytesIO(), dpi=30)  # the first label would fail here as mathtext


def test_a_field_is_drawn_with_x_across_and_y_up(solution):
    ax = solution.plot(field="_b", t=0.5).axes[0]
    (image,) = ax.images
    np.testing.assert_array_equal(image.get_array(), solution.snapshots[1, 1].T)
    assert (image.origin, list(image.get_extent()), ax.get_title()) == ("lower", [0, 2, 0, 1], "_b")


def test_a_sweep_shares_one_colour_scale():
    results = sweep(EQUATION, GRID, {"none": 0, "much": 0.5})
    *panels, _colorbar = results.plot().axes
    assert [ax.get_title() for ax in panels[2:]] == ["_b, none", "_b, much"]
    ((low, high),) = {ax.images[0].get_clim() for ax in panels}
    assert low <= results[0].u.min() < results[0].u.max() <= high
    line = results.plot("smoothness").axes[0].lines[0]
    assert line.get_ydata().tolist() == [m.max_gradient[0] for m in results.smoothness()]


@pytest.mark.parametrize("kind", ["contour", "streamlines", "sigma", "spectrum"])
def test_a_level_field_at_rest_can_be_drawn(kind):
    assert solve(TransportEquation(terminal=0), GRID).plot(kind).axes[0].has_data()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"kind": "heat"}, "contour"), ({"field": 2}, "0 to 1"), ({"t": 0.3}, r"times=\[0.3\]")],
)
def test_a_bad_choice_is_refused(solution, options, message):
    with pytest.raises(ValueError, match=message):
        solution.plot(**options)


def test_axes_must_fit_the_panels(solution):
    with pytest.raises(ValueError, match="1 axes for 2 panel"):
        solution.plot(ax=plt.gca())
    with pytest.raises(ValueError, match="3d"):
        solution.plot("surface", ax=plt.gca(), field=0)


def test_an_animation_has_a_frame_for_each_snapshot(solution, tmp_path):
    animation = solution.animate(tmp_path / "u.gif", field=0)
    with Image.open(tmp_path / "u.gif") as gif:
        assert gif.n_frames == 3
    assert "data:image/gif;base64,R0lGOD" in animation._repr_html_()
    with pytest.raises(ValueError, match="times=30"):
        solve(EQUATION, GRID, "central").animate()


def test_a_title_on_the_given_axes_stays():
    _, ax = plt.subplots()
    ax.set_title("mine")
    solve(TransportEquation(terminal="sin(pi*x)"), GRID).plot(ax=ax)
    assert ax.get_title() == "mine"
    plt.close()
