"""A user's own F and G, under `train` and in a loop of the user's own."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

import pde_nn
from pde_nn import SDELayer
from pde_nn.methods import PDEPlus
from pde_nn.methods.catalogue import METHODS
from tests.samples import assert_same_weights, bars

QUICK = {"seed": 0, "progress": False}
MOONS = pde_nn.load_dataset("moons", seed=0)
X, Y = torch.tensor(MOONS.train.x), torch.tensor(MOONS.train.y)


class Field(nn.Module):
    def __init__(self, last=torch.tanh, outputs=2):
        super().__init__()
        self.net, self.last = (
            nn.Sequential(nn.Linear(3, 24), nn.Tanh(), nn.Linear(24, outputs)),
            last,
        )

    def forward(self, t, h):
        return self.last(self.net(torch.cat([h, t.expand(len(h), 1)], dim=1)))


def head():
    return nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 2))


def sequential(**options):
    return nn.Sequential(SDELayer(Field(), Field(torch.sigmoid), **{"steps": 4} | options), head())


class SharedTrunk(nn.Module):
    """As torchsde's users write it: F and G are methods."""

    def __init__(self):
        super().__init__()
        self.trunk, self.to_f, self.to_g = nn.Linear(2, 16), nn.Linear(16, 2), nn.Linear(16, 2)
        self.layer, self.head = SDELayer(self.f, self.g, steps=4), head()

    def f(self, t, h):
        return self.to_f(self.trunk(h).tanh()).tanh()

    def g(self, t, h):
        return self.to_g(self.trunk(h).tanh()).sigmoid()

    def forward(self, x):
        return self.head(self.layer(x))


def uneven_prior(x):
    return x + torch.where(x[:, :1] < 0, 0.05, 0.3) * torch.randn_like(x)


class GivenInTheCall(nn.Module):
    def __init__(self, span):
        super().__init__()
        self.layer = SDELayer(lambda t, h: 0 * h, 1.0, steps=2, span=(0, span))
        self.g, self.head, self.span = Field(torch.sigmoid), head(), span

    def forward(self, x):
        return self.head(self.layer(x, g=self.g, times=[self.span])[0])


@pytest.mark.parametrize("span", [1.0, 4.0])
def test_g_learns_to_cover_the_prior_over_the_span(span):
    model = GivenInTheCall(span)
    pde_nn.train(MOONS, model, PDEPlus(prior=uneven_prior), epochs=400, **QUICK)
    sigma = model.g(torch.tensor(0.0), X).detach() * span**0.5
    assert float(sigma[X[:, 0] < -0.3].median()) == pytest.approx(0.05, rel=0.2)
    assert float(sigma[X[:, 0] > 0.3].median()) == pytest.approx(0.3, rel=0.2)


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"rse", "enresnet"}))
def test_every_method_trains_a_layer_between_convolutions(method, tmp_path):
    def network():
        torch.manual_seed(0)
        f, g = nn.Conv2d(4, 4, 1), nn.Conv2d(4, 4, 1)
        layer = SDELayer(lambda t, h: f(h).tanh(), lambda t, h: g(h).sigmoid(), steps=2)
        model = nn.Sequential(nn.Conv2d(3, 4, 3), layer, nn.Flatten(), nn.Linear(144, 2))
        layer.drift, layer.noise = f, g
        return model

    model, before, x = network(), network(), bars(4)[0]
    run = pde_nn.train(bars(8), model, method, epochs=2, out=tmp_path, **QUICK)
    assert not torch.equal(model[1].drift.weight, before[1].drift.weight)
    learns = method in ("pde+", "pde+paper")
    assert torch.equal(model[1].noise.weight, before[1].noise.weight) != learns
    # The user's own handle is the model that was trained.
    images = torch.rand(2, 3, 8, 8)
    assert torch.equal(model(images), model(images)) != (learns or method == "pde+fixed")
    loaded = pde_nn.load(tmp_path, module=network())
    np.testing.assert_allclose(
        *(pde_nn.predict(m, x, paths=2, seed=0) for m in (loaded, run.model)), atol=1e-6
    )


