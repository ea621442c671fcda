"""What a run remembers, and what it says of it later."""

import json
import math
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import torch

import pde_nn
from tests.samples import assert_same_weights, bars, stopped_after_one_epoch

QUICK = {"epochs": 2, "seed": 0, "progress": False}


@dataclass(frozen=True)
class Holder(pde_nn.methods.ERM):
    setting: Any = None


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"a": 1}, {"a": 2}),
        ({"a": 1}, {"a": 1, 7: 2}),
        ([{"a": math.nan}], [{"a": 0.0}]),
        (torch.ones(3, dtype=torch.bfloat16), torch.tensor([1.0, 1.0, 2.0])),
        (torch.zeros(5000), torch.eye(5000, 1).roll(2500).flatten()),
        (np.zeros((2, 3)), np.zeros((3, 2))),
        (pd.Series([1, 2]), pd.Series([1, 3])),
        tuple(torch.nn.CrossEntropyLoss(torch.tensor([1.0, w])) for w in (2, 3)),
        ({1, 2}, {1, 3}),
        (partial(round, ndigits=1), partial(round, ndigits=2)),
        (Path("a"), Path("b")),
    ],
)
def test_resuming_sees_any_setting_change(first, second, tmp_path):
    train = partial(pde_nn.train, "moons", out=tmp_path, resume=True, **QUICK)
    assert train(method=Holder(first)).history == train(method=Holder(first)).history
    with pytest.raises(ValueError, match=r"Cannot resume.*method\.setting"):
        train(method=Holder(second))


def test_a_run_that_knew_only_the_class_of_a_setting_resumes(tmp_path):
    train = partial(pde_nn.train, "moons", out=tmp_path, resume=True, **QUICK)
    history = train(method=Holder([{"a": 1}, torch.ones(2)])).history
    stored = json.loads((tmp_path / "settings.json").read_text())
    stored["method"]["setting"] = ["dict", "Tensor"]
    (tmp_path / "settings.json").write_text(json.dumps(stored))
    assert train(method=Holder([{"a": 1}, torch.ones(2)])).history == history


def test_gradients_that_a_model_arrives_with_enter_no_update():
    def trained(stale):
        torch.manual_seed(0)
        model = torch.nn.Linear(2, 2)
        if stale:
            (100 * model(torch.ones(1, 2))).sum().backward()
        return pde_nn.train("moons", model, "erm", **QUICK).model

    assert_same_weights(trained(stale=True), trained(stale=False))


@pytest.mark.parametrize("images", [False, True])
def test_evaluate_says_when_it_scores_the_training_samples(images, tmp_path):
    x, y = bars(1200, side=4)
    x = x if images else x.reshape(len(x), -1) / 7
    own = pde_nn.load_dataset((x[:1100], y[:1100]))
    run = pde_nn.train(own, method="erm", out=tmp_path, **QUICK)
    assert run.settings["data"]["validation_samples"]
    for model in (run.model, pde_nn.load(tmp_path)):
        for same in (own, (x[:1100][::-1], y[:1100][::-1])):
            with pytest.warns(UserWarning, match="no test split.*trained on"):
                pde_nn.evaluate(model, same)
        with warnings.catch_warnings(action="error"):
            pde_nn.evaluate(model, (x[100:], y[100:]))
            pde_nn.evaluate(model, own.train)


def test_an_unfinished_run_says_so_wherever_it_is_loaded(cli, tmp_path):
    with stopped_after_one_epoch():
        pde_nn.train("moons", out=tmp_path, **QUICK)
    np.save(tmp_path / "x.npy", np.eye(2))
    for use in (
        partial(pde_nn.load, tmp_path),
        partial(pde_nn.load, tmp_path / "weights.safetensors"),
        partial(cli, "predict", tmp_path, tmp_path / "x.npy"),
    ):
        with pytest.warns(UserWarning, match="stopped before the end of its 2 epochs"):
            use()
    model = pde_nn.train("moons", out=tmp_path, resume=True, **QUICK).model
    with warnings.catch_warnings(action="error"):
        pde_nn.load(tmp_path)
        (tmp_path / "settings.json").write_text("{")
        assert_same_weights(pde_nn.load(tmp_path), model)
