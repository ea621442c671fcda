import pickle
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pde_nn.data import images, load_dataset
from tests.data.files import IMAGES, LABELS, NAMES, Touch, save_cifar, save_idx, save_image

DOMAINS = ("art_painting", "cartoon", "photo", "sketch")


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("name", ["cifar10", "cifar100"])
def test_cifar_keeps_its_pixels_and_published_numbering(home, name, binary):
    folder = save_cifar(home, name, binary)
    for data in (load_dataset(name), load_dataset(folder)):
        assert (data.name, data.classes) == (name, NAMES)
        assert_array_equal(np.concatenate([data.train.x, data.test.x]), IMAGES, strict=True)
        assert_array_equal(np.concatenate([data.train.y, data.test.y]), LABELS)


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_cifar_pickled_again_by_python_3_loads(tmp_path, protocol):
    data = load_dataset(save_cifar(tmp_path, "cifar10", False, protocol))
    assert_array_equal(data.train.x, IMAGES[:10])


def test_a_pickle_cannot_run_code(tmp_path):
    folder = save_cifar(tmp_path, "cifar10", binary=False)
    (folder / "data_batch_2").write_bytes(pickle.dumps({"data": Touch(tmp_path / "ran")}))
    with pytest.raises(ValueError, match=r"data_batch_2.*open, which was refused"):
        load_dataset(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("keep", [0, 4000])
@pytest.mark.parametrize("file", ["data_batch_3", "data_batch_3.bin"])
def test_a_cifar_batch_cut_short_is_named(tmp_path, file, keep):
    path = save_cifar(tmp_path, "cifar10", file.endswith("bin")) / file
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(ValueError, match=f"{file} is not as published"):
        load_dataset(path.parent)


def test_real_cifar_is_the_same_in_both_layouts_and_limit_takes_the_first(real_data):
    whole = load_dataset(real_data / "cifar-10-batches-py")
    assert np.bincount(whole.train.y).tolist() == [5000] * 10
    assert [whole.classes[y] for y in whole.test.y[:4]] == ["cat", "ship", "ship", "airplane"]
    assert whole.train.x[0, 0, 0].tolist() == [59, 62, 63]
    part = load_dataset("cifar10", limit=10_000)
    assert np.array_equal(part.train.x, whole.train.x[:10_000])
    assert np.array_equal(part.validation.x, whole.train.x[45_000:])
    assert np.array_equal(part.test.x, whole.test.x)


@pytest.mark.parametrize(
    ("name", "folder", "suffix", "first", "mirror"),
    [
        ("mnist", "mnist", ".gz", "0", False),
        ("mnist", "MNIST/raw", "", "0", False),
        ("fashion-mnist", "FashionMNIST/raw", ".gz", "T-shirt/top", True),
    ],
)
def test_idx_files_load_by_name_and_by_path(home, name, folder, suffix, first, mirror):
    save_idx(home / folder, suffix)
    for data in (load_dataset(name), load_dataset(home / folder)):
        assert (data.classes[0], data.mirror) == (first, mirror)
        assert_array_equal(data.train.x, IMAGES[:10, :28, :28, :1])
        assert_array_equal(data.test.y, LABELS[10:])


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_an_idx_file_cut_short_is_named(tmp_path, suffix):
    path = save_idx(tmp_path, suffix) / f"t10k-images-idx3-ubyte{suffix}"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"t10k-images.*not as published"):
        load_dataset(tmp_path)


def test_digits_are_small_grey_images_with_a_fixed_split():
    data = load_dataset("digits", seed=1)
    assert (data.train.x.shape, data.test.x.shape) == ((1442, 8, 8, 1), (355, 8, 8, 1))
    assert (data.train.x.dtype, data.train.x.max(), data.mirror) == (np.uint8, 255, False)
    assert_array_equal(data.test.x, load_dataset("digits", seed=2).test.x)


