"""The best-known examples of torchsde and torchdiffeq, written for `integrate`."""

import math

import pytest
import torch
from torch import nn

from pde_nn import integrate
from tests.integration.test_times import leaf


def impacts(height, gravity, restitution, count, **options):
    """When a dropped ball hits the ground."""
    state, t, found = (height, 0 * height), 0.0, []
    for _ in range(count):
        (height, speed), t = integrate(
            lambda t, ball: (ball[1], -gravity),
            None,
            state,
            span=(t, 20),
            until=lambda t, ball: -ball[0],
            **options,
        )
        state = height, -restitution * speed
        found.append(t)
    return torch.stack(found)


@pytest.mark.parametrize(("options", "count"), [({}, 12), ({"method": "dopri5"}, 3)])
def test_a_bouncing_ball_and_the_gradients_of_its_impacts(options, count):
    parameters = height, gravity, restitution = leaf(10.0), leaf(9.8), leaf(0.7)
    found = impacts(*parameters, count, **options)
    # The last flights are shorter than a step.
    exact = (2 * height / gravity).sqrt() * (2 * (restitution ** torch.arange(count)).cumsum(0) - 1)
    results = [(t, torch.autograd.grad(t[-1], parameters)) for t in (found, exact)]
    torch.testing.assert_close(*results)


class LatentSde(nn.Module):
    """A posterior drift that sees the data, against an Ornstein–Uhlenbeck prior."""

    def __init__(self):
        super().__init__()
        self.encoder, self.steering = nn.Linear(1, 2), nn.Linear(3, 1, bias=False)

    def loss(self, observed, **options):
        def posterior(t, h, context):
            features = torch.cat([h * t, context * torch.stack([1 + 0 * t, t])], dim=1)
            return self.steering(features) - h

        path, kl = integrate(
            posterior,
            0.5,
            torch.zeros_like(observed),
            times=[0, 1],
            prior_drift=lambda t, h, _: -h,
            args=(self.encoder(observed),),
            **options,
        )
        misfit = -torch.distributions.Normal(path[-1], 0.3).log_prob(observed)
        return misfit.mean() + kl[-1].mean()


@pytest.mark.parametrize(
    "options", [{}, {"calculus": "stratonovich", "method": "reversible_heun", "adjoint": True}]
)
def test_a_latent_sde_raises_its_bound_to_near_the_evidence(options):
    spread = math.sqrt(0.125 * (1 - math.exp(-2)) + 0.3**2)
    observed = spread * torch.randn(2048, 1)
    surprise = -torch.distributions.Normal(0, spread).log_prob(observed).mean()
    model = LatentSde()
    optimiser = torch.optim.Adam(model.parameters(), 0.1)
    before = model.loss(observed)
    for _ in range(50):
        optimiser.zero_grad()
        model.loss(observed, steps=6, **options).backward()
        optimiser.step()
    assert surprise - 0.03 < model.loss(observed.repeat(8, 1)) < surprise + 0.1 < before
