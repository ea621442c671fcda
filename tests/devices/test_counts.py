"""Small work on a GPU is bound by the count of operations, so that must not creep up."""

import pytest
from operation_counts import training_step, weno_step

from tests.devices.test_training import CLASSES, POINTS


@pytest.mark.filterwarnings("ignore:The model gets")
def test_a_step_on_vectors():
    assert 100 < training_step("continuous", (POINTS, CLASSES), few=1, many=2) < 300


def test_a_weno_step():
    assert 100 < weno_step(0.1, 16, few=1, many=2, dt=0.01)["operations"] < 500
