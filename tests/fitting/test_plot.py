"""`plot_model` on a fitted SDE."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pde_nn
from pde_nn import fit_sde
from tests.series import relaxing


@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_axes_have_the_users_names(d):
    names = ["price in $^$", "speed", "depth"][:d]
    series = np.hstack([relaxing(np.full(200, 0.1), seed) for seed in range(d)]) + 1e6
    layer = fit_sde(pd.DataFrame(series, columns=names), 0.1)
    figure = pde_nn.plot_model(layer, series, figure=Figure())
    figure.draw_without_rendering()
    assert set(names) <= {text for ax in figure.axes for text in (ax.get_xlabel(), ax.get_ylabel())}
    if d == 1:
        x, drift = figure.axes[0].lines[0].get_data()
        np.testing.assert_allclose(drift, layer.f(0, x[:, None])[:, 0])
        band = figure.axes[0].collections[0].get_paths()[0]
        assert band.contains_point((x[200], drift[200]))
