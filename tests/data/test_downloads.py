import hashlib
import shutil
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal

from pde_nn import __version__
from pde_nn.data import load_dataset
from pde_nn.data.published import named
from pde_nn.data.published.downloads import Remote, data_home, unpack
from tests.data.files import IMAGES, save_cifar, save_classes, save_idx, save_tar


@pytest.fixture
def site(tmp_path):
    """A local server: its folder, the requests it got, and a Remote for one of its files."""
    (folder := tmp_path / "site").mkdir()
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            # Zenodo does so to the agents of libraries.
            if not self.headers["User-Agent"].startswith(f"pde-nn/{__version__}"):
                return self.send_error(403)
            return super().do_GET()

        def log_message(self, *_):
            requests.append(self.path)

    def remote(path):
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        return Remote(f"http://127.0.0.1:{server.server_port}/{path.name}", f"sha256:{digest}")

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(folder=folder, requests=requests, remote=remote)
        server.shutdown()


@pytest.fixture
def served(site, tmp_path, monkeypatch):
    """The archive that the name cifar10 now downloads."""
    save_cifar(tmp_path / "source", "cifar10", binary=True)
    path = Path(shutil.make_archive(site.folder / "cifar-10-binary", "gztar", tmp_path / "source"))
    monkeypatch.setitem(named.REMOTES, "cifar10", (site.remote(path),))
    return path


def test_an_archive_is_downloaded_once(home, site, served):
    for _ in range(2):
        assert_array_equal(load_dataset("cifar10").train.x, IMAGES[:10])
    assert site.requests == ["/cifar-10-binary.tar.gz"]


@pytest.mark.usefixtures("group_umask")
def test_a_download_follows_the_umask(home, served):
    load_dataset("cifar10")
    assert {path.name: path.stat().st_mode & 0o777 for path in home.iterdir()} == {
        served.name: 0o664,
        "cifar10": 0o775,
    }


def test_mnist_downloads_its_four_files(home, site, monkeypatch):
    files = sorted(save_idx(site.folder).iterdir())
    monkeypatch.setitem(named.REMOTES, "mnist", tuple(map(site.remote, files)))
    assert load_dataset("mnist").train.x.shape == (10, 28, 28, 1)
    assert len(list((home / "mnist").iterdir())) == 4


@pytest.mark.parametrize("fault", ["404", "checksum"])
def test_a_failed_download_says_which_file_to_put_where_and_that_works(home, served, fault):
    content = served.read_bytes()
    served.unlink()
    if fault == "checksum":
        served.write_bytes(content[:-1])
    with pytest.raises(OSError, match=fault) as error:
        load_dataset("cifar10")
    assert f"put it at {home / served.name}" in str(error.value)
    assert not list(home.iterdir())
    (home / served.name).write_bytes(content)
    assert len(load_dataset("cifar10").train) == 10


def test_a_users_file_with_another_checksum_is_not_overwritten(home, served):
    (home / served.name).write_text("mine")
    with pytest.raises(ValueError, match="published checksum"):
        load_dataset("cifar10")
    assert (home / served.name).read_text() == "mine"


def test_an_interrupted_unpacking_leaves_no_half_folder(home, served, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        shutil.copy(served, home)
        patch.setattr(tarfile, "copyfileobj", interrupt)
        with pytest.raises(KeyboardInterrupt):
            load_dataset("cifar10")
    assert [path.name for path in home.iterdir()] == [served.name]
    assert len(load_dataset("cifar10").train) == 10


def test_without_the_variable_data_goes_to_the_users_cache(monkeypatch):
    monkeypatch.delenv("PDE_NN_DATA", raising=False)
    assert data_home().is_absolute()
    assert "pde-nn" in data_home().parts


@pytest.mark.parametrize("form", ["zip", "gztar"])
@pytest.mark.parametrize("wrapper", ["", "pets"])
def test_an_archive_of_class_folders_loads_by_path(home, tmp_path, form, wrapper):
    save_classes(tmp_path / "source" / wrapper)
    data = load_dataset(shutil.make_archive(tmp_path / "pets", form, tmp_path / "source"))
    assert (data.name, data.classes, len(data.train)) == ("pets", ("cat", "dog"), 4)


def test_a_publishers_archive_loads_by_path(home, served):
    assert_array_equal(load_dataset(served).test.x, IMAGES[10:])


@pytest.mark.parametrize("name", ["../../out", "a/../../../out", "..\\..\\out", "{}/out"])
def test_an_archive_cannot_write_outside_its_folder(tmp_path, name):
    name = name.format(tmp_path)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
        zipped.writestr(zipfile.ZipInfo(name), "x")
    for archive in (tmp_path / "a.zip", save_tar(tmp_path / "a.tar", {name: b"x"})):
        with pytest.raises(ValueError, match="leads out of its folder"):
            unpack(archive, tmp_path / "folder")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tar", "a.zip"]


def test_a_link_out_of_an_archive_is_refused(tmp_path):
    archive = save_tar(tmp_path / "a.tar", {"door": str(tmp_path), "door/out": b"x"})
    with pytest.raises(ValueError, match="'door' is a link"):
        unpack(archive, tmp_path / "folder")
    assert list(tmp_path.iterdir()) == [archive]


def test_a_zip_with_backslashes_in_its_paths_gives_folders(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
        zipped.writestr("cat\\", "")
        zipped.writestr("cat\\1.png", "x")
    assert (unpack(tmp_path / "a.zip", tmp_path / "folder") / "cat" / "1.png").read_text() == "x"


@pytest.mark.parametrize("keep", [0, 700, 1024])
def test_an_archive_cut_short_is_refused_even_between_two_files(tmp_path, keep):
    archive = save_tar(tmp_path / "a.tar", {"a": bytes(512), "b": bytes(512)})
    archive.write_bytes(archive.read_bytes()[:keep])
    with pytest.raises(ValueError, match="Cannot unpack"):
        unpack(archive, tmp_path / "folder")
    assert not (tmp_path / "folder").exists()


def test_an_archive_that_would_fill_the_disk_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.raises(ValueError, match="does not fit"):
        unpack(save_tar(tmp_path / "a.tar", {"a": bytes(101)}), tmp_path / "folder")
