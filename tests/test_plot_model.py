import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import pde_nn
from pde_nn.methods import PDEPlus
from pde_nn.models.plane import PlaneView


@pytest.fixture(scope="module")
def data():
    moons = pde_nn.load_dataset("moons", seed=0)
    moved = replace(moons.train, x=moons.train.x * np.float32([100, 1]) + np.float32([500, 0]))
    names = {"columns": ("cost in $^ or $", "depth"), "classes": ("_low", "$\\high$")}
    return replace(moons, train=moved, test=None, **names)


@pytest.fixture(scope="module")
def model(data):
    return pde_nn.train(data, pde_nn.Continuous(extra=0), epochs=150, seed=0, progress=False).model


def test_the_figure_is_in_the_users_units_and_words(model, data):
    figure = pde_nn.plot_model(model, data, figure=Figure())
    figure.savefig(io.BytesIO())
    decisions, paths, drift, noise = figure.axes[:4]
    assert (drift.get_xlabel(), drift.get_ylabel()) == data.columns
    assert [text.get_text() for text in figure.legends[0].get_texts()] == list(data.classes)
    assert all(np.ptp(line.get_xdata()) > 0 for line in paths.lines)
    assert all([paths.lines, drift.patches, noise.images])

    # Each training point lies on its own colour: blue for the first class, orange for the second.
    (image,) = decisions.images
    left, right, bottom, top = image.get_extent()
    pixels = image.get_array()
    column, row = ((data.train.x - [left, bottom]) / [right - left, top - bottom] * 128).T
    red, _, blue = pixels[row.astype(int), column.astype(int)].T
    assert np.mean((red > blue) == data.train.y) > 0.95


def test_the_quick_field_is_close_to_the_mean_over_many_paths(model, data):
    x = data.train.x + np.random.default_rng(0).normal(0, [20, 0.2], (300, 2))
    many, none = (pde_nn.predict(model, x, paths=paths, seed=0) for paths in (500, 0))
    gap = np.abs(PlaneView(model, "").sketch(*x.T).T - many).mean()
    assert gap < min(0.01, np.abs(none - many).mean() / 3)


@pytest.mark.parametrize(("sigma", "words"), [(0, "No diffusion"), (0.2, "σ = 0.2 standard")])
def test_a_constant_sigma_is_named_and_a_still_flow_has_no_lines(sigma, words, data):
    shape = pde_nn.Continuous(extra=0, speed_limit=0, width=4)
    model = pde_nn.train(data, shape, PDEPlus(sigma=sigma), epochs=1, progress=False).model
    *_, drift, noise = pde_nn.plot_model(model, data.train, figure=Figure()).axes[:4]
    assert words in noise.texts[0].get_text()
    assert not drift.patches


def test_a_lifted_model_shows_its_samples_in_three_dimensions(data):
    model = pde_nn.train(data, pde_nn.Continuous(extra=1), epochs=5, progress=False).model
    figure = pde_nn.plot_model(model, data, figure=Figure())
    figure.savefig(io.BytesIO())
    (space,) = (ax for ax in figure.axes if ax.name == "3d")
    assert (space.get_xlabel(), space.get_zlabel()) == (data.columns[0], "added coordinate")
    assert sum(len(cloud.get_offsets()) for cloud in space.collections) == len(data.train)


def test_what_cannot_be_drawn_is_refused(model, data):
    wide = pde_nn.train((np.eye(4), [0, 1, 0, 1]), epochs=1, progress=False).model
    with pytest.raises(ValueError, match=r"plot_model needs.*4 feature"):
        pde_nn.plot_model(wide, data)
    with pytest.raises(ValueError, match=r"2 features.*shape \(4,\)"):
        pde_nn.plot_model(model, replace(data.train, x=np.eye(4)))
    with pytest.raises(ValueError, match=r"run\.model"):
        pde_nn.plot_model(pde_nn.train(data, epochs=1, progress=False), data)
    with pytest.raises(ValueError, match="t=2"):
        pde_nn.plot_model(model, data, t=2)


def test_a_regression_shows_its_mean_in_the_targets_units():
    x = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    data = x, 50 + 10 * x[:, 0]
    model = pde_nn.train(data, task="regression", epochs=60, seed=0, progress=False).model
    field = pde_nn.plot_model(model, data, figure=Figure()).axes[0].images[0]
    across = np.linspace(*field.get_extent()[:2], field.get_array().shape[1])
    assert np.abs(field.get_array() - (50 + 10 * across)).mean() < 0.5


def test_a_users_own_layer_is_drawn_over_its_span():
    layer = pde_nn.SDELayer(lambda t, h: 0.1 * h.flip(1), 0.1, span=(0, 4))
    figure = pde_nn.plot_model(layer, "moons", figure=Figure())
    assert [ax.get_title() for ax in figure.axes[1:4:2]] == [
        "Paths from t = 0 (marked) to 4",
        "The noise G at t = 2",
    ]
