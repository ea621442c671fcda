"""What `train((x, y))` makes of vectors with no settings given."""

import warnings

import numpy as np
import pytest
import torch
import vector_sets
from hypothesis import given, settings
from hypothesis import strategies as st

import pde_nn
from pde_nn.checkpoints import selected_epoch
from pde_nn.methods import PDEPlus


def train(*arguments, **options):
    return pde_nn.train(*arguments, **{"seed": 0, "progress": False} | options)


def accuracy(model, test):
    return pde_nn.evaluate(model, test, paths=32, steps=4, seed=0).accuracy


@pytest.mark.filterwarnings("error")
def test_it_fits_a_fine_board_in_any_units():
    """scikit-learn's MLP of three layers scores about 92."""
    (x, y), (x_test, y_test) = vector_sets.FINE["6×6 board"](0)
    model = train((x * [300, 0.01] + [5000, 0], y)).model
    assert accuracy(model, (x_test * [300, 0.01] + [5000, 0], y_test)) > 91


def test_learned_sigma_nears_the_best_possible_where_its_control_memorises():
    data = pde_nn.load_dataset("clouds-and-spirals", seed=1)
    x, y = data.test.x, data.test.y
    best = 100 * np.where(x[:, 0] < 0, (x[:, 1] > 0) == y, True).mean()
    learned, control = (
        accuracy(train(data, method=m).model, data) for m in ("pde+", "pde+control")
    )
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
    assert model.standardise.centre.tolist() == pytest.approx([0.5, 0.5], abs=0.05)


def test_only_the_split_that_nobody_asked_for_has_a_margin():
    data, _ = vector_sets.OVERLAPPING["2 Gaussians"](0)
    assert train(data, epochs=1).history[0]["validation_margin"] > 5
    assert "validation_margin" not in train(data, epochs=1, validation=0.1).history[0]


@pytest.mark.parametrize(
    ("options", "way_out"),
    [({}, r"its 2 epochs.*width=128"), ({"method": PDEPlus(sigma=0.5)}, r"sigma below 0\.5")],
)
def test_a_poor_fit_is_reported_with_a_way_out(options, way_out):
    with pytest.warns(UserWarning, match=f"400 training samples.*neighbours gets 100.*{way_out}"):
        train("spirals", epochs=2, **options)


def test_a_model_that_fails_only_on_new_samples_is_reported():
    class Memory(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.gain = torch.nn.Parameter(torch.ones(()))

        def forward(self, x):
            known = torch.as_tensor(data.train.x)
            same = (x[:, None] == known).all(dim=2).float()
            return self.gain * same @ torch.eye(2)[data.train.y]

    moons = pde_nn.load_dataset("moons", seed=0)
    data = type(moons)("moons", moons.classes, moons.train, None, moons.test)
    with pytest.warns(UserWarning, match="1,000 validation samples.*not new ones"):
        train(data, Memory(), "erm", epochs=1)


def test_repeated_rows_do_not_vote_for_themselves():
    x, y = vector_sets.gaussians(200, np.random.default_rng(0))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        train((np.tile(x, (3, 1)), np.tile(y, 3)), epochs=15)