def test_a_control_draws_no_noise_and_pde_plus_brings_it_back():
    model, calls = sequential(), []
    model[0].g.register_forward_hook(lambda *_: calls.append(torch.is_grad_enabled()))
    pde_nn.train(MOONS, model, "pde+control", epochs=1, **QUICK)
    surveyed = len(calls)
    pde_nn.train(MOONS, model, "erm", epochs=20, **QUICK)
    assert len(calls) <= 2 * surveyed
    assert pde_nn.evaluate(model, MOONS).paths == 0
    pde_nn.train(MOONS, model, epochs=1, **QUICK)
    assert pde_nn.evaluate(model, MOONS).paths == 64


@pytest.mark.parametrize("make", [sequential, SharedTrunk, lambda: sequential(checkpoint=True)])
def test_one_loss_gives_g_the_gradient_of_coverage_and_the_rest_that_of_the_task(make):
    model, method = make(), PDEPlus(prior=uneven_prior)
    own = ("0.g.", "to_g.")
    torch.manual_seed(1)
    method.loss(model, X, Y).backward()

    network = pde_nn.models.as_network(model)
    network.find_diffusion_parameters(X[:2])
    torch.manual_seed(1)
    losses = dict(method.losses(network, X, Y))
    for name, parameter in model.named_parameters():
        loss = losses["coverage" if name.startswith(own) else "task"]
        (expected,) = torch.autograd.grad(loss, parameter, retain_graph=True)
        torch.testing.assert_close(parameter.grad, expected, msg=name)


def test_a_users_own_loop_needs_no_settings_and_its_network_solves_its_pde():
    model = sequential(steps=8)
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(200):
        rows = torch.randint(len(X), (64,))
        optimiser.zero_grad()
        PDEPlus().loss(model, X[rows], Y[rows]).backward()
        optimiser.step()
    assert pde_nn.evaluate(model, MOONS, seed=0).accuracy > 95
    grid, x = pde_nn.Grid((-2, 2), (-1.5, 1.5), 64), MOONS.test.x[:100]
    solution = pde_nn.solve(pde_nn.as_equation(*model), grid)
    assert abs(solution(x) - pde_nn.predict(model, x, paths=500, steps=32, seed=0)).mean() < 0.01


class Rescale(nn.Module):
    def forward(self, x):
        return (x - torch.tensor([1000.0, 0.0])) / torch.tensor([30.0, -0.5])


def test_the_equation_of_a_rescaled_layer_over_its_own_span_has_the_closed_form():
    layer = SDELayer(lambda t, h: t * torch.ones_like(h), lambda t, h: -0.5 + 0 * h, span=(1, 3))
    equation = pde_nn.as_equation(nn.Sequential(Rescale(), layer), terminal="(x - 1000)^2 + y")
    solution = pde_nn.solve(equation, pde_nn.Grid((970, 1030), (-1, 1), 32))
    # ∫ t dt is 4, and the variance is 0.5.
    assert solution([1010, 0.5]) == pytest.approx(130**2 + 450 + 0.5 - 2, rel=1e-3)


class Steered(SharedTrunk):
    def forward(self, x):
        return self.head(self.layer(x, f=lambda t, h: x))


class Skip(SharedTrunk):
    def forward(self, x):
        return self.head(self.layer(x) + x)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.Sequential(nn.Linear(2, 2), *sequential()), "more than rescale"),
        (lambda: nn.Sequential(nn.Tanh(), *sequential()), "more than rescale"),
        (lambda: nn.Sequential(nn.Linear(2, 3), sequential()[0]), r"state of shape \(3,\)"),
        (lambda: nn.Sequential(nn.Linear(5, 2), *sequential()), "fails on two features"),
        (lambda: nn.Sequential(sequential(), sequential()), "Sequential with 2"),
        (Skip, "head that sees the input too"),
        (Steered, "F or G that sees the input too"),
        (lambda: sequential(jumps=[0.5]), "jumps="),
        (lambda: sequential()[0], "no head.*terminal="),
    ],
)
def test_a_model_that_is_no_plane_pde_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        pde_nn.as_equation(make())


def test_a_g_with_nothing_to_learn_is_named():
    model = nn.Sequential(SDELayer(Field(), 0.1, steps=2), head())
    with pytest.warns(UserWarning, match="no σ to learn"):
        run = pde_nn.train(MOONS, model, epochs=2, **QUICK)
    assert "coverage_loss" not in run.history[0]


