import socket

import pytest


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty PDE_NN_DATA."""
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("PDE_NN_DATA", str(folder))
    return folder


@pytest.fixture(autouse=True)
def _stay_on_this_machine(monkeypatch):
    resolve = socket.getaddrinfo

    def local_only(host, *arguments, **keywords):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return resolve(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", local_only)
    monkeypatch.setenv("no_proxy", "*")
