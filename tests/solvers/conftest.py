import warnings

import matplotlib.pyplot as plt
import pytest
from pde_nn.solvers.control import refine
from pde_nn.solvers.methods import explicit


@pytest.fixture(autouse=True)
def _no_stray_warnings():
    """A false alarm is a fault too, so a test must ask for each warning that it provokes."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        warnings.simplefilter("error", RuntimeWarning)
        yield
    plt.close("all")


@pytest.fixture
def unlimited(monkeypatch):
    """The limiter would hide a scheme's overshoot."""
    for module in (refine, explicit):
        monkeypatch.setattr(module, "limited", lambda u, *_: u)
