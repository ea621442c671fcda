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
        result = self.layer(x)
        return (
            self.head(result[0]) + result[1][:, None]
            if "prior_drift" in self.layer.options
            else self.head(result)
        )


def compiled(model, x):
    torch.compiler.reset()
    return torch.compile(model, fullgraph=True, backend="aot_eager")


def exported(model, x):
    return torch.export.export(model, (x,)).module()


def value_and_gradients(model, x):
    torch.manual_seed(1)
    y = model(x)
    return y, torch.autograd.grad(y.square().sum(), list(model.parameters()))


MODELS = {
    "defaults": lambda: Model(Net()),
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


@pytest.mark.parametrize("strict", [False, True])
def test_an_export_takes_any_batch_and_draws_fresh_noise(strict):
    model, x = Model(Net(), steps=2), torch.randn(5, 4, 2)
    shapes = ({0: torch.export.Dim("batch")},)
    graph = torch.export.export(model, (x,), dynamic_shapes=shapes, strict=strict).module()
    x = torch.randn(9, 4, 2)
    torch.testing.assert_close(value_and_gradients(graph, x), value_and_gradients(model, x))
    assert not torch.equal(graph(x), graph(x))


@pytest.mark.parametrize("dynamic", [None, True])
def test_a_compiled_layer_takes_channels_last_tuples_and_new_sizes(dynamic):
    layer = SDELayer(lambda t, h: (h[1] * t, -h[0]), lambda t, h: (0, h[0].cos()), steps=2)
    torch.compiler.reset()
    graph = torch.compile(layer, fullgraph=True, backend="eager", dynamic=dynamic)
    for batch, end in [(2, 1.0), (5, 1.5)]:
        h = (torch.randn(batch, 3, 4, 4).to(memory_format=torch.channels_last),) * 2
        results = []
        for each in (graph, layer):
            torch.manual_seed(0)
            results.append(each(h, span=(0.0, end)))
        torch.testing.assert_close(*results)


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


@pytest.mark.parametrize("options", [{"seed": 0}, {"method": "milstein"}, {"times": [0, 0.3, 1]}])
def test_without_fullgraph_the_rest_runs_eagerly(options):
    model, x = Model(Net(), steps=2, **options), torch.randn(5, 2)
    torch.compiler.reset()
    graph = torch.compile(model, backend="eager")
    torch.testing.assert_close(value_and_gradients(graph, x), value_and_gradients(model, x))
