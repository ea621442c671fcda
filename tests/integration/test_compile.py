"""A model that holds an SDELayer compiles and exports as one graph."""

import pytest
import torch
from torch import nn

from pde_nn import SDELayer


class Net(nn.Module):
    def __init__(self, *shape):
        super().__init__()
        self.shape = shape or (2,)
        self.linear = nn.Linear(2, torch.Size(self.shape).numel())

    def forward(self, t, h):
        return self.linear(h + t).tanh().unflatten(-1, self.shape)


class Model(nn.Module):
    def __init__(self, g, **options):
        super().__init__()
        self.layer, self.head = SDELayer(Net(), g, **options), nn.Linear(2, 3)

    def forward(self, x):
        if "prior_drift" not in self.layer.options:
            return self.head(self.layer(x))
        h, kl = self.layer(x)
        return self.head(h) + kl[:, None]


def compiled(model, x, backend="eager"):
    torch.compiler.reset()
    return torch.compile(model, fullgraph=True, backend=backend)


def exported(model, x):
    return torch.export.export(model, (x,)).module()


def value_and_gradients(model, x):
    torch.manual_seed(1)
    y = model(x)
    return y, torch.autograd.grad(y.square().sum(), list(model.parameters()))


MODELS = {
    "defaults": lambda: Model(lambda t, h: h.cos()),
    "no noise": lambda: Model(None, steps=2, times=[1, 0.3, 0]),
    "constant noise": lambda: Model(0.3, steps=2, jumps=[0.2], return_path=True),
    "matrix noise": lambda: Model(Net(2, 3), steps=2, noise="general", times=[1, 2, 3]),
    "kl": lambda: Model(Net(), steps=2, prior_drift=Net()),
}


@pytest.mark.parametrize("trace", [compiled, exported])
@pytest.mark.parametrize("name", MODELS)
def test_the_graph_gives_the_eager_values_and_gradients(name, trace):
    model, x = MODELS[name](), torch.randn(5, 2)
    torch.testing.assert_close(
        value_and_gradients(trace(model, x), x), value_and_gradients(model, x)
    )


def test_the_backward_pass_compiles_too():
    model, x = Model(Net(), steps=2), torch.randn(5, 2)
    graph = compiled(model, x, backend="aot_eager")
    torch.testing.assert_close(value_and_gradients(graph, x), value_and_gradients(model, x))


@pytest.mark.parametrize("strict", [False, True])
def test_an_export_takes_any_batch_and_draws_fresh_noise(strict):
    model, x = Model(Net(), steps=2), torch.randn(5, 4, 2)
    shapes = ({0: torch.export.Dim("batch")},)
    graph = torch.export.export(model, (x,), dynamic_shapes=shapes, strict=strict).module()
    x = torch.randn(9, 4, 2)
    torch.testing.assert_close(value_and_gradients(graph, x), value_and_gradients(model, x))
    assert not torch.equal(graph(x), graph(x))


def test_a_compiled_layer_takes_channels_last_tuples_and_new_sizes():
    layer = SDELayer(lambda t, h: (h[1] * t, -h[0]), lambda t, h: (0, h[0].cos()), steps=2)
    graph = compiled(layer, None)
    for batch, end in [(2, 1.0), (5, 1.5)]:
        h = (torch.randn(batch, 3, 4, 4).to(memory_format=torch.channels_last),) * 2
        results = []
        for each in (graph, layer):
            torch.manual_seed(0)
            results.append(each(h, span=(0.0, end)))
        torch.testing.assert_close(*results)


def test_numbers_may_change_between_compiled_calls():
    layer, h = SDELayer(lambda t, h: -h), torch.ones(3)
    graph = compiled(layer, h)
    for end, steps in [(1.0, 2), (1.5, 4)]:
        options = {"g": end / 2, "times": [0, end / 2, end], "jumps": [0.3 * end], "steps": steps}
        torch.manual_seed(0)
        torch.testing.assert_close(graph(h, **options), layer(h, seed=0, **options))


@pytest.mark.parametrize("trace", [compiled, exported])
def test_a_graph_still_reports_divergence(trace):
    x = torch.ones(2)
    graph = trace(SDELayer(lambda t, h: h**2, 0.1, steps=2), x)
    with pytest.raises(RuntimeError, match="diverged"):
        graph(1e30 * x)


@pytest.mark.parametrize("trace", [compiled, exported])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 0}, "torch.manual_seed"),
        ({"method": "srk"}, "method='srk'"),
        ({"checkpoint": True}, "checkpoint=True"),
        ({"span": (0, torch.ones(()))}, "a tensor in span"),
        ({"times": [0, 0.3, 1]}, "between steps"),
    ],
)
def test_what_cannot_be_traced_is_named(options, message, trace):
    x = torch.ones(3, 2)
    with pytest.raises((ValueError, RuntimeError), match=f"cannot be compiled.*{message}"):
        trace(Model(0.1, steps=2, **options), x)(x)


def test_without_fullgraph_the_rest_runs_eagerly():
    model, x = Model(Net(), steps=2, seed=0), torch.randn(5, 2)
    torch.compiler.reset()
    graph = torch.compile(model, backend="eager")
    torch.testing.assert_close(value_and_gradients(graph, x), value_and_gradients(model, x))
