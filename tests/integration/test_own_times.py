"""Arguments, and times for each sample, as irregular series need."""

import pytest
import torch

from pde_nn import integrate
from tests.integration.test_sde import assert_mean, decay, ones, still
from tests.integration.test_times import leaf

TIMES = [[0, 1, -1], [0.1, 1.9, 0.5], [1.5, 2, 0.5]]


@pytest.mark.parametrize("options", [{}, {"steps": 40, "method": "rk4"}, {"adjoint": True}])
def test_each_sample_follows_its_own_times_with_their_gradients(options):
    times, rates = leaf(TIMES), leaf([[0.5], [-1], [2]])
    options |= {"times": times, "args": (rates,)}
    path = integrate(lambda t, h, rate: rate * t * h, None, ones(3, 1), **options)[..., 0]
    exact = torch.exp(rates.T * (times**2 - times[0] ** 2) / 2)
    found, wanted = ((h, torch.autograd.grad(h.sum(), [times, rates])) for h in (path, exact))
    torch.testing.assert_close(found, wanted, rtol=1e-3, atol=1e-4)


def test_each_samples_noise_and_kl_follow_its_own_times():
    times = torch.tensor(TIMES).repeat(1, 3000).requires_grad_()
    options = {"times": times, "prior_drift": still, "steps": 4}
    path, kl = integrate(lambda t, h: 1 + 0 * h, 2.0, torch.zeros(9000), **options)
    elapsed = (times - times[0]).detach()
    torch.testing.assert_close(kl, elapsed / 8)
    for row, sample in [(1, 0), (1, 1), (2, 0), (2, 2)]:
        assert_mean((path - elapsed)[row, sample::3] ** 2, 4 * elapsed[row, sample].item())
    assert torch.autograd.grad(path.square().sum(), times)[0].isfinite().all()


def test_a_span_gives_all_one_start_and_unix_times_keep_their_precision():
    start, elapsed = 1.7e9, torch.tensor([[1.0, 5], [2, 30]], dtype=torch.float64)
    options = {"times": (start + elapsed).numpy(), "span": (start, start + 30)}
    path = integrate(lambda t, h: (t - start).float(), None, torch.zeros(2, 1), **options)
    torch.testing.assert_close(path[..., 0], elapsed.float() ** 2 / 2)


def test_chained_seeded_calls_have_their_own_noise():
    times = torch.tensor([[0, 0], [1, 2]])
    first, second = (integrate(still, 1.0, ones(2), times=times + k, seed=0) for k in (0, 2))
    assert not torch.equal(first, second)


def test_events_come_in_each_samples_own_time():
    options = {"times": torch.tensor(TIMES), "until": lambda t, h: h[:, 0] - 2.2}
    _, t = integrate(lambda t, h: 1 + 0 * h, None, ones(3, 1), **options)
    assert t.tolist() == pytest.approx([1.2, 2, 0.2])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"times": torch.tensor([[0, 0], [1, torch.nan]])}, r"Sample 1 .*nan.*repeating its last"),
        ({"times": torch.tensor([[0, 0], [2, 1], [1, 2]])}, r"Sample 0 .*sorted"),
        ({"times": torch.tensor([[0, 1], [1, 0]])}, "Time falls"),
        ({"jumps": [0.5]}, "own times cannot be combined with jumps"),
        ({"span": (0, 1)}, r"holds 2, outside span"),
        ({"steps": 3, "dt": 0.1}, "Choose one"),
    ],
)
def test_bad_times_name_the_sample_and_the_way_out(changes, message):
    call = {"f": decay, "g": 0.1, "h0": ones(2, 1), "times": torch.tensor([[0, 0], [1, 2]])}
    with pytest.raises(ValueError, match=message):
        integrate(**call | changes)
