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


def after_seeding(model, x, **options):
    torch.manual_seed(1)
    return model(x, **options)


def value_and_gradients(model, x):
    y = after_seeding(model, x)
    return y, torch.autograd.grad(y.square().sum(), list(model.parameters()))


MODELS = {
    "own g": lambda: Model(lambda t, h: h.cos(), steps=3),
    "rk4": lambda: Model(None, dt=0.4, method="rk4", times=[0, 0.3, 1]),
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


def test_a_graph_takes_32_steps_by_default():
    h = torch.ones(2)
    torch.testing.assert_close(compiled(SDELayer(lambda t, h: -h), h)(h), (31 / 32) ** 32 * h)


def test_the_graph_does_not_grow_with_the_steps():
    sizes = []

    def backend(graph, _):
        sizes.append(len(graph.graph.nodes))
        return graph

    for steps in (2, 200):
        compiled(Model(Net(), steps=steps), None, backend)(torch.randn(5, 2))
    assert sizes[0] == sizes[1]


def test_fields_with_side_effects_are_unrolled():
    class Normalised(nn.BatchNorm1d):
        def forward(self, t, h):
            return super().forward(h)

    layer, h, calls = SDELayer(Normalised(2), 0.1, steps=3), torch.randn(5, 2), []
    compiled(layer, h)(h)
    assert layer.f.num_batches_tracked == 3
    compiled(SDELayer(lambda t, h: calls.append(t) or h, steps=3, unroll=True), h)(h)
    assert len(calls) == 3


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
        results = (after_seeding(each, h, span=(0.0, end)) for each in (graph, layer))
        torch.testing.assert_close(*results)


def test_numbers_may_change_between_compiled_calls():
    layer, h = SDELayer(lambda t, h: -h), torch.ones(3)
    graph = compiled(layer, h)
    for end, steps in [(1.0, 2), (1.5, 4)]:
        options = {"g": end / 2, "times": [0, end / 2, end], "jumps": [0.3 * end], "steps": steps}
        torch.testing.assert_close(*(after_seeding(each, h, **options) for each in (graph, layer)))


def test_a_number_that_f_reads_may_change_between_compiled_calls():
    layer, h = SDELayer(lambda t, h: layer.rate * h, steps=1), torch.ones(3)
    graph = compiled(layer, h)
    for layer.rate in (1.0, 2.5):
        torch.testing.assert_close(graph(h), (1 + layer.rate) * h)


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
        ({"until": lambda t, h: h[:, 0]}, "until="),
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
