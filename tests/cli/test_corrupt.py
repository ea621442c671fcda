import json
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from pde_nn import corrupt
from pde_nn.data import Schema
from pde_nn.vision.corruptions import BENCHMARK, writing
from pde_nn.vision.corruptions.stored import open_corrupted
from tests.data.files import IMAGES, LABELS, NAMES, save_cifar, save_classes, save_image

FOG = ("--corruption", "fog", "--severity", "3")


@pytest.fixture(autouse=True)
def _work_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PDE_NN_DATA", str(tmp_path / "home"))
    save_cifar(tmp_path / "home", "cifar10", binary=True)
    Image.fromarray(IMAGES[0]).save("a.png")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_an_image_gets_the_whole_benchmark_and_a_recorded_seed(cli, tmp_path):
    status, printed, _ = cli("corrupt", "a.png", "--out", "out")
    record = json.loads((tmp_path / "out" / "generated.json").read_text())
    assert (status, record["format_version"], record["corruptions"]) == (0, 1, list(BENCHMARK))
    assert "75 generated images" in printed
    assert len(contents(tmp_path / "out")) == 76
    expected = corrupt(IMAGES[0], "snow", 4, seed=record["seed"])
    assert_array_equal(Image.open("out/snow/4/a.png"), expected)


def test_a_folder_keeps_its_paths_sizes_and_modes(cli, tmp_path):
    save_image(tmp_path / "in" / "b.JPG", size=(70, 50))
    save_image(tmp_path / "in" / "b.png", size=(9, 12), mode="L")
    save_image(tmp_path / "in" / "deep" / "c.png", mode="RGBA")
    assert cli("corrupt", "in", "--out", "out", *FOG)[0] == 0
    home = tmp_path / "out" / "fog" / "3"
    assert {name: np.asarray(Image.open(home / name)).shape for name in contents(home)} == {
        "b.JPG.png": (50, 70, 3),
        "b.png.png": (12, 9),
        "deep/c.png.png": (8, 8, 3),
    }


def test_class_folders_can_be_read_back(cli, tmp_path):
    save_classes(tmp_path / "pets")
    assert cli("corrupt", "pets", "--out", "Tiny-ImageNet-C", "--seed", 1, *FOG)[0] == 0
    opened = open_corrupted("Tiny-ImageNet-C", Schema((8, 8, 3), ("cat", "dog")))
    clean = np.array([np.full((8, 8, 3), level, np.uint8) for level in (0, 1, 100, 101)])
    assert opened.name == "generated from pets"
    assert_array_equal(opened.split("fog", 3).x[:], corrupt(clean, "fog", 3, seed=1))
    assert opened.split("fog", 3).y.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("limit", [1, 5])
def test_a_test_split_can_be_read_back(cli, limit):
    chosen = ("--corruption", "spatter, fog", "--corruption", "fog", "--severity", "5,2")
    options = ("--out", "CIFAR-10-C", "--seed", 7, "--limit", limit)
    assert cli("corrupt", "--data", "cifar10", *chosen, *options)[0] == 0
    opened = open_corrupted("CIFAR-10-C", Schema((32, 32, 3), NAMES))
    assert (opened.name, opened.corruptions) == ("generated from cifar10", ("fog", "spatter"))
    for severity in (2, 5):
        split = opened.split("spatter", severity)
        assert_array_equal(split.x, corrupt(IMAGES[10:][:limit], "spatter", severity, seed=7))
        assert_array_equal(split.y, LABELS[10:][:limit])


def test_output_is_replaced_only_when_asked_and_only_if_it_is_ours(cli, tmp_path):
    out = tmp_path / "out"
    cli("corrupt", "--data", "cifar10", "--out", out, *FOG)
    before = contents(out)
    assert "--overwrite" in cli("corrupt", "a.png", "--out", out, *FOG)[2]
    assert contents(out) == before
    assert cli("corrupt", "a.png", "--out", out, "--overwrite", *FOG)[0] == 0
    assert set(contents(out)) == {"generated.json", "fog/3/a.png"}
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    assert "'notes.txt'" in cli("corrupt", "a.png", "--out", out, "--overwrite", *FOG)[2]
    assert contents(out) == before


def test_a_published_set_is_never_replaced(cli, tmp_path):
    (tmp_path / "out").mkdir()
    np.save("out/labels.npy", LABELS)
    assert "did not write" in cli("corrupt", "a.png", "--out", "out", "--overwrite")[2]
    assert set(contents(tmp_path / "out")) == {"labels.npy"}


def test_a_failure_part_way_keeps_the_old_output(cli, tmp_path):
    cli("corrupt", "a.png", "--out", "out", *FOG)
    before = contents(tmp_path / "out")
    save_image(tmp_path / "in" / "a.png")
    (tmp_path / "in" / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:500])
    status, _, error = cli("corrupt", "in", "--out", "out", "--overwrite", *FOG)
    assert (status, "cut.png" in error) == (1, True)
    assert contents(tmp_path / "out") == before


def test_sets_too_large_for_the_disk_are_refused(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(writing.shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert "--limit" in cli("corrupt", "--data", "cifar10", "--out", "out")[2]
    assert not contents(tmp_path / "out")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "--data"),
        (("a.png", "--data", "cifar10"), "either"),
        (("cifar10",), "Did you mean --data cifar10?"),
        (("b.png",), "Did you mean a.png?"),
        ((".",), "overlap"),
        (("empty",), "holds no images"),
        (("wide.png",), "wide.png: 2×5000"),
        (("a.png", "--corruption", "fogg"), "Did you mean 'fog'?"),
        (("a.png", "--severity", "6"), "'6'"),
        (("a.png", "--limit", "0"), "limit=0"),
        (("a.png", "--size", "16"), "--size 16"),
        (("--data", "moons"), "vectors"),
        (("--data", "pets"), "no test split"),
    ],
)
def test_bad_input_writes_nothing(cli, tmp_path, arguments, message):
    save_classes(tmp_path / "pets")
    save_image(tmp_path / "wide.png", size=(5000, 2))
    (tmp_path / "empty").mkdir()
    status, _, error = cli("corrupt", *arguments, "--out", "out")
    assert status == 1
    assert message in error
    assert not (tmp_path / "out").exists()
