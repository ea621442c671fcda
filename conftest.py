import os
from pathlib import Path

import matplotlib
import pytest
import torch
from hypothesis import settings

pytest_plugins = ["tests.devices.fixtures"]
matplotlib.use("Agg")
torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


@pytest.fixture(autouse=True, scope="session")
def _validate_each_prior_once():
    """Hundreds of tests train on the same few samples, on which alone the strength depends."""
    from pde_nn.methods.priors import jitter

    known, find = {}, jitter.best_strength

    def remembered(*tensors):
        key = tuple((each.shape, each.numpy().tobytes()) for each in tensors)
        if key not in known:
            known[key] = find(*tensors)
        return known[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jitter, "best_strength", remembered)
        yield


@pytest.fixture
def real_data():
    """The folder that PDE_NN_DATA names, holding real CIFAR-10 and PACS."""
    folder = Path(os.environ.get("PDE_NN_DATA", "no folder"))
    if not (folder / "cifar-10-batches-bin").is_dir():
        pytest.skip("needs real data under PDE_NN_DATA")
    return folder


@pytest.fixture
def cli(capsys):
    """Runs `pde-nn` in this process, and returns its status, output and errors."""
    from pde_nn.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return stop.value.code, printed.out, printed.err

    return run


@pytest.fixture
def group_umask():
    """As on a cluster, where a group shares its data and its runs."""
    if os.name == "nt":
        pytest.skip("needs a umask")
    before = os.umask(0o002)
    yield
    os.umask(before)
