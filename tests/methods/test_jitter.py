"""The default prior for vectors."""

import numpy as np
import pytest
import torch
from sklearn.neighbors import KNeighborsClassifier

import pde_nn
from pde_nn.data import Split
from pde_nn.methods.priors.jitter import Jitter, ValidatedJitter
from pde_nn.methods.priors.kernel_widths import _brier, _nearest_others
from tests.references import vector_sets


def deviations(x, y):
    """Of the prior's moves at each sample, measured from its draws."""
    rows = np.random.default_rng(0).permutation(len(x))
    prior = Jitter.around(torch.tensor(x[rows]).double(), torch.tensor(y[rows]))
    x = torch.as_tensor(x, dtype=torch.float32)
    torch.manual_seed(0)
    return torch.stack([prior(x) - x for _ in range(30)]).square().mean(dim=0).sqrt().numpy()


def test_it_is_wide_where_classes_overlap_and_narrower_than_fine_structure():
    train = pde_nn.load_dataset("clouds-and-spirals", seed=0).train
    found, clouds = deviations(train.x, train.y), train.x[:, 0] < 0
    # The arms lie 0.25 apart.
    assert np.median(found[~clouds], axis=0).max() < 0.25 / 4
    assert np.all(np.median(found[clouds], axis=0) > 3 * np.median(found[~clouds], axis=0))


def test_it_is_wide_along_a_feature_that_says_nothing():
    across, along = np.median(deviations(*vector_sets.stripes(600, np.random.default_rng(0))), 0)
    assert along > 10 * across


def test_it_follows_the_units_of_each_feature():
    x, y = vector_sets.moons(200, np.random.default_rng(0), 0.2)
    ratio = deviations(x * [1024, 1 / 64] + [300, 0], y) / deviations(x, y)
    assert np.median(ratio, axis=0) == pytest.approx([1024, 1 / 64], rel=0.01)


def test_noise_that_would_hide_a_thin_margin_is_dropped_and_noise_that_helps_is_kept():
    """A kernel classifier cannot part either set, and so proposes a wide noise for both."""
    thin, overlapping = (
        ValidatedJitter.fit(Split(*sampler(1000, np.random.default_rng(0))))
        for sampler in (vector_sets.thin_margin, vector_sets.gaussians)
    )
    assert thin.shape.deviations[:, :2].median() > 0.1
    assert thin.strength == 0 < 0.5 <= overlapping.strength


def test_its_score_is_that_of_a_kernel_classifier_fitted_without_each_sample():
    x, y = vector_sets.blobs(30, np.random.default_rng(0), classes=3)
    distances, rows = _nearest_others(torch.as_tensor(x), 30, 29)
    found = _brier(distances / 0.4, torch.as_tensor(y)[rows], torch.as_tensor(y))
    kernel = KNeighborsClassifier(29, weights=lambda d: np.exp(-((d / 0.4) ** 2) / 2))
    for row in range(30):
        p = kernel.fit(np.delete(x, row, 0), np.delete(y, row)).predict_proba(x[[row]])
        assert found[row] == pytest.approx(np.square(p - np.eye(3)[y[row]]).sum() / 2, abs=1e-5)
