"""Consoles without Unicode, Windows' rule for open files, and the permissions of new ones."""

import errno
import io
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

import pde_nn
from pde_nn.cli import main
from pde_nn.solvers import files, new_file
from tests.data.files import save_cifar
from tests.samples import bars, stopped_after_one_epoch


@pytest.fixture(autouse=True)
def _a_small_cifar(tmp_path_factory, monkeypatch):
    save_cifar(home := tmp_path_factory.mktemp("home"), "cifar10", binary=True)
    monkeypatch.setenv("PDE_NN_DATA", str(home))


def printed(monkeypatch, encoding, *arguments):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    assert stop.value.code == 0
    return stream.buffer.getvalue().decode(encoding)


@pytest.mark.parametrize(
    ("encoding", "shown"),
    [("utf-8", "σ é 猫"), ("cp1252", r"sigma é \u732b"), ("ascii", r"sigma \xe9 \u732b")],
)
def test_a_console_gets_what_it_lacks_spelt_out(encoding, shown, monkeypatch, tmp_path):
    options = ["--corruption", "contrast", "--severity", "1", "--out", tmp_path / "σ é 猫"]
    assert shown in printed(monkeypatch, encoding, "corrupt", "--data=cifar10", *options)


@pytest.fixture
def windows(monkeypatch):
    """No file that this process has open, or mapped, can be moved, replaced or removed."""
    if not Path("/proc/self/maps").exists():
        pytest.skip("needs Linux's list of open files")

    def held():
        paths = {
            line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()
        }
        for descriptor in Path("/proc/self/fd").iterdir():
            with suppress(OSError):
                paths.add(str(descriptor.readlink()))
        return paths

    def strict(action):
        def act(*paths, **options):
            if held() & {str(Path(path).resolve()) for path in paths}:
                raise PermissionError(errno.EACCES, "Access is denied")
            return action(*paths, **options)

        return act

    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(os, name, strict(getattr(os, name)))
    monkeypatch.setattr(files, "PAUSES", (0.0,))


@pytest.mark.filterwarnings("ignore:.*stopped before the end")
@pytest.mark.usefixtures("windows")
def test_a_run_that_was_loaded_can_be_resumed_and_replaced(tmp_path):
    def train(**options):
        return pde_nn.train(bars(4), "resnet-small", "erm", epochs=2, out=tmp_path, **options)

    with stopped_after_one_epoch():
        train(snapshots=1, tensorboard=True)
    halfway = pde_nn.load(tmp_path / "snapshots" / "epoch-1.safetensors"), pde_nn.load(tmp_path)
    refused = pytest.raises(OSError, match=r"Close any program.*Then resume the run. The check")
    with (tmp_path / "checkpoint.safetensors").open("rb"), refused:
        train(resume=True)
    assert train(resume=True).epoch == train(overwrite=True).epoch == 2
    assert pde_nn.predict(halfway[1], bars(2)[0]).shape == (2, 2)


@pytest.mark.usefixtures("windows")
def test_a_file_is_replaced_once_its_reader_is_done(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PAUSES", (0.01,) * 500)
    (path := tmp_path / "a").write_bytes(b"old")
    threading.Timer(0.05, path.open("rb").close).start()
    with new_file(path, overwrite=True) as file:
        file.write(b"new")
    assert path.read_bytes() == b"new"


@pytest.mark.usefixtures("windows")
def test_a_corrupted_set_in_use_is_left_whole(cli, tmp_path):
    command = ["corrupt", "--data=cifar10", "--out", tmp_path / "out", "--overwrite"]
    command += ["--severity", "1", "--corruption", "contrast", "--corruption", "brightness"]
    assert cli(*command)[0] == 0
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    for path in (tmp_path / "out").glob("*.npy"):
        with path.open("rb"):
            status, _, error = cli(*command)
        assert (status, f"{path} cannot be replaced. Close" in error) == (1, True)
        assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


@pytest.mark.usefixtures("group_umask")
def test_what_is_written_follows_the_umask(cli, tmp_path):
    pde_nn.train(bars(4), "resnet-small", "erm", epochs=1, out=tmp_path / "run", snapshots=1)
    assert cli("corrupt", "--data=cifar10", "--out", tmp_path / "c", "--corruption", "fog")[0] == 0
    modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in tmp_path.rglob("*")}
    assert modes == {(False, 0o664), (True, 0o775)}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_solve_takes_a_dtype(dtype, cli, tmp_path):
    command = [
        "solve",
        "--terminal",
        "sin(x)",
        "--velocity",
        "1,0",
        "--size",
        "8",
        "--out",
        tmp_path,
    ]
    assert cli(*command, "--scheme", "weno5", "--device", "cpu", "--dtype", dtype)[0] == 0
    u = pde_nn.Solution.load(tmp_path / "solution-1.npz").u
    assert (u == u.astype("float32")).all() == (dtype == "float32")
