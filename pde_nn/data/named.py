"""The data sets that have names: where each is looked for, and where it is downloaded from."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pde_nn.data.archives import unpack
from pde_nn.data.cifar import CIFAR10, CIFAR100
from pde_nn.data.dataset import Data
from pde_nn.data.downloads import Remote, data_home, fetch
from pde_nn.data.mnist import FILES, idx_files, read_digits, read_mnist
from pde_nn.data.options import Options
from pde_nn.data.photographs import (
    PACS_DOMAINS,
    is_tiny_imagenet,
    pacs_domains,
    read_pacs,
    read_tiny_imagenet,
)
from pde_nn.data.toy import TOY_SETS, make_toy_set

NAMES = (
    *TOY_SETS,
    *("digits", "cifar10", "cifar100", "tiny-imagenet", "mnist", "fashion-mnist", "pacs"),
    *(f"pacs/{domain}" for domain in PACS_DOMAINS),
)

_TORONTO = "https://www.cs.toronto.edu/~kriz/"
_MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist/"
_FASHION = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"


def _idx_remotes(site: str, *md5: str) -> tuple[Remote, ...]:
    return tuple(Remote(f"{site}{f}.gz", f"md5:{m}") for f, m in zip(FILES, md5, strict=True))


# An archive that is at hand is used; failing that, the first is downloaded.
ARCHIVES = {
    "cifar10": (
        Remote(
            f"{_TORONTO}cifar-10-binary.tar.gz",
            "sha256:c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
        ),
        Remote(f"{_TORONTO}cifar-10-python.tar.gz", "md5:c58f30108f718f92721af3b95e74349a"),
    ),
    "cifar100": (
        Remote(
            f"{_TORONTO}cifar-100-binary.tar.gz",
            "sha256:58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
        ),
        Remote(f"{_TORONTO}cifar-100-python.tar.gz", "md5:eb9058c3a382ffc7106e4002c42a8d85"),
    ),
    "tiny-imagenet": (
        Remote(
            "http://cs231n.stanford.edu/tiny-imagenet-200.zip",
            "md5:90528d7ca1a48142e341f4ef8d21d0de",
        ),
    ),
}
IDX_FILES = {
    "mnist": _idx_remotes(
        _MNIST,
        "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "d53e105ee54ea40749a09fcbcd1e9432",
        "9fb629c4189551a2d022fa330f9573f3",
        "ec29112dd5afa0611ce80d1b7f02629c",
    ),
    "fashion-mnist": _idx_remotes(
        _FASHION,
        "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "25c81989df183df01b3e8a0aad5dffbe",
        "bef4ecab320f06d8554ea6380940ec79",
        "bb300cfdad3c16e7a12a480ee83cd310",
    ),
}
_FOLDERS = {
    "cifar10": ("cifar-10-batches-bin", "cifar-10-batches-py"),
    "cifar100": ("cifar-100-binary", "cifar-100-python"),
    "tiny-imagenet": ("tiny-imagenet-200",),
    "mnist": ("mnist", "MNIST/raw"),
    "fashion-mnist": ("fashion-mnist", "FashionMNIST/raw"),
    "pacs": ("PACS", "pacs", "kfold"),
}


def read_named(name: str, seed: int | None, options: Options) -> Data:
    if name in TOY_SETS:
        return make_toy_set(name, seed)
    if name == "digits":
        return read_digits()
    home = data_home()
    if name in IDX_FILES:
        folder = _find(name, home, idx_files) or home / name
        if not idx_files(folder):
            for remote in IDX_FILES[name]:
                fetch(remote, folder)
        return read_mnist(folder, fashion=name == "fashion-mnist")
    if name == "tiny-imagenet":
        return read_tiny_imagenet(_obtain(name, home, is_tiny_imagenet), options)
    if name in ARCHIVES:
        cifar = CIFAR10 if name == "cifar10" else CIFAR100
        return cifar.read(_obtain(name, home, cifar.is_in))
    if found := _find("pacs", home, pacs_domains):
        return read_pacs(found, options, name.partition("/")[2] or None)
    raise FileNotFoundError(
        "PACS has no published checksum, so it is not downloaded. Get it from "
        "https://drive.google.com/uc?id=1JFr8f805nMUelQWWmfnJR3y4_SYoN5Pd and unpack it to give "
        f"{home / 'PACS' / 'photo' / 'dog'} and so on, or set PDE_NN_DATA to where PACS is."
    )


def read_published(folder: Path, options: Options) -> Data | None:
    """The data set in a folder that has a publisher's layout."""
    for cifar in (CIFAR10, CIFAR100):
        if cifar.is_in(folder):
            return cifar.read(folder)
    if idx_files(folder):
        # These sets share their file names, so only the folder's name tells them apart.
        fashion = any("fashion" in part.lower() for part in folder.resolve().parts[-2:])
        data = read_mnist(folder, fashion)
        return data if fashion else replace(data, name=folder.resolve().name)
    if is_tiny_imagenet(folder):
        return read_tiny_imagenet(folder, options)
    return read_pacs(folder, options) if pacs_domains(folder) else None


def _find(name: str, home: Path, holds: Callable[[Path], object]) -> Path | None:
    folders = (root / folder for root in (home, home / name) for folder in _FOLDERS[name])
    return next(filter(holds, folders), None)


def _obtain(name: str, home: Path, holds: Callable[[Path], object]) -> Path:
    if found := _find(name, home, holds):
        return found
    remotes = ARCHIVES[name]
    remote = next((remote for remote in remotes if (home / remote.name).is_file()), remotes[0])
    if not (home / name).exists():
        unpack(fetch(remote, home), home / name)
    if found := _find(name, home, holds):
        return found
    raise FileNotFoundError(
        f"{home / name} does not hold {_FOLDERS[name][0]}. Move it away to download {name} "
        "afresh, or give its path to read it as it is."
    )
