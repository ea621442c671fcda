import pickle

import numpy as np
import pytest
import torch
from sklearn.datasets import make_friedman1, make_moons
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import pde_nn

SMALL = {"extra": 2, "width": 16, "depth": 1, "paths": 4, "epochs": 30, "lr": 0.05}
pytestmark = pytest.mark.filterwarnings("ignore:.*not calibrated")


@pytest.mark.slow
@parametrize_with_checks([pde_nn.PDEPlusClassifier(**SMALL), pde_nn.PDEPlusRegressor(**SMALL)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_a_search_over_a_pipeline_finds_the_better_sigma_and_pickles():
    x, y = make_moons(240, noise=0.1, random_state=0)
    y = np.array(["up", "down"])[y]
    pipeline = make_pipeline(MinMaxScaler(), pde_nn.PDEPlusClassifier(epochs=50, random_state=0))
    search = GridSearchCV(pipeline, {"pdeplusclassifier__sigma": [3, None]}, cv=2).fit(x, y)
    assert search.best_params_ == {"pdeplusclassifier__sigma": None}
    assert search.best_score_ > 0.95
    again = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(again.predict_proba(x), search.predict_proba(x))


def test_shared_noise_gives_the_law_that_independent_paths_do():
    x, y = make_friedman1(200, 5, noise=1, random_state=0)
    x, y = x + 1e9, y + 1e9
    fitted = pde_nn.PDEPlusRegressor(sigma=0.5, epochs=30, paths=2000, random_state=0).fit(x, y)
    mean, deviation = fitted.predict(x[:10], return_std=True)
    centred = torch.tensor(x[:10] - fitted.offset_)
    expected, spread = pde_nn.predict(fitted.model_, centred, paths=4000, return_spread=True)
    np.testing.assert_allclose(mean - fitted.target_offset_, expected, atol=0.15)
    np.testing.assert_allclose(deviation, spread, rtol=0.05)
