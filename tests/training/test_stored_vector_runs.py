"""Runs on vectors that each format stored unfinished. Never write these files again.

Each `expected.npz` holds what the release that stored them predicted, then and once resumed.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pde_nn
from pde_nn.checkpoints import RunFolder

HERE = Path(__file__).parent
SHAPE = pde_nn.Continuous(head="linear", width=8, depth=1, steps=3, speed_limit=1.5)
RUNS = {
    "format-1/vectors/defaults": {},
    "format-1/vectors/erm": {"data": "moons", "method": "erm", "epochs": 6, "lr": 0.02},
    "format-1/vectors/own-prior": {"data": "two-scale", "epochs": 6},
    "format-2/vectors/sine": {"epochs": 6},
    "format-2/vectors/linear": {"model": SHAPE, "epochs": 6},
    "format-3/vectors/lifted": {"model": pde_nn.Continuous(extra=1, width=8), "epochs": 6},
}
WITH_RETIRED_PRIORS = (
    "format-1/vectors/defaults",
    "format-2/vectors/sine",
    "format-2/vectors/linear",
)


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_loads_predicts_as_it_did_and_resumes(name, tmp_path):
    stored = HERE / name
    expected = np.load(stored.parent / "expected.npz")
    x, y = expected["x"], expected["y"]
    found = pde_nn.predict(pde_nn.load(stored), x[:20], paths=64, seed=0)
    np.testing.assert_allclose(found, expected[f"{stored.name}/stopped"], atol=1e-5)

    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    options = {"data": (x, y), "out": tmp_path, "resume": True, "progress": False} | RUNS[name]
    run = pde_nn.train(**options, device="cpu")
    begun = RunFolder(stored).read_checkpoint().history
    assert run.history[: len(begun)] == begun
    # Its fingerprint shows the same split.
    assert run.settings["data"] == RunFolder(stored).read_settings()["data"]
    found = pde_nn.predict(pde_nn.load(tmp_path), x[:20], paths=64, seed=0)
    # A retired prior gives way to today's. Otherwise only another CPU's rounding differs.
    allowed = 0.1 if name in WITH_RETIRED_PRIORS else 1e-3
    np.testing.assert_allclose(found, expected[f"{stored.name}/resumed"], atol=allowed)


def test_a_run_of_format_1_cannot_take_a_new_shape(tmp_path):
    shutil.copytree(HERE / "format-1/vectors/own-prior", tmp_path, dirs_exist_ok=True)
    with pytest.raises(ValueError, match="Cannot resume"):
        pde_nn.train("two-scale", SHAPE, epochs=6, out=tmp_path, resume=True, progress=False)


def test_a_model_of_format_1_still_gives_its_equation():
    model = pde_nn.load(HERE / "format-1/vectors/own-prior")
    points = pde_nn.load_dataset("two-scale", seed=0).train.x[:40]
    solution = pde_nn.solve(pde_nn.as_equation(model), pde_nn.Grid((-3, 3), (-2, 2), 32))
    assert np.abs(solution(points) - pde_nn.predict(model, points, paths=300)).mean() < 0.005
