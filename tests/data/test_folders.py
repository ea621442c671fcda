import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from pde_nn.data import Schema, hold_out, images, load_dataset
from tests.data.files import IMAGES, save_classes, save_image

pytestmark = pytest.mark.filterwarnings("error")


def test_dot_files_and_system_clutter_are_not_classes(tmp_path):
    save_classes(tmp_path, ("cat", "dog", ".ipynb_checkpoints", "__MACOSX"))
    for name in ("._0.png", "Thumbs.db"):
        (tmp_path / "cat" / name).write_text("clutter")
    data = load_dataset(tmp_path)
    assert (data.classes, data.test, data.train.y.tolist()) == (("cat", "dog"), None, [0, 0, 1, 1])
    assert data.train.x[:, 0, 0, 0].tolist() == [0, 1, 100, 101]


def test_classes_are_numbered_across_all_splits(tmp_path):
    save_classes(tmp_path / "Train", ("10", "2", "9"))
    save_classes(tmp_path / "valid", ("9",), 1)
    save_classes(tmp_path / "test", ("10",), 1)
    data = load_dataset(str(tmp_path))
    assert data.classes == ("2", "9", "10")
    assert (data.validation.y.tolist(), data.test.y.tolist()) == ([1], [2])


def test_a_class_may_be_called_train(tmp_path):
    assert load_dataset(save_classes(tmp_path, ("bus", "train"))).classes == ("bus", "train")


def test_splits_without_train_are_not_taken_for_classes(tmp_path):
    save_classes(tmp_path / "val")
    save_classes(tmp_path / "test")
    with pytest.raises(ValueError, match="no class folders under train"):
        load_dataset(tmp_path)


def test_grey_rgba_palette_upper_case_and_mixed_sizes_all_load(tmp_path):
    kinds = {"a.png": "L", "b.png": "RGBA", "c.gif": "P", "d.JPG": "RGB", "e.jpeg": "CMYK"}
    for k, (name, mode) in enumerate(kinds.items()):
        save_image(tmp_path / "cat" / name, (102, 102, 102), (90 + k, 120), mode)
    data = load_dataset(tmp_path)
    assert data.train.x.shape == (5, 120, 92, 3)
    assert_allclose(data.train.x, 102, atol=2)
    assert load_dataset(tmp_path, size=(6, 4)).train.x.shape == (5, 6, 4, 3)


def test_sixteen_bit_grey_is_scaled_and_stays_one_channel(tmp_path):
    (tmp_path / "scan").mkdir()
    levels = np.array([[0, 257 * 100, 65535]], np.uint16)
    Image.fromarray(levels).save(tmp_path / "scan" / "a.png")
    assert load_dataset(tmp_path).train.x.tolist() == [[[[0], [100], [255]]]]


@pytest.mark.parametrize("bits", [10, 12])
def test_few_bits_in_a_sixteen_bit_image_are_not_black_in_silence(tmp_path, bits):
    (tmp_path / "scan").mkdir()
    Image.fromarray(np.array([[0, 2**bits - 1]], np.uint16)).save(tmp_path / "scan" / "a.tif")
    with pytest.warns(UserWarning, match="nearly black. Multiply"):
        load_dataset(tmp_path)


def test_a_drawing_on_transparent_black_shows_on_white(tmp_path):
    (tmp_path / "ink").mkdir()
    pixels = np.array([[[0, 0, 0, 0], [0, 0, 0, 255]]], np.uint8)
    Image.fromarray(pixels).save(tmp_path / "ink" / "a.png")
    assert load_dataset(tmp_path).train.x[0, 0, :, 0].tolist() == [255, 0]


def test_a_photograph_taken_sideways_is_turned_upright(tmp_path):
    (tmp_path / "cat").mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(IMAGES[0, :4]).save(tmp_path / "cat" / "a.png", exif=exif)
    assert_array_equal(load_dataset(tmp_path).train.x[0], np.rot90(IMAGES[0, :4], -1))


@pytest.mark.parametrize("keep", [0, 200])
def test_every_unreadable_image_is_named(tmp_path, keep):
    save_classes(tmp_path)
    for path in (tmp_path / "cat" / "bad.png", tmp_path / "dog" / "worse.png"):
        Image.fromarray(IMAGES[0, :8, :8]).save(path)
        path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(ValueError, match=r"bad\.png.*\n.*worse\.png"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("stray", ["cat/phone.heic", "loose.png", "empty/.keep"])
def test_a_skip_is_never_silent(tmp_path, stray):
    path = save_classes(tmp_path) / stray
    path.parent.mkdir(exist_ok=True)
    path.touch()
    with pytest.warns(UserWarning, match=f"Skipped.*{stray.removesuffix('/.keep')}"):
        assert len(load_dataset(tmp_path).train) == 4


def test_an_unlabelled_test_folder_is_skipped_with_a_warning(tmp_path):
    save_classes(tmp_path / "train")
    save_image(tmp_path / "test" / "0.png")
    with pytest.warns(UserWarning, match="test, which has no class folders"):
        assert load_dataset(tmp_path).test is None


def test_images_without_class_folders_get_the_layout_explained(tmp_path):
    save_image(tmp_path / "a.png")
    with pytest.raises(ValueError, match="a folder of its own"):
        load_dataset(tmp_path)


def test_a_link_back_to_a_parent_is_not_followed_for_ever(tmp_path):
    (save_classes(tmp_path) / "cat" / "again").symlink_to(tmp_path / "cat")
    assert len(load_dataset(tmp_path).train) == 4


def test_a_folder_too_large_for_memory_is_read_on_demand(tmp_path, monkeypatch):
    whole = load_dataset(save_classes(tmp_path, count=5))
    monkeypatch.setattr(images, "MEMORY_BYTES", 1000)
    lazy = load_dataset(tmp_path)
    assert not isinstance(lazy.train.x, np.ndarray)
    assert_array_equal(lazy.train.x[[7, 0]], whole.train.x[[7, 0]])
    assert_array_equal(*(hold_out(data, 0.4, 0).validation.x[:] for data in (lazy, whole)))


def test_like_gives_a_folder_the_models_shape_and_class_numbers(tmp_path):
    model = Schema((4, 4, 1), ("ant", "dog", "cat"))
    data = load_dataset(save_classes(tmp_path), like=model)
    assert (data.schema, data.train.y.tolist()) == (model, [2, 2, 1, 1])
    with pytest.raises(ValueError, match="does not know: 'dog'"):
        load_dataset(tmp_path, like=Schema((4, 4, 1), ("ant", "cat")))
