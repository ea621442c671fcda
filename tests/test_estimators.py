import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from joblib import Parallel, delayed
from sklearn.datasets import make_friedman1, make_moons
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import pde_nn

SMALL = {"extra": 2, "width": 16, "depth": 1, "paths": 4, "epochs": 30, "lr": 0.05}
pytestmark = pytest.mark.filterwarnings("ignore:.*not calibrated")


@pytest.mark.slow
@parametrize_with_checks(
    [pde_nn.PDEPlusClassifier(**SMALL), pde_nn.PDEPlusRegressor(**SMALL)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "Repeated rows change the random batches."
    },
)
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
    centred = torch.tensor(x[:10] - fitted.offset_.to_numpy())
    expected, spread = pde_nn.predict(fitted.model_, centred, paths=4000, return_spread=True)
    np.testing.assert_allclose(mean - fitted.target_offset_, expected, atol=0.15)
    np.testing.assert_allclose(deviation, spread, rtol=0.05)


def quick(kind=pde_nn.PDEPlusClassifier, **options):
    return kind(**SMALL | {"sigma": 0.1, "random_state": 0} | options)


def test_a_frame_may_hold_text_and_gaps():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"town": rng.choice(["Oslo", "Rome"], 300), "age": rng.normal(size=300)})
    y = (frame["town"] == "Oslo") ^ (frame["age"] > 1)
    frame.loc[frame["age"].abs() < 0.1, "age"] = np.nan
    fitted = quick(epochs=150).fit(frame[:200], y[:200])
    assert fitted.score(frame[200:], y[200:]) > 0.93
    assert list(fitted.feature_names_in_) == ["town", "age"]


def test_weights_set_the_odds_where_nothing_else_does():
    x, y = np.random.default_rng(0).normal(size=(400, 1)), np.arange(400) % 2
    for fitted in (
        quick(class_weight={1: 3}).fit(x, y),
        quick().fit(x, y, sample_weight=1 + 2 * y),
    ):
        assert fitted.predict_proba(x)[:, 1].mean() == pytest.approx(0.75, abs=0.04)
    mean = quick(pde_nn.PDEPlusRegressor).fit(x, y, sample_weight=1 + 2 * y).predict(x).mean()
    assert mean == pytest.approx(0.75, abs=0.06)


def test_fits_in_threads_repeat():
    x, y = make_moons(100, noise=0.2, random_state=0)
    fits = Parallel(3, prefer="threads")(delayed(quick().fit)(x, y) for _ in range(3))
    for fitted in fits:
        np.testing.assert_array_equal(fitted.predict_proba(x), quick().fit(x, y).predict_proba(x))
