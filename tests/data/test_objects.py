import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import sparse
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset, TensorDataset

from pde_nn.data import Schema, hold_out, load_dataset, samples_for
from pde_nn.data.arrays import as_samples
from tests.data.files import IMAGES, LABELS, Touch

X = np.arange(8.0).reshape(4, 2)
Y = [0, 1, 1, 0]
PLANES = torch.from_numpy(IMAGES).permute(0, 3, 1, 2)


class Frame:
    """The part of a Polars data frame that the loader uses."""

    def __init__(self, **cells):
        self.cells, self.columns = cells, list(cells)

    def __getitem__(self, key):
        return self.cells[key]

    def __array__(self, dtype=None, copy=None):
        return np.array(list(self.cells.values()), object).T


class Huge(Dataset):
    """30 GB of images, each flat at its row number modulo 256."""

    classes = ("odd", "even")

    def __init__(self):
        self.targets, self.reads = 1 - np.arange(40_000) % 2, 0

    def __len__(self):
        return len(self.targets)

    def __getitem__(self, row):
        self.reads += 1
        return np.full((500, 500, 3), row % 256, np.uint8), 1 - row % 2


@pytest.mark.parametrize(
    "x",
    [
        X,
        X.tolist(),
        X.astype(np.uint8),
        torch.tensor(X, requires_grad=True),
        sparse.csr_array(X),
        list(torch.tensor(X)),
        torch.tensor(X).bfloat16(),
    ],
)
def test_vectors_of_any_kind_become_float32(x):
    data = load_dataset((x, torch.tensor(Y)))
    assert_array_equal(data.train.x, X.astype(np.float32), strict=True)
    assert_array_equal(data.train.y, np.array(Y, np.int64), strict=True)
    assert (data.test, data.is_images) == (None, False)


@pytest.mark.parametrize(
    "x",
    [
        IMAGES,
        IMAGES / 255,
        IMAGES.astype(int),
        IMAGES.astype(np.float32),
        PLANES,
        PLANES / 255,
        (PLANES / 255).half(),
        [Image.fromarray(image) for image in IMAGES],
    ],
)
def test_images_of_any_kind_become_the_same_bytes(x):
    for found in (load_dataset((x, LABELS)).train.x, as_samples(x), as_samples(x, (32, 32, 3))):
        assert_array_equal(found, IMAGES, strict=True)
    assert_array_equal(as_samples(x[0], (32, 32, 3)), IMAGES[:1])


@pytest.mark.parametrize(
    ("given", "dtype", "model", "expected"),
    [
        ((5, 8, 6), np.uint8, None, (5, 8, 6, 1)),
        ((5, 8, 8), float, (8, 8, 1), (5, 8, 8, 1)),
        ((8, 8), float, (8, 8, 1), (1, 8, 8, 1)),
        ((5, 3, 8, 4), float, None, (5, 8, 4, 3)),
        ((5, 3, 8, 4), float, (3, 8, 4), (5, 3, 8, 4)),
        ((5, 8, 8, 6), float, None, (5, 8, 8, 6)),
        ((5, 3, 4, 4), np.uint8, None, (5, 4, 4, 3)),
        ((2,), float, (2,), (1, 2)),
        ((2,), float, (1,), (2, 1)),
        ((2,), int, None, (2, 1)),
    ],
)
def test_layouts_are_told_apart(given, dtype, model, expected):
    assert as_samples(np.zeros(given, dtype), model).shape == expected


@pytest.mark.parametrize(("x", "shape"), [(X, (3,)), (IMAGES, (8, 8, 3)), (IMAGES, (3,))])
def test_samples_that_do_not_fit_the_model_are_refused(x, shape):
    with pytest.raises(ValueError, match="but the model takes"):
        as_samples(x, shape)


