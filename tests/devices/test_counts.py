"""Small work on a GPU is bound by the count of operations, so that must not creep up."""

import pde_nn
from tests.devices.test_training import CLASSES, POINTS
from tests.references.counting import training_step, weno_step


def test_a_step_on_vectors():
    shape = pde_nn.Continuous(extra=1, steps=3)
    pde_nn.train(
        (POINTS, CLASSES), shape, epochs=1, validation=0, progress=False
    )  # the prior is then known
    assert 100 < training_step(shape, (POINTS, CLASSES), few=1, many=2) < 720


def test_a_weno_step():
    assert 100 < weno_step(0.1, 16, few=1, many=2, dt=0.01)["operations"] < 500
