"""Small data, and a way to take single training steps."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch

from pde_nn.methods.catalogue import as_method
from pde_nn.training.building import Changes, build
from pde_nn.training.machine import Machine
from pde_nn.training.recorder import Recorder


def bars(count=24, side=8, channels=3, seed=0):
    """Noisy images with a bright bar: upright for class 0, level for class 1."""
    rng = np.random.default_rng(seed)
    y = np.arange(count) % 2
    x = rng.integers(0, 80, (count, side, side, channels), dtype=np.uint8)
    x[y == 0, :, side // 2 - 1 : side // 2 + 1] += 170
    x[y == 1, side // 2 - 1 : side // 2 + 1] += 170
    return x, y


def make_stepper(data, model, method, device="cpu", **options):
    machine = Machine(torch.device(device), **options)
    stepper = build(model, as_method(method).for_data(data), data, Changes(epochs=1), machine)
    stepper.model.train()
    return stepper


@contextmanager
def stopped_after_one_epoch():
    def stop(*arguments, end_epoch=Recorder.end_epoch):
        end_epoch(*arguments)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Recorder, "end_epoch", stop)
        with pytest.raises(KeyboardInterrupt):
            yield


def assert_same_weights(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)
