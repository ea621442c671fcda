"""Tiny-ImageNet and PACS, which are published as image files."""

from dataclasses import replace
from pathlib import Path

from pde_nn.data.dataset import Data, Shape
from pde_nn.data.folders import Labelled, entries, from_files, labelled_images, subfolders
from pde_nn.data.images import DEFAULT_SIDE, SUFFIXES, common_shape, read_image
from pde_nn.data.options import Options, damaged, warn

PACS_DOMAINS = ("art_painting", "cartoon", "photo", "sketch")
_PACS_FAULTY = ("sketch", "dog", "n02103406_4068-1.png")


def _shape(options: Options) -> Shape:
    return common_shape([(DEFAULT_SIDE, DEFAULT_SIDE, 3)], options)


def _lines(path: Path) -> list[tuple[int, str]]:
    lines = enumerate(map(str.strip, path.read_text("utf-8-sig", "replace").splitlines()), start=1)
    return [(number, line) for number, line in lines if line]


def is_tiny(folder: Path) -> bool:
    marks = (folder / "wnids.txt", folder / "val" / "val_annotations.txt")
    return (folder / "train").is_dir() and any(mark.is_file() for mark in marks)


def _tiny_classes(folder: Path) -> Labelled:
    """The images in class folders, with or without the published `images` level."""
    return [
        (path, home.name)
        for home in subfolders(folder)
        for path in entries(home / "images" if (home / "images").is_dir() else home)
        if path.suffix.lower() in SUFFIXES and home.name != "images"
    ]


def read_tiny(folder: Path, options: Options) -> Data:
    """The published `test` images have no labels, so `val` is the test split."""
    train, test = _tiny_classes(folder / "train"), _tiny_classes(folder / "val")
    if not train:
        raise damaged(folder, "train has no class folders with images")
    if not test:
        classes = {name for _, name in train}
        annotations = folder / "val" / "val_annotations.txt"
        images = {path.name: path for path in entries(folder / "val" / "images")}
        for number, line in _lines(annotations):
            file, name, *_ = *line.split(), ""
            if file not in images or name not in classes:
                raise damaged(annotations, f"line {number}, {line!r}, names no image and class")
            test.append((images.pop(file), name))
        if not test or any(path.suffix.lower() in SUFFIXES for path in images.values()):
            raise damaged(annotations, f"it leaves {len(images):,} images without a class")
    splits = {"train": train, "test": test}
    return replace(from_files("tiny-imagenet", splits, _shape(options)), mirror=True)


def pacs_domains(folder: Path) -> dict[str, Path]:
    """The four domains' folders, in any of the usual layouts; none if one is missing."""
    for root in (folder, folder / "images", folder / "kfold"):
        homes = {domain: root / domain for domain in PACS_DOMAINS}
        if (root / "art").is_dir():
            homes["art_painting"] = root / "art"
        if all(home.is_dir() for home in homes.values()):
            return homes
    return {}


def read_pacs(folder: Path, options: Options, source: str | None = None) -> Data:
    """Trains on the `source` domain and tests on the rest, or with none, trains on all four."""
    splits: dict[str, Labelled] = {}
    shape = _shape(options)
    for domain, home in pacs_domains(folder).items():
        lists = [folder / "splits" / f"{domain}_{part}_kfold.txt" for part in ("train", "crossval")]
        if lists[0].is_file():
            parts = [_pacs_list(path, home) for path in lists if path.is_file()]
        else:
            parts = [labelled_images(home)]
        if not all(parts):
            raise damaged(home, "a split of it has no images")
        for split, files in zip(("train", "validation"), parts, strict=False):
            usable = [(path, name) for path, name in files if _is_usable(path, shape)]
            splits.setdefault(split if source in (None, domain) else "test", []).extend(usable)
    return replace(from_files(f"pacs/{source}" if source else "pacs", splits, shape), mirror=True)


def _pacs_list(path: Path, home: Path) -> Labelled:
    """Lines such as `photo/dog/a.jpg 1`. The number counts from 1; the folder says the same."""
    files = []
    for number, line in _lines(path):
        *folders, file = line.rsplit(maxsplit=1)[0].replace("\\", "/").split("/")
        if len(folders) != 2 or ".." in folders or not (home / folders[1] / file).is_file():
            raise damaged(path, f"line {number}, {line!r}, names no image under {home}")
        files.append((home / folders[1] / file, folders[1]))
    return files


def _is_usable(path: Path, shape: Shape) -> bool:
    """One sketch is known to be faulty in some copies of PACS."""
    if path.parts[-3:] == _PACS_FAULTY:
        try:
            read_image(path, shape)
        except ValueError:
            warn(f"Skipped {path}, which is known to be faulty.")
            return False
    return True
