"""torchsde and torchdiffeq take the steps, and our one loop agrees with them."""

import gc
import weakref
from collections import Counter
from unittest import mock

import pytest
import torch
import torchdiffeq
import torchsde

from pde_nn import SDELayer, integrate
from pde_nn.integration import solver
from tests.integration.test_equations import diagonal, matrix, swirl
from tests.integration.test_sde import METHODS, decay, ones

STATES = {
    "vectors": lambda: torch.randn(4, 2),
    "images": lambda: torch.randn(2, 3, 4, 4).to(memory_format=torch.channels_last),
    "half precision": lambda: torch.randn(4, 2).bfloat16(),
}
EULER_CALLS = [
    {"g": 0.3, "return_path": True},
    {"g": diagonal, "span": (1, 3)},
    {"g": diagonal, "prior_drift": decay},
    {"g": matrix, "noise": "general"},
    {"g": None, "times": [2, 1.9, 1.3, 0.5]},
]
RUNGE_KUTTA = ["midpoint", "heun2", "heun3", "rk4"]


@pytest.fixture
def library_calls(monkeypatch):
    calls = mock.Mock()
    for library, name in [(torchsde, "sdeint"), (torchdiffeq, "odeint")]:
        getattr(calls, name).side_effect = getattr(library, name)
        monkeypatch.setattr(library, name, getattr(calls, name))
    return lambda: [name for name, *_ in calls.mock_calls]


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("g", "function"), [(diagonal, "sdeint"), (0.0, "odeint")])
def test_a_solve_is_one_call_of_the_library(g, function, method, state, library_calls):
    SDELayer(swirl, g, steps=5, method=method)(STATES[state]())
    assert library_calls() == [function]


@pytest.mark.parametrize("options", [*EULER_CALLS, {"g": diagonal, "times": [0, 0.1, 0.15, 1]}])
def test_euler_is_one_call_that_evaluates_each_function_once_a_step(options, library_calls):
    counts = Counter()

    def counted(name, function):
        return lambda t, h: counts.update([name]) or function(t, h)

    options = {"f": swirl} | options
    functions = {name: counted(name, each) for name, each in options.items() if callable(each)}
    integrate(h0=ones(4, 2), steps=12, **options | functions)
    assert library_calls() == ["sdeint" if options["g"] else "odeint"]
    assert counts == dict.fromkeys(functions, 12)


@pytest.mark.parametrize("jumps", [None, [0.7, 1.4]])
@pytest.mark.parametrize(
    "options", EULER_CALLS + [EULER_CALLS[-1] | {"method": method} for method in RUNGE_KUTTA]
)
def test_our_loop_equals_the_libraries(options, jumps, library_calls, monkeypatch):
    h0 = torch.randn(4, 2, dtype=torch.float64, requires_grad=True)

    def solve():
        result = integrate(swirl, h0=h0, steps=7, jumps=jumps, seed=0, **options)
        total = sum(part.square().sum() for part in result)
        return result, torch.autograd.grad(total, h0)

    theirs, calls = solve(), library_calls()
    monkeypatch.setattr(solver.Solver, "_needs_own_loop", lambda self: True)
    torch.testing.assert_close(solve(), theirs, rtol=1e-12, atol=1e-12)
    assert library_calls() == calls != []


@pytest.mark.parametrize("g", [None, 0.1])
def test_vmap_gives_each_samples_gradient(g):
    def end(rate):
        options = {"steps": 4, "check_finite": False, "bm": lambda ta, tb: 0}
        return integrate(lambda t, h: rate * h, g, ones(()), **options)

    rates = torch.tensor([0.5, -1.0], dtype=torch.float64)
    slopes = torch.vmap(torch.func.grad(end), randomness="different")(rates)
    torch.testing.assert_close(slopes, (1 + rates / 4) ** 3)


@pytest.mark.parametrize("method", [None, *RUNGE_KUTTA, "stiff"])
def test_vmap_equals_a_loop(method):
    def end(rate, steps):
        return integrate(lambda t, h: rate * t * h, None, ones(2), steps=steps, method=method)

    rates = torch.tensor([0.5, -1.0], dtype=torch.float64)
    expected = torch.stack([end(rate, 32) for rate in rates])
    for steps in (None, 32):
        torch.testing.assert_close(torch.vmap(end, (0, None))(rates, steps), expected)


@pytest.mark.parametrize("method", METHODS)
def test_vmap_gives_each_call_its_own_noise_or_one_seeded_path(method):
    def end(h, seed):
        return integrate(decay, diagonal, h, steps=4, method=method, seed=seed)

    h0 = ones(2, 1, 2)
    assert not torch.equal(*torch.vmap(end, (0, None), randomness="different")(h0, None))
    shared = torch.vmap(end, (0, None), randomness="same")(h0, 0)
    torch.testing.assert_close(shared[1], end(h0[0], 0))


def test_under_vmap_divergence_and_chosen_steps_are_errors():
    with pytest.raises(FloatingPointError, match="diverged"):
        torch.vmap(lambda h: integrate(lambda t, h: h**3, None, h))(9 * ones(2))
    with pytest.raises(ValueError, match=r"'dopri5' must read.*vmap.*one batch"):
        torch.vmap(lambda h: integrate(decay, None, h, method="dopri5"))(ones(2))
    with pytest.raises(ValueError, match=r"torch\.func cannot follow adjoint=True"):
        torch.func.grad(lambda h: integrate(decay, None, h, adjoint=True))(ones(()))


@pytest.mark.parametrize("g", [None, 1e-12])
def test_the_result_can_be_changed_in_place(g):
    h0 = ones(3, 2).requires_grad_()
    integrate(decay, g, h0, steps=2).relu_().sum().backward()
    torch.testing.assert_close(h0.grad, ones(3, 2) / 4)


def test_srk_evaluates_the_drift_once_at_each_stage():
    f = mock.Mock(side_effect=decay)
    integrate(f, 0.1, ones(2), steps=3, method="srk")
    assert f.call_count == 3 * 4


def test_a_tuple_is_one_call_too(library_calls):
    integrate(lambda t, h: (h[1], -h[0]), lambda t, h: (0, 1), (ones(3), ones(3)), steps=32)
    assert library_calls() == ["sdeint"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("g", [0.0, diagonal])
def test_no_tensor_waits_for_the_garbage_collector(g, method):
    def solve(states):
        def f(t, h):
            states.append(h)
            return -h

        integrate(f, g, ones(4, 2), steps=3, times=[0, 0.5, 1], method=method)
        return [weakref.ref(h) for h in states]

    gc.disable()
    try:
        assert all(state() is None for state in solve([]))
    finally:
        gc.enable()
