import numpy as np
import pytest
import torch
from scipy import integrate, special, stats
from sklearn.metrics import accuracy_score, log_loss, recall_score
from torch import nn

import pde_nn
from pde_nn.data.lazy import LazySamples
from tests.samples import bars


@pytest.fixture(scope="module")
def moons():
    data = pde_nn.load_dataset("moons", seed=0)
    return pde_nn.train(data, epochs=15, seed=0, progress=False).model, data


@pytest.fixture(scope="module")
def image_model():
    return pde_nn.train(bars(), "resnet-small", epochs=1, seed=0, progress=False).model


def test_the_mean_and_deviation_over_paths_match_quadrature():
    model = pde_nn.add_diffusion(nn.Sequential(nn.Identity()), ["0"], np.zeros((1, 2)))
    model.set_sigma(1.0)
    mean, spread = pde_nn.predict(model, [[1.0, 0.0]], paths=50_000, seed=0, return_spread=True)

    def moment(power):
        margin = stats.norm(1, np.sqrt(2))
        return integrate.quad(lambda z: special.expit(z) ** power * margin.pdf(z), -20, 20)[0]

    assert mean[0, 0] == pytest.approx(moment(1), abs=0.004)
    assert spread[0, 0] == pytest.approx(np.sqrt(moment(2) - moment(1) ** 2), abs=0.004)


def test_seeds_repeat_and_zero_paths_is_the_noiseless_network(moons):
    model, data = moons
    x = data.test.x[:5]
    assert np.array_equal(pde_nn.predict(model, x, seed=1), pde_nn.predict(model, x, seed=1))
    assert not np.array_equal(pde_nn.predict(model, x), pde_nn.predict(model, x))
    expected = model(torch.tensor(x), diffusion=False).softmax(1).detach()
    np.testing.assert_allclose(pde_nn.predict(model, torch.tensor(x), paths=0), expected, atol=1e-6)


def test_metrics_match_scikit_learn(moons):
    model, data = moons
    p, y = pde_nn.predict(model, data.test.x, paths=2, steps=4, seed=0), data.test.y
    metrics = pde_nn.evaluate(model, data, paths=2, steps=4, seed=0)
    assert metrics.accuracy == pytest.approx(100 * accuracy_score(y, p.argmax(1)))
    assert metrics.loss == pytest.approx(log_loss(y, p))
    recall = 100 * recall_score(y, p.argmax(1), average=None)
    assert metrics.class_accuracy == pytest.approx({"0": recall[0], "1": recall[1]})
    assert (metrics.samples, metrics.paths, metrics.steps) == (2000, 2, 4)


def test_classes_are_matched_by_name_when_some_are_absent(moons):
    model, data = moons
    whole = pde_nn.evaluate(model, data, paths=0)
    part = pde_nn.evaluate(model, (data.test.x[data.test.y == 1], [1] * 1000), paths=0)
    assert part.accuracy == whole.class_accuracy["1"]


def test_images_may_be_bytes_or_floats_and_default_to_no_diffusion(image_model):
    x, y = bars(4)
    floats = torch.tensor(x).permute(0, 3, 1, 2) / 255
    np.testing.assert_allclose(pde_nn.predict(image_model, x), pde_nn.predict(image_model, floats))
    assert pde_nn.evaluate(image_model, (x, y)).paths == 0


def test_float_images_are_not_rounded_to_bytes(image_model):
    floats = torch.rand(4, 3, 8, 8)
    expected = image_model(floats).softmax(1).detach()
    np.testing.assert_allclose(pde_nn.predict(image_model, floats), expected, atol=1e-6)


def test_predicting_leaves_a_training_model_as_it_was(image_model):
    before = image_model.stem[1].running_mean.clone()
    pde_nn.predict(image_model.train(), bars(4)[0], paths=2)
    assert image_model.training
    assert torch.equal(image_model.eval().stem[1].running_mean, before)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.zeros((4, 3)), {}, r"\(4, 3\)"),
        ([[0, np.nan]], {}, "(?i)nan"),
        ([[0, 0]], {"paths": -1}, "paths=-1"),
        ([[0, 0]], {"steps": 0}, "steps=0"),
        ([[0, 0]], {"paths": 0, "return_spread": True}, "several paths"),
    ],
)
def test_bad_input_is_named(moons, x, options, message):
    with pytest.raises(ValueError, match=message):
        pde_nn.predict(moons[0], x, **options)


def test_a_broken_model_is_never_answered_with_nan(image_model):
    broken = nn.Linear(2, 2)
    nn.init.constant_(broken.bias, np.nan)
    with pytest.raises(FloatingPointError, match="not finite for sample 0"):
        pde_nn.predict(broken, np.zeros((3, 2)))
    with pytest.raises(ValueError, match="steps=8 is for continuous models"):
        pde_nn.predict(image_model, bars(2)[0], steps=8)


def test_a_plain_network_is_scored_by_output_number_on_some_of_its_classes():
    x, y = np.eye(3)[[1, 2, 2]], np.array([1, 2, 2])
    with pytest.warns(UserWarning, match="taken as its outputs"):
        assert pde_nn.evaluate(torch.nn.Identity(), (x, y)).class_accuracy == {"1": 100, "2": 100}
    with pytest.raises(ValueError, match="3 outputs and no names"):
        pde_nn.evaluate(torch.nn.Identity(), (x, ["cat", "dog", "dog"]))


def test_the_noise_of_a_users_own_sde_layer_is_averaged_or_turned_off():
    model, x = pde_nn.SDELayer(lambda t, h: 0 * h, 1.0, steps=1), np.array([[2.0, 0.0]])
    # The two logits end 2 apart, give or take √2.
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    expected = np.average(1 / (1 + np.exp(-2 - 2**0.5 * nodes)), weights=weights)
    assert pde_nn.predict(model, x, paths=20_000)[0, 0] == pytest.approx(expected, abs=0.005)
    assert pde_nn.predict(model, x, paths=0)[0, 0] == pytest.approx(1 / (1 + np.exp(-2)))


def test_samples_that_are_read_on_demand_are_predicted_a_batch_at_a_time():
    read, read_by_each_pass = [], []
    samples = LazySamples(lambda row: read.append(row) or np.zeros(2), np.arange(5000), (2,))
    model = torch.nn.Linear(2, 2)
    model.register_forward_hook(lambda *_: read_by_each_pass.append(len(read)))
    assert pde_nn.predict(model, samples).shape == (5000, 2)
    assert read_by_each_pass == [4096, 5000]
    x = torch.randn(4, 2)
    dataset = torch.utils.data.TensorDataset(x, torch.arange(4) % 2)
    np.testing.assert_allclose(pde_nn.predict(model, dataset), pde_nn.predict(model, x))
