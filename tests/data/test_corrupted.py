import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pde_nn.data import Schema
from pde_nn.data.images import fit_images, read_image
from pde_nn.data.lazy import LazySamples
from pde_nn.data.published.downloads import Remote
from pde_nn.vision.corruptions import stored
from pde_nn.vision.corruptions.stored import open_corrupted
from tests.data.files import IMAGES, LABELS, NAMES, save_image

SCHEMA = Schema((32, 32, 3), NAMES)
CIFAR10 = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
MARK = {
    "format_version": 1,
    "source": "cifar10",
    "corruptions": ["fog"],
    "severities": [2, 5],
    "classes": ["moth", "ant", "zebra"],
}


def save_arrays(folder, labels=LABELS[:10], images=IMAGES[:10]):
    folder.mkdir(parents=True)
    np.save(folder / "fog.npy", images)
    np.save(folder / "labels.npy", np.asarray(labels, np.uint8))
    return folder


@pytest.mark.parametrize(
    ("source", "title"), [("cifar10-c", "CIFAR-10-C"), ("cifar100-c", "CIFAR-100-C")]
)
def test_severity_three_of_ten_rows_is_rows_four_and_five(home, source, title):
    folder = save_arrays(home / title)
    np.save(folder / "shot_noise.npy", IMAGES[:10])
    for place in (source, folder, str(folder), home):
        opened = open_corrupted(place, SCHEMA)
        assert (opened.name, opened.corruptions) == (title, ("shot_noise", "fog"))
        split = opened.split("fog", 3)
        assert isinstance(split.x, np.memmap)
        assert_array_equal(split.x, IMAGES[4:6])
        assert_array_equal(split.y, LABELS[4:6].astype(np.int64), strict=True)


def test_one_round_of_labels_serves_every_severity(tmp_path):
    opened = open_corrupted(save_arrays(tmp_path / "mine", [2, 1]), SCHEMA)
    assert opened.name == "mine"
    assert opened.split("fog", 5).y.tolist() == [2, 1]


def test_arrays_get_the_models_shape(tmp_path):
    split = open_corrupted(save_arrays(tmp_path / "c"), Schema((16, 16, 1), NAMES)).split("fog", 1)
    assert_array_equal(split.x[:], fit_images(IMAGES[:2], (16, 16, 1)))


def test_cifar10_labels_follow_the_models_order_of_names(home):
    save_arrays(home / "CIFAR-10-C")
    backwards = Schema((32, 32, 3), tuple(name.title() for name in CIFAR10[::-1]))
    assert_array_equal(open_corrupted("cifar10-c", backwards).split("fog", 1).y, 9 - LABELS[:2])
    with pytest.warns(UserWarning, match="not named as in CIFAR-10-C"):
        opened = open_corrupted("cifar10-c", Schema((32, 32, 3), tuple("0123456789")))
    assert_array_equal(opened.split("fog", 1).y, LABELS[:2])


@pytest.mark.parametrize("labels", [[0, 7] * 5, [0, 1] * 50])
def test_a_set_with_other_classes_than_the_models_is_refused(tmp_path, labels):
    with pytest.raises(ValueError, match=f"{max(labels) + 1} classes, but the model has 3"):
        open_corrupted(save_arrays(tmp_path / "c", labels), SCHEMA)


def test_tiny_imagenet_c_is_lazy_resized_and_numbered_as_the_model_is(home):
    root = home / "Tiny-ImageNet-C" / "snow"
    files = [
        save_image(root / "2" / wnid / "test_0.JPEG", (level,) * 3, (64, 64), mode)
        for wnid, level, mode in (("n02", 50, "RGB"), ("n03", 200, "L"))
    ]
    opened = open_corrupted("tiny-imagenet-c", Schema((32, 32, 3), ("n01", "n02", "n03")))
    assert (opened.name, opened.corruptions) == ("Tiny-ImageNet-C", ("snow",))
    split = opened.split("snow", 2)
    assert isinstance(split.x, LazySamples)
    assert_array_equal(split.x[:], [read_image(file, (32, 32, 3)) for file in files])
    assert split.y.tolist() == [1, 2]
    with pytest.raises(ValueError, match="3 has no class folders"):
        opened.split("snow", 3)
    with pytest.raises(ValueError, match="does not know: 'n02', 'n03'"):
        open_corrupted("tiny-imagenet-c", SCHEMA).split("snow", 2)


