import json
import math

import numpy as np
import pytest
import torch
from sklearn.datasets import load_wine
from torch import nn

import pde_nn
from pde_nn.data import Split
from pde_nn.models import build_model
from pde_nn.models.recipe import Optimiser, Recipe
from tests.samples import assert_same_weights, bars


def train(*arguments, **options):
    return pde_nn.train(*arguments, **{"seed": 0, "progress": False} | options)


def test_a_seed_fixes_the_run_and_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    first = train("moons", epochs=3)
    assert torch.equal(torch.get_rng_state(), before)
    assert_same_weights(first.model, train("moons", epochs=3).model)
    fresh = [train("moons", epochs=1, seed=None).settings["seed"] for _ in range(2)]
    assert fresh[0] != fresh[1]


def test_it_learns_real_vectors_of_many_dimensions_and_scales():
    x, y = load_wine(return_X_y=True)
    x = np.column_stack([x, np.full(len(x), 3.0)])
    model = train((x[::2], y[::2]), epochs=40).model
    assert pde_nn.evaluate(model, (x[1::2], y[1::2]), paths=8, seed=0).accuracy > 92


@pytest.mark.parametrize("model", ["resnet-small", "continuous"])
def test_it_learns_images(model):
    run = train(bars(32), model, epochs=12, batch_size=16, lr=0.05)
    assert pde_nn.evaluate(run.model, bars(seed=1)).accuracy > 90


def test_the_epoch_is_selected_on_the_validation_split(tmp_path):
    data = pde_nn.load_dataset("moons", seed=0)
    # Labels that are all wrong make the first epochs the best, and the last ones the worst.
    contrary = Split(data.test.x[:100], 1 - data.test.y[:100])
    data = type(data)("moons", data.classes, data.train, None, contrary)
    run = train(data, method="erm", epochs=12, out=tmp_path)
    accuracies = [record["validation_accuracy"] for record in run.history]
    assert accuracies[run.epoch - 1] == max(accuracies) > accuracies[-1]
    assert pde_nn.evaluate(run.model, contrary).accuracy == pytest.approx(max(accuracies))
    assert_same_weights(pde_nn.load(tmp_path), run.model)


@pytest.mark.parametrize(
    ("count", "validation", "held"),
    [(200, None, 30), (1000, None, 100), (1000, 0, 0), (200, 0.25, 50)],
)
def test_how_much_is_held_out(count, validation, held):
    x = np.random.default_rng(0).normal(size=(count, 2))
    run = train((x, x[:, 0] > 0), method="erm", epochs=1, validation=validation)
    assert run.settings["data"]["validation_samples"] == held
    assert run.settings["data"]["train_samples"] == count - held


def test_the_folder_holds_a_line_an_epoch_and_tensorboard_events(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = train("moons", epochs=3, out=tmp_path, tensorboard=True)
    lines = (tmp_path / "history.jsonl").read_text().splitlines()
    assert [json.loads(line) for line in lines] == run.history
    assert all(record["seconds"] > 0 for record in run.history)
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("task_loss")
    losses = [record["task_loss"] for record in run.history]
    assert [event.value for event in events] == pytest.approx(losses)
    assert list(run.plot().lines[0].get_ydata()) == losses


class OnDemand(torch.utils.data.Dataset):
    def __init__(self):
        self.x, self.y = bars(16)

    def __len__(self):
        return len(self.y)

    def __getitem__(self, index):
        return self.x[index], self.y[index]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_torch_dataset_trains_as_its_arrays_do(workers):
    options = {"epochs": 2, "batch_size": 8}
    lazy = train(OnDemand(), "resnet-small", "erm", workers=workers, **options)
    assert_same_weights(lazy.model, train(bars(16), "resnet-small", "erm", **options).model)


@pytest.mark.parametrize("model", ["resnet-small", "continuous"])
def test_mixed_precision_keeps_float32_weights_and_nearly_the_same_loss(model):
    def first_loss(precision):
        run = train(bars(8), model, "pde+control", epochs=1, precision=precision)
        assert {p.dtype for p in run.model.parameters()} == {torch.float32}
        return run.history[0]["task_loss"]

    assert 0 < abs(first_loss("bfloat16") - first_loss("float32")) < 0.05
    run = train(bars(8), model, "pde+", epochs=2, precision="bfloat16")
    assert math.isfinite(run.history[-1]["coverage_loss"])


def test_compiled_parts_train_to_the_same_weights(monkeypatch):
    graphs = []
    compile_ = torch.compile

    def backend(graph, _):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda function: compile_(function, backend=backend))
    compiled = train("moons", epochs=2, compile=True).model
    assert len(graphs) > 1  # the first only tries the compiler
    torch.testing.assert_close(compiled.state_dict(), train("moons", epochs=2).model.state_dict())


