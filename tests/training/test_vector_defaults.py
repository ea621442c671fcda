"""What `train((x, y))` makes of vectors with no settings given."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pde_nn
from pde_nn.checkpoints import RunFolder, selected_epoch
from tests.references import vector_sets
from tests.samples import assert_same_weights


def train(*arguments, **options):
    return pde_nn.train(*arguments, **{"seed": 0, "progress": False} | options)


def accuracy(model, test):
    return pde_nn.evaluate(model, test, paths=16, seed=0).accuracy


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_it_fits_a_fine_board_in_any_units():
    """scikit-learn's MLP of three layers scores about 92."""
    (x, y), (x_test, y_test) = vector_sets.FINE["6×6 board"](0)
    model = train((x * [300, 0.01] + [5000, 0], y), pde_nn.Continuous(extra=1)).model
    assert accuracy(model, (x_test * [300, 0.01] + [5000, 0], y_test)) > 91


@pytest.mark.slow
def test_learned_sigma_nears_the_best_possible_where_its_control_memorises():
    data = pde_nn.load_dataset("clouds-and-spirals", seed=1)
    x, y = data.test.x, data.test.y
    best = 100 * np.where(x[:, 0] < 0, (x[:, 1] > 0) == y, True).mean()

    def mean_accuracy(method):
        # One run varies by 0.3 with nothing but rounding.
        runs = (train(data, pde_nn.Continuous(extra=1), method, seed=seed) for seed in range(4))
        return np.mean([pde_nn.evaluate(run.model, data, seed=0).accuracy for run in runs])

    learned, control = mean_accuracy("pde+"), mean_accuracy("pde+control")
    assert learned > best - 1.5
    assert learned > control + 2


@settings(max_examples=25)
@given(
    count=st.integers(2, 40),
    features=st.integers(1, 5),
    classes=st.integers(2, 4),
    levels=st.sampled_from([1, 2, 1000]),
)
def test_tiny_tables_with_repeats_and_constant_columns_give_probabilities(
    count, features, classes, levels
):
    x = np.random.default_rng(count).integers(levels, size=(count, features)).astype(float)
    model = train((x, np.array(list("abcd"))[np.arange(count) % classes]), epochs=2).model
    assert pde_nn.predict(model, x, paths=2).sum(axis=1) == pytest.approx(1)


def test_an_earlier_epoch_must_win_by_the_margin():
    def history(*accuracies):
        return [
            {"epoch": epoch, "validation_accuracy": value, "validation_margin": 4}
            for epoch, value in enumerate(accuracies, start=1)
        ]

    assert selected_epoch(history(80, 90, 87, 86)) == 4
    assert selected_epoch(history(80, 90, 87, 85)) == 3


def test_data_drawn_from_the_runs_own_seed_is_held_out_evenly():
    """From one stream, the held-out rows would be those where the first column is least."""
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.random(1000), rng.random(1000)])
    model = train((x, x[:, 1] > 0.5), method="erm", epochs=1, validation=0.5).model
    assert model.scaling.centre.tolist() == pytest.approx([0.5, 0.5], abs=0.05)


def test_only_the_split_that_nobody_asked_for_has_a_margin():
    data, _ = vector_sets.OVERLAPPING["2 Gaussians"](0)
    assert train(data, epochs=1).history[0]["validation_margin"] > 5
    assert "validation_margin" not in train(data, epochs=1, validation=0.1).history[0]


def test_spirals_stay_in_the_plane_and_move_far():
    data = pde_nn.load_dataset("spirals", seed=0)
    model = train(data).model
    assert model.extra == 0
    assert accuracy(model, data) > 98
    start, end = pde_nn.trajectories(model, data.train.x, times=[0, 1], paths=0)[:, 0]
    assert np.linalg.norm(end - start, axis=1).mean() > 0.3 * start.std()


def test_a_line_cannot_fold_so_it_is_lifted_and_its_folder_holds_that_run(tmp_path, capsys):
    x = np.linspace(-1, 1, 200)[:, None]
    data, options = (x, np.abs(x[:, 0]) < 0.5), {"epochs": 40, "out": tmp_path, "snapshots": 20}
    run = train(data, progress=True, **options)
    assert "1 added coordinate" in capsys.readouterr().err
    assert accuracy(run.model, data) > 95
    assert not (tmp_path / ".lifted").exists()
    assert pde_nn.load(tmp_path / "snapshots" / "epoch-20.safetensors").extra == 1
    for again in (pde_nn.load(run.path), train(data, resume=True, **options).model):
        assert_same_weights(again, run.model)
        assert again.steps == run.model.steps


def test_a_trial_that_is_cut_short_is_unfinished_and_a_chosen_shape_is_never_replaced(tmp_path):
    x = np.linspace(-1, 1, 200)[:, None]
    data, options = (x, np.abs(x[:, 0]) < 0.5), {"epochs": 40, "resume": True}
    cut = patch.object(RunFolder, "adopt", side_effect=KeyboardInterrupt)
    with cut, pytest.raises(KeyboardInterrupt):
        train(data, out=tmp_path / "cut", **options)
    with pytest.warns(UserWarning, match="Resume it to finish"):
        pde_nn.load(tmp_path / "cut")
    assert train(data, out=tmp_path / "cut", **options).model.extra == 1

    train(data, pde_nn.Continuous(extra=0), out=tmp_path / "flat", **options)
    with pytest.raises(ValueError, match="extra=0, not None"):
        train(data, out=tmp_path / "flat", **options)


@pytest.mark.parametrize(
    "spoil", [lambda z: np.exp(4 * z), lambda z: np.where(np.arange(len(z)) == 7, -9999, z)]
)
def test_a_long_tail_or_a_wild_value_does_no_harm(spoil):
    z, idle = np.random.default_rng(0).normal(size=(2, 1500))
    x, y = np.column_stack([spoil(z), idle]), z > 0
    assert accuracy(train((x[:500], y[:500]), epochs=40).model, (x[500:], y[500:])) > 97


def test_far_from_the_data_probabilities_move_toward_even():
    model = train("moons", epochs=60).model
    near, far = (pde_nn.predict(model, [p], paths=400, seed=0) for p in ([-1.4, 0.2], [30, 30]))
    assert far.max() < 0.8 < 0.95 < near.max()


@pytest.mark.slow
def test_far_from_the_data_intervals_widen_to_hold_the_trend():
    rng = np.random.default_rng(0)
    x = rng.random((300, 1))
    model = train((x, 2 * x[:, 0] + rng.normal(0, 0.1, 300)), task="regression", epochs=60).model
    low, high = np.quantile(pde_nn.sample(model, [[0.5], [2]], paths=800, seed=0), [0.05, 0.95], 0)
    assert high[0] - low[0] < 0.6
    assert low[1] < 4 < high[1]
