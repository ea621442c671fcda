"""The device that tests run on: an emulated one, or with `--device cuda` or `mps` a real one."""

import os
import traceback
from contextlib import contextmanager

import pytest
import torch

from pde_nn._hardware import choose_device, widest_float
from pde_nn.vision.augment.batches import send
from tests.devices import emulator


def pytest_addoption(parser):
    parser.addoption("--device", help="Run only the tests of devices, on this real one.")


def pytest_configure(config):
    if not config.getoption("--device"):
        # The default device is then the CPU on every machine, and in each process that is started.
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
        emulator.register()


def pytest_collection_modifyitems(config, items):
    if config.getoption("--device"):
        items[:] = [i for i in items if "device" in i.fixturenames or i.get_closest_marker("cuda")]


@pytest.fixture
def device(request, monkeypatch):
    """The emulated one has no float64."""
    if name := request.config.getoption("--device"):
        return choose_device(name)
    monkeypatch.setattr(torch, "Generator", emulator.Generator)
    monkeypatch.setattr(emulator.BACKEND, "is_available", lambda: True)
    return torch.device(emulator.NAME, 0)


@pytest.fixture
def device_with_float64(device, monkeypatch):
    monkeypatch.setattr(emulator.BACKEND, "has_float64", True)
    if widest_float(device) != torch.float64:
        pytest.skip("needs float64")
    return device


@pytest.fixture
def emulated(device):
    if device.type != emulator.NAME:
        pytest.skip("needs the emulated device")
    return device


@pytest.fixture
def transfers(emulated, monkeypatch):
    """Each read and upload so far."""
    monkeypatch.setattr(emulator.BACKEND, "on_transfer", (seen := []).append)
    return seen


@pytest.fixture
def never_waiting(device):
    """A block that fails where the host waits for the device. MPS cannot tell."""

    @contextmanager
    def block():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(emulator.BACKEND, "on_transfer", _refuse)
            if device.type == "cuda":
                torch.cuda.set_sync_debug_mode("error")
            try:
                yield
            finally:
                if device.type == "cuda":
                    torch.cuda.set_sync_debug_mode("default")

    return block


def _refuse(transfer):
    # On CUDA, `send` uploads from pinned memory, and does not wait.
    if not any(frame.f_code is send.__code__ for frame, _ in traceback.walk_stack(None)):
        pytest.fail(f"The host waits for the device: {transfer}.")