def test_no_part_of_a_resnet_falls_back_from_compiling_until_the_run_ends(monkeypatch):
    graphs, compile_ = [], torch.compile

    def backend(graph, _):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda function: compile_(function, backend=backend))
    torch.compiler.reset()
    with torch._dynamo.config.patch(fail_on_recompile_limit_hit=True):
        model = train(bars(8), "resnet-small", "pde+paper", epochs=1, compile=True).model
    count = len(graphs)
    pde_nn.predict(model, bars(3)[0])
    assert len(graphs) == count > torch.compiler.config.recompile_limit


@pytest.mark.parametrize(
    ("name", "method", "expected"),
    [
        ("cifar10", "pde+paper", (0.06, 0.001, 0.12)),
        ("tiny-imagenet", "pde+paper", (0.02, 0.001, 0.1)),
        ("pacs/photo", "pde+paper", (0.015, 0.01, 0.1)),
    ],
)
def test_the_published_recipes_are_the_defaults(name, method, expected):
    data = pde_nn.load_dataset(bars(128))
    data = type(data)(name, data.classes, data.train)
    method = pde_nn.methods.PDEPlusPaper().for_data(data)
    with torch.device("meta"):
        model = build_model("resnet18", data.schema)
    recipe = model.usual_recipe(data, method._published_rate())
    assert recipe == Recipe(200, 128, expected[0], Optimiser("sgd", 5e-4), "cosine")
    assert (method.coverage_rate, method.smoothing) == expected[1:]


def test_the_cosine_schedule_is_torchs():
    optimiser = torch.optim.SGD([nn.Parameter(torch.zeros(1))], lr=0.06)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 20)
    for epoch in range(20):
        rate = Recipe(20, 128, 0.06, Optimiser("sgd", 0), "cosine").rate(epoch, 0.7)
        assert rate == pytest.approx(schedule.get_last_lr()[0])
        optimiser.step()
        schedule.step()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ((np.ones((5, 2)), ["cat"] * 5), {}, "only one class, 'cat'"),
        ((np.ones((5, 2)), [0, 1]), {}, "5.*2"),
        (([[0, 1], [np.nan, 1]], [0, 1]), {}, "(?i)nan"),
        ("mons", {}, "Did you mean 'moons'"),
        ("moons", {"model": "continous"}, "Did you mean 'continuous'"),
        ("moons", {"epochs": 0}, "epochs=0"),
        ("moons", {"batch_size": 1}, "batch of 1.*at least 2"),
        ("moons", {"lr": 0}, "lr=0"),
        ("moons", {"validation": 0.9}, "validation=0.9"),
        ("moons", {"device": "gpu"}, "device='gpu'.*'cpu'"),
        ("moons", {"precision": "bf16"}, "precision 'bf16'"),
        ("moons", {"resume": True}, "Give out="),
    ],
)
def test_bad_requests_name_the_value_and_the_way_out(data, options, message):
    with pytest.raises(ValueError, match=message):
        train(data, **options)