@pytest.mark.parametrize(
    ("y", "classes", "numbers"),
    [
        ([10, 2, 2, -1], ("-1", "2", "10"), [2, 1, 1, 0]),
        (np.array([[1.0], [0], [1], [0]]), ("0", "1"), [1, 0, 1, 0]),
        ([True, False, True, True], ("False", "True"), [1, 0, 1, 1]),
        (np.array([b"b", b"a", b"b", b"a"]), ("a", "b"), [1, 0, 1, 0]),
        (["b", 10, "9", "b"], ("9", "10", "b"), [2, 1, 0, 2]),
        ([7] * 4, ("7",), [0] * 4),
    ],
)
def test_labels_are_numbered_in_sorted_order(y, classes, numbers):
    data = load_dataset((X, y))
    assert (data.classes, data.train.y.tolist()) == (classes, numbers)


def test_labels_0_to_11_keep_their_values():
    assert load_dataset((IMAGES, range(12))).train.y.tolist() == list(range(12))


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.where(X == 5, np.nan, X), Y, "Row 2, column 1 holds nan"),
        (np.ma.masked_equal(X, 5), Y, "Row 2, column 1 holds nan"),
        (np.where(X == 2, 1e39, X), Y, r"Row 1, column 0 holds 1e\+39"),
        (Frame(a=[1, 2], b=[3, "x"]), [0, 1], "row 1, column 'b' holds 'x'"),
        ([[1, "red"], [2, "blue"]], [0, 1], "'red'.*Give text in a data frame"),
        (X, ["a", "NA", "?", "b"], r"row 1 is missing: 'NA' \(2 in all"),
        (X + np.array([0, 1.7e9]), Y, "Column 1 runs from 1700000001 to 1700000007"),
        (X * 1j, Y, "complex"),
        ([[1, 2], [3]], [0, 1], r"Row 1 has shape \(1,\)"),
        (np.zeros((4, 2, 2, 2, 2)), Y, r"shape \(4, 2, 2, 2, 2\)"),
        (PLANES / 127.5 - 1, LABELS, "from -1 to 1.*normalisation"),
        (np.full((1, 5, 5), np.inf), [0], "Image 0 holds NaN or inf"),
        ([], [], "at least one sample"),
        (X, Y[:3], "4 samples but 3 labels"),
        (X, np.eye(4), "argmax"),
        (X, ["a", np.nan, "b", "a"], "label of row 1 is missing"),
        (X, [0.1, 0.2, 0.3, 0.4], "look continuous"),
        (np.zeros((50, 1)), np.arange(50) * 1000, "look continuous"),
    ],
)
def test_bad_arrays_get_an_error_with_the_value(x, y, message):
    with pytest.raises(ValueError, match=message):
        load_dataset((x, y))


def test_large_or_constant_columns_that_float32_holds_well_enough_pass():
    x = np.column_stack([1.7e9 + 86400 * X[:, 0], np.full(4, 1.7e9 + 1), [0.3, 0.1 + 0.2] * 2])
    assert_array_equal(load_dataset((x, Y)).train.x, x.astype(np.float32))


def test_a_data_frames_columns_are_kept_and_matched_by_name():
    frame = Frame(a=[1, 2], Label=["u", "v"], b=[3, 4])
    data = load_dataset(frame)
    assert (data.columns, data.classes) == (("a", "b"), ("u", "v"))
    model = Schema((2,), ("u", "v"), ("b", "a"))
    assert samples_for(frame, model).tolist() == [[3, 1], [4, 2]]
    for source in (frame, data):
        assert load_dataset(source, like=model).train.x.tolist() == [[3, 1], [4, 2]]


def test_a_test_split_shares_the_training_splits_numbers_and_size():
    with pytest.warns(UserWarning, match="'ant' have no training sample"):
        data = load_dataset((IMAGES[:2], ["cat", "dog"]), test=(IMAGES[:2, :9], ["dog", "ant"]))
    assert (data.train.y.tolist(), data.test.y.tolist()) == ([1, 2], [2, 0])
    assert data.test.x.shape == (2, 32, 32, 3)
    with pytest.raises(ValueError, match=r"\(4, 1\).*\(n, 2\)"):
        load_dataset((X, Y), test=(X[:, :1], Y))


