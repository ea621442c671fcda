import warnings

import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def _no_stray_warnings():
    """A false alarm is a fault too, so a test must ask for each warning that it provokes."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        warnings.simplefilter("error", RuntimeWarning)
        yield
    plt.close("all")
