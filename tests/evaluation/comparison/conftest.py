import numpy as np
import pytest

import pde_nn
from pde_nn.methods import PDEPlusPaper
from tests.samples import bars


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """A folder of short runs on one small file of images."""
    home = tmp_path_factory.mktemp("runs")
    (x, y), (test_x, test_y) = bars(16), bars(6, seed=1)
    np.savez(home / "bars.npz", x_train=x, y_train=y, x_test=test_x, y_test=test_y)
    plans = {
        "erm-0": ("erm", 0),
        "erm-1": ("erm", 1),
        "learned": ("pde+paper", 0),
        "small": (PDEPlusPaper(sigma=0.1), 0),
        "large": (PDEPlusPaper(sigma=2), 0),
    }
    for name, (method, seed) in plans.items():
        options = {"seed": seed, "out": home / name, "progress": False, "snapshots": 2}
        pde_nn.train(home / "bars.npz", "resnet-small", method, epochs=3, lr=0.02, **options)
    return home