@pytest.fixture
def tiny(home):
    root = home / "tiny-imagenet-200"
    for wnid in ("n02", "n01"):
        save_image(root / "train" / wnid / "images" / f"{wnid}_0.JPEG", size=(64, 64), mode="L")
        (root / "train" / wnid / f"{wnid}_boxes.txt").touch()
    for k, level in enumerate((0, 255)):
        save_image(root / "val" / "images" / f"val_{k}.JPEG", (level,) * 3, (64, 64))
    save_image(root / "test" / "images" / "test_0.JPEG")
    (root / "wnids.txt").write_text("n02\nn01\n")
    lines = "val_1.JPEG\tn01\t0\t0\t9\t9\r\nval_0.JPEG\tn02\t0\t0\t9\t9\r\n"
    (root / "val" / "val_annotations.txt").write_text(lines, "utf-8-sig")
    return root


@pytest.mark.filterwarnings("error")
def test_tiny_imagenets_flat_val_is_labelled_in_trainings_class_order(tiny):
    data = load_dataset("tiny-imagenet")
    assert (data.classes, data.train.x.shape) == (("n01", "n02"), (2, 32, 32, 3))
    assert dict(zip(data.test.x[:, 0, 0, 0], data.test.y, strict=True)) == {0: 1, 255: 0}
    assert load_dataset(tiny, size=64).test.x.shape == (2, 64, 64, 3)


def test_tiny_imagenets_val_may_be_sorted_into_class_folders(tiny):
    shutil.move(tiny / "val" / "images", tiny / "val" / "n02")
    assert load_dataset(tiny).test.y.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("lines", "message"), [("val_0.JPEG\tn09", "line 1.*n09"), ("val_0.JPEG\tn01", "leaves 1 im")]
)
def test_annotations_that_do_not_match_the_images_are_refused(tiny, lines, message):
    (tiny / "val" / "val_annotations.txt").write_text(lines)
    with pytest.raises(ValueError, match=message):
        load_dataset(tiny)


def save_pacs(root):
    for level, domain in enumerate(DOMAINS):
        for name in ("dog/a.jpg", "person/b.png"):
            save_image(root / domain / name, (level,) * 3, (40, 40))


@pytest.mark.parametrize("folder", ["PACS", "kfold", "pacs/images"])
def test_a_pacs_domain_trains_on_itself_and_tests_on_the_other_three(home, folder):
    save_pacs(home / folder)
    data = load_dataset("pacs/photo")
    assert data.train.x.shape == (2, 32, 32, 3)
    assert data.train.x[:, 0, 0, 0].tolist() == [2, 2]
    assert data.test.x[:, 0, 0, 0].tolist() == [0, 0, 1, 1, 3, 3]
    whole = load_dataset("pacs")
    assert (len(whole.train), whole.test, whole.classes) == (8, None, ("dog", "person"))


def test_pacs_split_files_count_from_one(home):
    save_pacs(home / "pacs" / "images")
    (splits := home / "pacs" / "splits").mkdir()
    for domain in DOMAINS:
        (splits / f"{domain}_train_kfold.txt").write_text(f"{domain}/dog/a.jpg 1\n")
        (splits / f"{domain}_crossval_kfold.txt").write_text(f"{domain}/person/b.png 7\n")
    with pytest.warns(UserWarning, match="'person' have no training sample"):
        data = load_dataset("pacs/photo")
    assert (data.train.y.tolist(), data.validation.y.tolist(), len(data.test)) == ([0], [1], 6)


def test_the_faulty_pacs_sketch_is_skipped_by_name(home):
    save_pacs(home / "PACS")
    (home / "PACS" / "sketch" / "dog" / "n02103406_4068-1.png").write_bytes(b"\x89PNG")
    with pytest.warns(UserWarning, match="n02103406_4068-1.png"):
        assert len(load_dataset("pacs/sketch").train) == 2


def test_missing_pacs_says_where_to_put_it(home):
    with pytest.raises(FileNotFoundError) as error:
        load_dataset("pacs")
    assert str(home / "PACS") in str(error.value)


def test_real_pacs_has_the_published_counts(real_data, monkeypatch):
    monkeypatch.setattr(images, "MEMORY_BYTES", 0)
    data = load_dataset("pacs/photo")
    assert (len(data.train), len(data.test), len(data.classes)) == (1670, 8321, 7)
    assert data.test.x[-1].shape == (32, 32, 3)