def test_class_numbers_stand_for_a_models_class_names():
    assert load_dataset((X, Y), like=Schema((2,), ("z", "a"))).train.y.tolist() == Y
    with pytest.raises(ValueError, match="does not know: '0'"):
        load_dataset((X, Y), like=Schema((2,), ("1", "2")))


def test_size_resizes_arrays_as_pillow_does():
    expected = Image.fromarray(IMAGES[3]).resize((6, 10), Image.Resampling.BILINEAR)
    assert_array_equal(load_dataset((IMAGES, LABELS), size=(10, 6)).train.x[3], expected)
    six = load_dataset((np.concatenate([IMAGES] * 2, -1), LABELS), size=(10, 6))
    assert_array_equal(six.train.x[3, ..., 3:], expected)


def test_a_dataset_too_large_for_memory_is_read_only_on_demand():
    source = Huge()
    data = hold_out(load_dataset(source), 0.1, seed=0)
    assert source.reads <= 32
    assert (data.classes, data.train.x.shape) == (("odd", "even"), (36_000, 500, 500, 3))
    levels = data.validation.x[torch.tensor([0, 9, 3000])][:, 0, 0, 0]
    assert_array_equal(1 - levels % 2, data.validation.y[[0, 9, 3000]])
    assert load_dataset(Subset(source, [3, 4, 6])).train.y.tolist() == [0, 1, 1]


def test_targets_that_disagree_with_the_items_are_not_believed():
    source = Huge()
    source.targets = np.zeros(4, int)
    assert load_dataset(source).train.y.tolist() == [1, 0, 1, 0]


def test_every_kind_of_dataset_gives_the_same_data():
    tensors = TensorDataset(PLANES / 255, torch.from_numpy(LABELS))

    class Stream(IterableDataset):
        def __iter__(self):
            return iter(tensors)

    pictures = [(Image.fromarray(x), y) for x, y in zip(IMAGES, LABELS, strict=True)]
    for source in (tensors, Subset(tensors, range(12)), Stream(), pictures):
        data = load_dataset(source)
        assert_array_equal(data.train.x[:], IMAGES, strict=True)
        assert_array_equal(data.train.y, LABELS)
    with pytest.raises(TypeError, match=r"its \.dataset"):
        load_dataset(DataLoader(tensors))


@pytest.mark.parametrize("item", [([1, np.nan], 0), ([1], 0), {"x": 1}])
def test_a_bad_item_of_a_dataset_is_named_before_training(item):
    with pytest.raises(ValueError, match="Item 99 of the Dataset"):
        load_dataset([([1.0, 2.0], 0)] * 99 + [item])


@pytest.mark.parametrize(
    "keys",
    [
        "x y x_test y_test",
        "X_train Y_train X_test Y_test",
        "train_images train_labels test_images test_labels",
    ],
)
def test_npz_keys_may_be_spelt_in_the_usual_ways(tmp_path, keys):
    np.savez(tmp_path / "a.npz", **dict(zip(keys.split(), (X, Y, X[:1], [1]), strict=True)))
    data = load_dataset(tmp_path / "a.npz")
    assert (data.train.x.tolist(), data.test.y.tolist()) == (X.tolist(), [1])


def test_an_npz_with_other_keys_lists_them(tmp_path):
    np.savez(tmp_path / "a.npz", points=X)
    with pytest.raises(ValueError, match="holds 'points'"):
        load_dataset(tmp_path / "a.npz")


def test_an_npz_cannot_run_code(tmp_path):
    np.savez(tmp_path / "a.npz", x=X, y=np.array([Touch(tmp_path / "ran")] * 4))
    with pytest.raises(ValueError, match="Python objects"):
        load_dataset(tmp_path / "a.npz")
    assert not (tmp_path / "ran").exists()
