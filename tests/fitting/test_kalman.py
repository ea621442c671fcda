"""The parallel filter against the one in the textbooks."""

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal

from pde_nn.fitting.kalman import Observations, Steps, filtered, innovations


@pytest.mark.parametrize(("rows", "d"), [(1, 2), (2, 1), (7, 3), (64, 2), (37, 1)])
def test_it_gives_the_same_states_and_likelihood(rows, d):
    rng = np.random.default_rng(rows)
    matrices, roots = rng.normal(0, 0.6, (2, rows, d, d))
    shifts, values = rng.normal(size=(2, rows, d, 1))
    matrices[0], noises = 0, roots @ roots.swapaxes(1, 2) + 0.1 * np.eye(d)
    seen, errors = rng.random((rows, d, 1)) < 0.7, np.arange(d) / 4
    steps = Steps(*map(torch.tensor, (matrices, shifts, noises)))
    data = Observations(*map(torch.tensor, (values, 1.0 * seen, errors)))
    states = filtered(steps, data)
    whitened, deviations = innovations(steps, states, data)

    mean, covariance, total = np.zeros((d, 1)), np.zeros((d, d)), 0.0
    for row, matrix in enumerate(matrices):
        mean, covariance = matrix @ mean + shifts[row], matrix @ covariance @ matrix.T + noises[row]
        if len(reading := np.eye(d)[seen[row, :, 0]]):
            spread = reading @ (covariance + np.diag(errors)) @ reading.T
            surprise = reading @ (values[row] - mean)
            total -= multivariate_normal(cov=spread).logpdf(surprise[:, 0])
            gain = covariance @ reading.T @ np.linalg.inv(spread)
            mean, covariance = mean + gain @ surprise, covariance - gain @ reading @ covariance
        np.testing.assert_allclose(states.mean[row], mean, atol=1e-9)
        np.testing.assert_allclose(states.covariance[row], covariance, atol=1e-9)
    found = (whitened**2 / 2 + deviations.log()).sum() + seen.sum() * np.log(2 * np.pi) / 2
    assert found.item() == pytest.approx(total)
