"""The map from each feature to its coordinate of the state."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pde_nn.models.scaling import Normalise


def fitted(column):
    scaling = Normalise(1).double()
    scaling.fit(column[:, None])
    return scaling


@given(tail=st.floats(0.01, 4), unit=st.sampled_from([1e-9, 1, -1e9]), count=st.integers(2, 500))
def test_it_is_invertible_and_has_the_derivatives_that_it_states(tail, unit, count):
    x = unit * np.exp(tail * np.random.default_rng(count).normal(size=count))
    scaling = fitted(x)
    h = scaling(torch.tensor(x)[:, None])
    assert (h.mean().item(), h.std(correction=0).item()) == pytest.approx((0, 1), abs=1e-6)
    assert scaling.inverse(h)[:, 0].numpy() == pytest.approx(x, rel=1e-6, abs=1e-9 * abs(x).max())

    slope, curvature = scaling.derivatives(h)
    below, at, above = (scaling.inverse(h + step) for step in (-1e-3, 0, 1e-3))
    assert ((above - below) / 2e-3 / slope - 1).abs().max() < 1e-3
    assert (((above - 2 * at + below) / 1e-6 - curvature) / slope).abs().max() < 1e-3


@pytest.mark.parametrize("law", ["normal", "uniform", "logistic"])
def test_a_column_without_long_tails_is_only_standardised(law):
    assert fitted(getattr(np.random.default_rng(0), law)(size=500)).is_linear


@pytest.mark.parametrize("column", [np.zeros(9), np.arange(100.0) // 97])
def test_a_constant_or_two_valued_column_is_only_standardised(column):
    assert fitted(column).is_linear


@pytest.mark.parametrize("wild", [-9999, 1e30])
def test_a_wild_value_leaves_the_rest_their_spread_and_far_values_stay_apart(wild):
    x = np.append(np.random.default_rng(0).normal(size=499), wild)
    scaling = fitted(x)
    assert scaling(torch.tensor(x[:-1, None])).std() > 0.25
    assert scaling(torch.tensor([[1e3], [1e6], [1e9]])).diff(dim=0).min() > 1
