"""The data sets that have names: where each is looked for, and where it is downloaded from."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pde_nn.data.dataset import Data
from pde_nn.data.options import Options
from pde_nn.data.published import mnist, photographs
from pde_nn.data.published.cifar import CIFAR10, CIFAR100
from pde_nn.data.published.downloads import Remote, data_home, obtain
from pde_nn.data.published.toy import TOY_SETS, make_toy_set


class Layout(NamedTuple):
    """A publisher's folder: its usual names, how to know it, and how to read it."""

    folders: tuple[str, ...]
    holds: Callable[[Path], object]
    read: Callable[[Path, Options], Data]


LAYOUTS = {
    "cifar10": Layout(("cifar-10-batches-bin", "cifar-10-batches-py"), CIFAR10.is_in, CIFAR10.read),
    "cifar100": Layout(("cifar-100-binary", "cifar-100-python"), CIFAR100.is_in, CIFAR100.read),
    "tiny-imagenet": Layout(("tiny-imagenet-200",), photographs.is_tiny, photographs.read_tiny),
    "mnist": Layout(("mnist", "MNIST/raw"), mnist.idx_files, mnist.read_mnist),
    "fashion-mnist": Layout(
        ("fashion-mnist", "FashionMNIST/raw"), mnist.idx_files, mnist.read_mnist
    ),
    "pacs": Layout(("PACS", "pacs", "kfold"), photographs.pacs_domains, photographs.read_pacs),
}
NAMES = (*TOY_SETS, "digits", *LAYOUTS, *(f"pacs/{domain}" for domain in photographs.PACS_DOMAINS))


def _idx_remotes(site: str, *md5: str) -> list[Remote]:
    return [Remote(f"{site}{f}.gz", f"md5:{m}") for f, m in zip(mnist.FILES, md5, strict=True)]


_TORONTO = "https://www.cs.toronto.edu/~kriz/"
REMOTES = {
    "cifar10": [
        Remote(
            f"{_TORONTO}cifar-10-binary.tar.gz",
            "sha256:c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
        ),
        Remote(f"{_TORONTO}cifar-10-python.tar.gz", "md5:c58f30108f718f92721af3b95e74349a"),
    ],
    "cifar100": [
        Remote(
            f"{_TORONTO}cifar-100-binary.tar.gz",
            "sha256:58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
        ),
        Remote(f"{_TORONTO}cifar-100-python.tar.gz", "md5:eb9058c3a382ffc7106e4002c42a8d85"),
    ],
    "tiny-imagenet": [
        Remote(
            "http://cs231n.stanford.edu/tiny-imagenet-200.zip",
            "md5:90528d7ca1a48142e341f4ef8d21d0de",
        )
    ],
    "mnist": _idx_remotes(
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        *("f68b3c2dcbeaaa9fbdd348bbdeb94873", "d53e105ee54ea40749a09fcbcd1e9432"),
        *("9fb629c4189551a2d022fa330f9573f3", "ec29112dd5afa0611ce80d1b7f02629c"),
    ),
    "fashion-mnist": _idx_remotes(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        *("8d4fb7e6c68d591d4c3dfef9ec88bf0d", "25c81989df183df01b3e8a0aad5dffbe"),
        *("bef4ecab320f06d8554ea6380940ec79", "bb300cfdad3c16e7a12a480ee83cd310"),
    ),
}


def read_named(name: str, seed: int | None, options: Options) -> Data:
    if name in TOY_SETS:
        return make_toy_set(name, seed)
    if name == "digits":
        return mnist.read_digits()
    name, _, domain = name.partition("/")
    folders, holds, read = LAYOUTS[name]
    if (folder := obtain(name, folders, holds, REMOTES.get(name, ()))) is None:
        raise FileNotFoundError(
            "PACS has no published checksum, so it is not downloaded. Get it from "
            "https://drive.google.com/uc?id=1JFr8f805nMUelQWWmfnJR3y4_SYoN5Pd and unpack it to "
            f"give {data_home() / 'PACS' / 'photo' / 'dog'} and so on, or set PDE_NN_DATA."
        )
    return photographs.read_pacs(folder, options, domain) if domain else read(folder, options)
