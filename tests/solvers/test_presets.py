"""Each preset beyond terminal values, against what is known of its answer."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import erf

from pde_nn import sweep
from pde_nn.solvers import PRESETS


def solved(name, shape, rtol=None, **changes):
    """Yields each σ, its solution, and the cells' coordinates."""
    preset = replace(PRESETS[name](), shape=shape, **changes)
    results = sweep(
        preset.equation(), preset.grid(), preset.sigmas, steady=preset.steady, rtol=rtol
    )
    for sigma, solution in zip(results.sigmas, results, strict=True):
        yield sigma, solution, *solution.grid.mesh()


def gaussian(x, y, variance):
    return np.exp(-(x**2 + y**2) / (2 * variance)) / (2 * np.pi * variance)


def misfit(found, expected):
    return np.abs(found - expected).max() / np.abs(expected).max()


def test_the_cloud_is_an_ornstein_uhlenbeck_law():
    for sigma, solution, x, y in solved("cloud", (48, 48)):
        variance = np.exp(-2) / 8 + sigma**2 / 2 * (1 - np.exp(-2))
        centre = np.exp(-1 + 2j)
        assert misfit(solution.u, gaussian(x - centre.real, y - centre.imag, variance)) < 0.02


def test_the_plume_is_a_sum_of_decaying_puffs():
    ages = np.linspace(0, 2, 401)[1::2, None, None]
    for sigma, solution, x, y in solved("plume", (64, 32)):
        puffs = np.exp(-ages / 2) * gaussian(x - ages, y, 0.02 + sigma**2 * ages)
        assert misfit(solution.u, 2 * puffs.mean(0)) < 0.01


def test_the_wells_hold_the_boltzmann_law():
    for sigma, solution, x, y in solved("wells", (40, 40)):
        law = np.exp(-2 * (x**4 / 4 - x**2 / 2 + y**2 / 2) / sigma**2)
        assert misfit(solution.u / solution.u.sum(), law / law.sum()) < 0.01
        assert solution.mass == pytest.approx(1, abs=1e-3)


def test_the_pulse_comes_round_blurred():
    for sigma, solution, x in solved("pulse", (128,)):
        edges = [erf((x - at) / (2**0.5 * sigma + 1e-9)) for at in (0.25, 0.5, 1.25, 1.5)]
        assert misfit(solution.u, (edges[0] - edges[1] + edges[2] - edges[3]) / 2) < 0.005


def test_the_layer_is_an_exponential():
    for sigma, solution, x in solved("layer", (32,)):
        assert misfit(solution.u, np.expm1(2 * x / sigma**2) / np.expm1(2 / sigma**2)) < 2e-3


def test_dye_keeps_to_its_streamline_past_the_island():
    ((_, solution, x, y),) = solved("island", (64, 32), 0.5, sigmas={"least": 0.02})
    stream = y * (1 - 0.09 / (x**2 + y**2))
    at_inlet = stream / (1 - 0.09 / 1.5**2)
    clear = (x < 1) & (np.abs(stream) > 0.15) & (np.hypot(x, y) > 0.3)
    assert np.abs(solution.u - np.exp(-8 * at_inlet**2))[clear].max() < 0.05
    assert not solution.u[np.hypot(x, y) < 0.3].any()


def test_correlated_noise_adds_g_times_its_transpose_to_the_covariance():
    for matrix, solution, x, y in solved("correlated", (32, 32)):
        found = np.cov([x.ravel(), y.ravel()], aweights=solution.u.ravel(), bias=True)
        expected = np.eye(2) / 16 + np.array(matrix) @ np.transpose(matrix)
        assert found == pytest.approx(expected, abs=3e-3)


def test_the_recorded_gyres_stir_as_their_formula_does():
    preset, sigmas = PRESETS["gyres"](), {"most": 0.25}
    assert preset.equation().velocity.shape == (33, 2, 128, 64)
    ((_, recorded, *_),) = solved("gyres", (32, 16), sigmas=sigmas)
    ((_, exact, *_),) = solved("gyres", (32, 16), sigmas=sigmas, velocity=preset.velocity.formula)
    assert misfit(recorded.u, exact.u) < 0.01


def test_a_steady_sweep_names_what_it_refuses():
    preset = PRESETS["layer"]()
    with pytest.raises(ValueError, match="With σ = t: sigma depends on time"):
        sweep(preset.equation(), preset.grid(), [1, "t"], steady=True)
    with pytest.raises(TypeError, match="steady sweep has no option 'dt'"):
        sweep(preset.equation(), preset.grid(), [1], steady=True, dt=0.1)


def test_a_sweep_names_a_matrix_by_its_rows():
    preset = replace(PRESETS["correlated"](), shape=(8, 8), boundary="periodic", density=1)
    results = sweep(preset.equation(), preset.grid(), [((1, 0), (-0.5, 0))])
    assert results.names == ("σ = ((1, 0), (-0.5, 0))",)