def test_a_generated_set_never_takes_a_published_name(home):
    (save_arrays(home / "CIFAR-10-C") / "generated.json").write_text(json.dumps(MARK))
    opened = open_corrupted("cifar10-c", SCHEMA)
    assert (opened.name, opened.severities) == ("generated from cifar10", (2, 5))
    assert_array_equal(opened.split("fog", 5).x, IMAGES[5:10])
    assert_array_equal(opened.split("fog", 5).y, 2 - LABELS[5:10])
    with pytest.raises(ValueError, match=r"without severity 3\. Choose from 2, 5"):
        opened.split("fog", 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format_version": 2}', "version 2.*Upgrade"),
        ("{", "damaged"),
        ("[]", "damaged"),
        (json.dumps(MARK | {"severities": [None, 5]}), "damaged"),
    ],
)
def test_a_mark_that_cannot_be_read_is_refused(tmp_path, text, message):
    (save_arrays(tmp_path / "c") / "generated.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        open_corrupted(tmp_path / "c", SCHEMA)


def test_an_archive_is_checked_and_unpacked_once(home, tmp_path, monkeypatch):
    save_arrays(tmp_path / "source" / "CIFAR-10-C")
    archive = Path(shutil.make_archive(home / "CIFAR-10-C", "tar", tmp_path / "source"))
    with pytest.raises(ValueError, match="published checksum"):
        open_corrupted("cifar10-c", SCHEMA)
    checksum = f"sha256:{hashlib.sha256(archive.read_bytes()).hexdigest()}"
    remote = Remote("http://127.0.0.1/CIFAR-10-C.tar", checksum)
    monkeypatch.setitem(stored.ARCHIVES, "cifar10-c", remote)
    assert open_corrupted("cifar10-c", SCHEMA).name == "CIFAR-10-C"
    archive.unlink()
    assert_array_equal(open_corrupted("cifar10-c", SCHEMA).split("fog", 1).x, IMAGES[:2])


@pytest.mark.parametrize("images", [IMAGES[:9], IMAGES[:5], IMAGES[:10] / 255, IMAGES[:10, 0]])
def test_arrays_of_the_wrong_form_are_named(tmp_path, images):
    with pytest.raises(ValueError, match=r"fog\.npy is not as published"):
        open_corrupted(save_arrays(tmp_path / "c", images=images), SCHEMA).split("fog", 1)


def test_cut_and_missing_files_are_named(tmp_path):
    path = save_arrays(tmp_path / "c") / "fog.npy"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match=r"fog\.npy is not as published"):
        open_corrupted(path.parent, SCHEMA).split("fog", 1)
    path.with_name("labels.npy").unlink()
    with pytest.raises(FileNotFoundError, match=r"labels\.npy is missing"):
        open_corrupted(path.parent, SCHEMA)


def test_bad_requests_give_the_way_out(home):
    with pytest.raises(FileNotFoundError, match=r"not downloaded.*zenodo"):
        open_corrupted("tiny-imagenet-c", SCHEMA)
    with pytest.raises(ValueError, match="Did you mean 'cifar10-c'"):
        open_corrupted("cifar10c", SCHEMA)
    with pytest.raises(ValueError, match="holds no corrupted set"):
        open_corrupted(home, SCHEMA)
    with pytest.raises(ValueError, match="trained on images"):
        open_corrupted("cifar10-c", Schema((2,), NAMES))
    opened = open_corrupted(save_arrays(home / "c"), SCHEMA)
    with pytest.raises(ValueError, match=r"'snow'.*Choose from: fog"):
        opened.split("snow", 1)
    with pytest.raises(ValueError, match="severity=0"):
        opened.split("fog", 0)