def test_layers_and_added_diffusion_learn_side_by_side():
    plain = sequential()
    model = pde_nn.add_diffusion(plain, after=["1.1"], example=X[:2])
    before = copy.deepcopy(model)
    pde_nn.train(MOONS, model, epochs=3, **QUICK)
    assert list(model.displacements(X, X)) == ["stage 1", "stage 2"]
    assert not any(map(torch.equal, before.parameters(), model.parameters()))


def test_a_run_of_a_users_layers_resumes(tmp_path):
    def train(**options):
        torch.manual_seed(0)
        return pde_nn.train(MOONS, SharedTrunk(), epochs=3, **QUICK, **options).model

    assert_same_weights(train(out=tmp_path), train(out=tmp_path, resume=True))


class Unusual(nn.Module):
    """A layer whose call, state or result is not the plain one."""

    def __init__(self, kind):
        super().__init__()
        self.kind, self.f, self.g, self.head = kind, Field(), Field(torch.sigmoid, 6), head()
        f, g, options = self.f, lambda t, h: self.g(t, h)[:, :2], {}
        if kind == "matrix":
            g, options = lambda t, h: self.g(t, h).view(-1, 2, 3), {"noise": "general"}
        elif kind == "tuple":
            f, g = lambda t, s: (s[1], self.f(t, s[0])), lambda t, s: (0, self.g(t, s[0])[:, :2])
        elif kind == "latent":
            options = {"prior_drift": lambda t, h: -h}
        elif kind == "times":
            options = {"times": [0, 0.3, 2]}
        elif kind == "srk":
            options = {"method": "srk", "checkpoint": True}
        self.layer = SDELayer(f, g, steps=3, **options)

    def forward(self, x):
        h = self.layer((x, 0 * x) if self.kind == "tuple" else x)
        return self.head(h[0] if isinstance(h, tuple) else h[-1] if self.kind == "times" else h)


@pytest.mark.parametrize("method", ["pde+", "pde+fixed", "pde+control", "mixup"])
@pytest.mark.parametrize("kind", ["matrix", "tuple", "latent", "times", "srk"])
def test_every_kind_of_layer_trains(kind, method):
    model = Unusual(kind)
    before = copy.deepcopy(model.state_dict())
    run = pde_nn.train(MOONS, model, method, epochs=4, **QUICK)
    moved = {name[0] for name, now in model.state_dict().items() if not now.equal(before[name])}
    assert moved - {"l"} == set("fgh" if method == "pde+" else "fh")
    assert (pde_nn.evaluate(run.model, MOONS, paths=2).paths > 0) == (
        method in ("pde+", "pde+fixed")
    )


def test_a_method_that_mixes_stages_refuses_a_path():
    with pytest.raises(ValueError, match=r"several times or parts.*'mixup'"):
        pde_nn.train(MOONS, Unusual("times"), "nfm", **QUICK)


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("diffusion", [False, True])
def test_a_trained_model_compiles_to_one_graph(own, diffusion):
    chosen = sequential(steps=2) if own else pde_nn.Continuous(steps=2)
    model = pde_nn.train(MOONS, chosen, epochs=1, **QUICK).model
    torch.compiler.reset()
    answers = []
    for each in (torch.compile(model, fullgraph=True, backend="eager"), model):
        torch.manual_seed(0)
        answers.append(each(X, diffusion=diffusion))
    torch.testing.assert_close(*answers)
    assert not own or not torch.equal(chosen(X), chosen(X))


def test_a_g_that_is_thawed_later_is_found():
    model, method = sequential(), PDEPlus(prior=uneven_prior)
    model[0].g.requires_grad_(False)
    with pytest.warns(UserWarning, match="no σ to learn"):
        without = method.loss(model, X, Y[:, None])
    model[0].g.requires_grad_(True)
    assert method.loss(model, X, Y) < without - 0.3  # coverage, a log-likelihood, has joined it


def test_a_series_is_scored_under_the_noise_that_was_trained():
    layer = SDELayer(lambda t, h: 0 * h, Field(torch.sigmoid), steps=1)
    pde_nn.train(MOONS, nn.Sequential(layer, head()), PDEPlus(sigma=0.05), epochs=1, **QUICK)
    expected = np.log(2 * np.pi * 0.05**2 * 0.1)
    assert pde_nn.evaluate(layer, np.zeros((5, 2)), dt=0.1).nll == pytest.approx(expected)
