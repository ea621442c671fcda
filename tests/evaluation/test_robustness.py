import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import pde_nn
from pde_nn.data import Split
from pde_nn.evaluation.robustness import Robustness, first_samples
from pde_nn.tasks.classification import calibration_error
from pde_nn.vision.corruptions import BENCHMARK, EXTRAS
from tests.samples import bars

# ERM and PDE+ on CIFAR-10-C, as Yuan et al. (2024) publish them.
PUBLISHED = {
    "snow": (83.200, 90.094),
    "fog": (89.348, 93.560),
    "frost": (80.054, 89.816),
    "glass_blur": (55.018, 76.324),
    "defocus_blur": (82.740, 94.118),
    "motion_blur": (78.482, 91.912),
    "zoom_blur": (78.786, 92.812),
    "gaussian_noise": (48.148, 83.590),
    "shot_noise": (60.628, 87.630),
    "impulse_noise": (53.044, 85.096),
    "pixelate": (75.678, 86.054),
    "brightness": (94.036, 94.844),
    "contrast": (76.344, 93.222),
    "jpeg_compression": (78.972, 87.154),
    "elastic_transform": (85.054, 90.406),
}


def with_errors(errors, clean_error=5, source="generated"):
    errors = np.broadcast_to(np.reshape(errors, (15, -1)), (15, 5))
    accuracy = dict(zip(BENCHMARK, (100 - errors).tolist(), strict=True))
    return Robustness(source, 100, 100 - clean_error, accuracy | dict.fromkeys(EXTRAS, [0] * 5))


class Brightness(nn.Module):
    """Class 1 is whatever is brighter than a fifth of white."""

    def forward(self, x):
        return 50 * (x.mean(dim=(1, 2, 3))[:, None] - 0.2) * x.new_tensor([-1, 1])


def test_the_papers_accuracies_give_its_mce():
    erm, pde = (with_errors([100 - PUBLISHED[name][k] for name in BENCHMARK]) for k in (0, 1))
    assert round(pde.mce(erm), 2) == 48.08
    assert (round(erm.mean_accuracy(), 1), round(pde.mean_accuracy(), 1)) == (74.6, 89.1)


def test_mce_is_a_mean_of_ratios_and_not_the_mean_error():
    # The last pair lies at the means of the other two, so that 15 stand for 2.
    model, baseline = with_errors([10, 40] * 7 + [25]), with_errors([20, 50] * 7 + [25 / 0.65])
    assert (model.mce(baseline), model.mean_error()) == pytest.approx((65, 25))


def test_severity_noises_and_clean_error_each_change_their_own_figure():
    model = with_errors([[10, 10, 10, 10, 60]] * 3 + [[10, 10, 10, 10, 10]] * 12, clean_error=8)
    baseline = with_errors([[20, 20, 20, 20, 45]] * 15, clean_error=5)
    assert model.mean_accuracy(noises=False) == 90
    assert (model.mean_accuracy(), model.mean_accuracy(5)) == (88, 80)
    assert model.mce(baseline, 5) == pytest.approx(100 * 20 / 45)
    assert model.relative_mce(baseline) == pytest.approx(100 * (12 - 8) / (25 - 5))
    assert model.relative_mce(baseline, 5) == pytest.approx(100 * (20 - 8) / (45 - 5))


@given(st.lists(st.floats(6, 50), min_size=15, max_size=15), st.floats(0.1, 2))
def test_scaling_every_error_scales_mce(errors, factor):
    baseline, model = with_errors(errors), with_errors(factor * np.array(errors), 5 * factor)
    assert (model.mce(baseline), model.relative_mce(baseline)) == pytest.approx([100 * factor] * 2)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.mce(), "needs a baseline.*method='erm'"),
        (lambda model: model.mce(with_errors([0] * 15)), "no error under gaussian_noise"),
        (lambda model: model.relative_mce(with_errors([4.9] * 15)), "no more errors"),
        (lambda model: model.mce(with_errors([9] * 15, source="CIFAR-10-C")), "both on the same"),
        (lambda model: model.mean_accuracy(0), "severity=0"),
        (lambda _: Robustness("x", 1, 90, {"fog": [1] * 5}).mean_accuracy(), "not measured: gaus"),
    ],
)
def test_a_summary_that_would_mislead_is_refused(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(with_errors([10] * 15))


def test_calibration_error_weighs_each_bins_gap():
    confidence = np.array([0.9, 0.9, 0.9, 0.9, 0.55, 1.0])
    right = np.array([True, True, False, False, True, True])
    assert calibration_error(confidence, right) == pytest.approx(100 * (4 * 0.4 + 0.45) / 6)
    rng = np.random.default_rng(0)
    honest = rng.uniform(0.2, 1, 200_000)
    assert calibration_error(honest, rng.random(len(honest)) < honest) < 0.5


def test_generated_sets_are_named_so_and_move_a_known_classifier_as_they_must():
    # Brightness adds 0.05, 0.1, 0.15, 0.2 and 0.3, which takes 0.08 past 0.2 at severity 3.
    y = np.arange(6) % 2
    x = np.tile(np.where(y, 200, 20).astype(np.uint8)[:, None, None, None], (1, 8, 8, 3))
    found = pde_nn.evaluate_corruptions(Brightness(), (x, y), limit=4, seed=0)
    assert (found.source, found.samples, found.clean_accuracy) == ("generated", 4, 100)
    assert list(found.accuracy) == [*BENCHMARK, *EXTRAS]
    assert found.accuracy["brightness"] == [100, 100, 50, 50, 50]
    assert found == pde_nn.evaluate_corruptions(Brightness(), (x, y), limit=4, seed=0)


def test_a_stored_set_is_read_by_severity(tmp_path):
    shades = np.array([0, 255] * 2 + [255, 255] + [255, 0] * 2, np.uint8)
    np.save(tmp_path / "fog.npy", np.tile(shades[:, None, None, None], (1, 8, 8, 3)))
    np.save(tmp_path / "labels.npy", np.arange(10) % 2)
    found = pde_nn.evaluate_corruptions(Brightness(), bars(2), source=tmp_path)
    assert found.accuracy == {"fog": [100, 100, 50, 0, 0]}


def test_a_limit_takes_every_class_from_samples_in_order_of_class():
    split = Split(np.zeros((90, 8, 8, 3), np.uint8), np.repeat([0, 1, 2], 30))
    assert np.bincount(first_samples(split, 9).y).tolist() == [3, 3, 3]


def test_vectors_are_refused():
    with pytest.raises(ValueError, match="for images"):
        pde_nn.evaluate_corruptions(nn.Linear(2, 2), "moons")
