import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pde_nn.data import hold_out, load_dataset
from tests.data.files import IMAGES, LABELS, save_classes


def numbered(y, **options):
    """Data whose one feature is the row's number."""
    return load_dataset((np.arange(len(y)), y), **options)


def rows(split):
    return [] if split is None else split.x[:, 0].astype(int).tolist()


@pytest.mark.parametrize("name", ["moons", "circles", "spirals", "two-scale", "clouds-and-spirals"])
def test_toy_sets_follow_their_seed(name):
    first, again, other = (load_dataset(name, seed=seed).train.x for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_data_can_be_loaded_again_from_its_origin_in_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(save_classes(tmp_path / "pets").parent)
    loaded = [load_dataset("moons"), load_dataset("pets", size=4, limit=2, test="pets")]
    monkeypatch.chdir(tmp_path / "pets")
    for data in loaded:
        again = load_dataset(**json.loads(json.dumps(data.origin)), like=data.schema)
        assert_array_equal(again.train.x, data.train.x)
        assert_array_equal(again.test.x, data.test.x)
    assert load_dataset((IMAGES, LABELS)).origin is None


def test_loaded_data_is_returned_as_it_is():
    data = load_dataset("moons")
    assert load_dataset(data) is data


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("CIFAR-10", {}, "Did you mean 'cifar10'"),
        ("pacs/foto", {}, "Did you mean 'pacs/photo'"),
        ("", {}, "Unknown data set"),
        ("moons", {"limit": 0}, "limit=0"),
        ("moons", {"features": "x"}, "names a table's columns"),
        ("moons", {"size": 8}, "holds vectors"),
        ("moons", {"size": 10**6}, "size=1000000"),
        ("moons", {"decimal": ";"}, "decimal mark ';'"),
        ((IMAGES, LABELS), {"label": "kind"}, "holds images"),
    ],
)
def test_a_wrong_argument_is_named(source, options, message):
    with pytest.raises(ValueError, match=message):
        load_dataset(source, **options)


def test_a_misspelt_path_gets_the_nearest_file(tmp_path):
    (tmp_path / "iris.xlsx").touch()
    with pytest.raises(FileNotFoundError, match=r"Did you mean .*iris\.xlsx"):
        load_dataset(str(tmp_path / "iris.xls"))


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.ods", r"saved as \.csv"), ("a.xlsx", "not a zip file"), ("a.parquet", "Parquet")],
)
def test_a_file_of_an_unknown_kind_or_a_damaged_one_is_named(tmp_path, name, message):
    (tmp_path / name).write_text("x,y\n1,a\n2,b\n")
    with pytest.raises(ValueError, match=f"Cannot read .*{name}.*{message}"):
        load_dataset(tmp_path / name)


def test_a_name_that_hides_a_users_folder_says_how_to_reach_it(tmp_path, monkeypatch):
    monkeypatch.chdir(save_classes(tmp_path / "moons").parent)
    with pytest.warns(UserWarning, match=r"write \./moons"):
        assert not load_dataset("moons").is_images
    assert load_dataset("./moons", mirror=False).mirror is False


def test_limit_keeps_the_first_samples_and_validates_on_the_last():
    data = numbered(np.random.default_rng(0).integers(0, 3, 6000), limit=100)
    assert (rows(data.train), rows(data.validation)) == ([*range(100)], [*range(1000, 6000)])


def test_limit_balances_a_source_that_is_ordered_by_class():
    y = np.tile(np.repeat([0, 1, 2], [50, 20, 30]), 2)
    data = numbered(y, limit=30)
    assert np.bincount(data.train.y).tolist() == [10, 10, 10]
    assert rows(data.train) == rows(numbered(y, limit=30).train)
    assert sorted(rows(data.train) + rows(data.validation)) == [*range(200)]


@pytest.mark.parametrize("limit", [97, 100, 1000])
def test_a_limit_that_leaves_little_over_makes_no_validation_split(limit):
    data = numbered(np.arange(100) % 2, limit=limit)
    assert (len(data.train), data.validation) == (min(limit, 100), None)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=60), st.floats(0, 0.99), st.integers(0, 9))
def test_holding_out_loses_no_sample_and_no_class(y, fraction, seed):
    whole = numbered(y)
    data = hold_out(whole, fraction, seed)
    assert sorted(rows(data.train) + rows(data.validation)) == [*range(len(y))]
    assert set(data.train.y) == set(whole.train.y)
    for split in data.splits.values():
        assert_array_equal(split.y, whole.train.y[rows(split)])


def test_holding_out_is_stratified_seeded_and_done_once():
    whole = numbered(np.repeat([0, 1, 2], [100, 50, 10]))
    first, again, other = (hold_out(whole, 0.2, seed) for seed in (0, 0, 1))
    assert np.bincount(first.validation.y).tolist() == [20, 10, 2]
    assert rows(first.validation) == rows(again.validation) != rows(other.validation)
    assert hold_out(first, 0.2, 0) is first


@pytest.mark.parametrize("fraction", [1, -0.1, 10])
def test_a_fraction_out_of_range_is_refused(fraction):
    with pytest.raises(ValueError, match=f"fraction={fraction}"):
        hold_out(numbered([0, 1]), fraction, 0)


def test_importing_the_package_loads_neither_torch_nor_pandas():
    code = "import sys, pde_nn.data; assert not {'torch', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
