import numpy as np
import pytest
import torch
from torch import nn

import pde_nn
from pde_nn import analyses
from pde_nn.checkpoints import RunFolder
from pde_nn.evaluation.comparison.shifts import SHIFTS, shifted
from pde_nn.vision.corruptions import BENCHMARK, EXTRAS
from tests.samples import assert_same_weights, bars


def test_fixed_against_learned_has_each_corruption_at_each_sigma(runs):
    found = analyses.fixed_against_learned(
        [runs / n for n in ("large", "learned", "small")], seed=0
    )
    assert list(found.values) == [*BENCHMARK, *EXTRAS]
    direct = pde_nn.evaluate_corruptions(pde_nn.load(runs / "large"), runs / "bars.npz", seed=0)
    for (name, panel), ax in zip(found.values.items(), found.figure.axes, strict=True):
        assert panel["fixed"][2] == [pytest.approx(np.mean(direct.accuracy[name]))]
        assert list(ax.lines[0].get_xdata()) == [0.1, 2]
    with pytest.raises(ValueError, match="No run has a learned σ"):
        analyses.fixed_against_learned([runs / "small"], limit=2)
    with pytest.raises(ValueError, match="erm-0 is a run of erm"):
        analyses.fixed_against_learned([runs / "learned", runs / "erm-0"], limit=2)


def test_coverage_is_the_mean_distance_over_the_mean_sigma(tmp_path):
    def network():
        return nn.Sequential(nn.Identity(), nn.Linear(2, 2))

    data = pde_nn.load_dataset("moons", seed=0)
    x = torch.tensor(data.test.x[:256])
    model = pde_nn.add_diffusion(network(), ["0"], x)
    run = pde_nn.train(data, model, epochs=5, snapshots=2, out=tmp_path, progress=False)
    found = analyses.coverage(run, lambda x: x - 0.3, module=network()).values
    assert found["epochs"] == [2, 4, 5]
    for path, (ratio,) in zip(
        RunFolder(tmp_path).snapshots().values(), found["ratios"]["shift 1"], strict=True
    ):
        sigma = pde_nn.load(path, module=network()).diffusion[0](x).mean().item()
        assert ratio == pytest.approx(0.3 / sigma, rel=1e-3)
    with pytest.raises(ValueError, match="give a function"):
        analyses.coverage(run, "fog", module=network())


def test_coverage_draws_each_stage_and_the_line_at_two(runs):
    (ax,) = analyses.coverage(runs / "learned", "fog", seed=0).figure.axes
    assert [line.get_label() for line in ax.lines] == ["stage 1", "stage 2", "stage 3", "2σ"]
    with pytest.raises(ValueError, match=r"has the constant 0\.1"):
        analyses.coverage(runs / "small")


def test_the_last_snapshot_is_the_last_epoch_and_overwriting_clears_them(tmp_path):
    options = {"out": tmp_path, "progress": False}
    run = pde_nn.train("moons", epochs=3, snapshots=2, **options)
    assert_same_weights(pde_nn.load(RunFolder(tmp_path).snapshots()[3]), run.model)
    pde_nn.train("moons", epochs=1, overwrite=True, **options)
    assert RunFolder(tmp_path).snapshots() == {}


def test_beyond_observation_scores_every_run_on_the_same_shifted_images(runs):
    found = analyses.beyond_observation([runs / n for n in ("erm-0", "erm-1", "learned")], seed=3)
    assert list(found.values) == ["clean", *SHIFTS]
    x, y = bars(6, seed=1)
    for shift in SHIFTS:
        models = [pde_nn.load(runs / name) for name in ("erm-0", "erm-1")]
        direct = [pde_nn.evaluate(model, (shifted(x, shift, 3), y)).accuracy for model in models]
        assert found.values[shift]["erm"] == pytest.approx(direct, abs=1e-3)


def test_each_shift_does_what_its_name_says():
    dots = np.zeros((300, 32, 32, 1), np.uint8)
    dots[:, 15:17, 25:27] = 250

    def places(images):
        weights = (images / images.sum(axis=(1, 2), keepdims=True))[..., 0]
        return np.einsum("nij,aij->na", weights, np.indices((32, 32))) - 15.5

    turned = places(shifted(dots, "rotation", 0))
    assert np.hypot(*turned.T) == pytest.approx(10, abs=0.6)
    assert np.histogram(np.arctan2(*turned.T), 4, (-np.pi, np.pi))[0].min() > 50

    blurred = shifted(dots[:1], "blur", 0)
    assert (np.count_nonzero(blurred), blurred.sum()) == (36, pytest.approx(1000, rel=0.02))

    # Uniform noise, smoothed by a Gaussian of 5 px, keeps 1 / (√3 · 2√π · 5) of its range.
    ramp = np.tile(4 * np.arange(32, dtype=np.uint8)[:, None], (300, 32, 1, 1))
    moves = (shifted(ramp, "elastic warp", 0)[:, 16, 16] - 64.0) / 4
    assert moves.std() == pytest.approx(75 / (3**0.5 * 2 * np.pi**0.5 * 5), rel=0.12)

    grey = np.full((300, 4, 4, 3), 40, np.uint8)
    shades, counts = np.unique(shifted(grey, "inversion", 0)[:, 0, 0, 0], return_counts=True)
    assert (shades.tolist(), counts.min() > 120) == ([40, 215], True)
    assert np.percentile(shifted(grey, "colour jitter", 0), [0, 50, 100]) == pytest.approx(
        [0, 120, 240], abs=20
    )
