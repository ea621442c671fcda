"""Folders of images, one for each class."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pde_nn.data.dataset import Data
from pde_nn.data.images import SUFFIXES, Shape, common_shape, file_shapes, image_files
from pde_nn.data.labels import assemble, class_name
from pde_nn.data.options import Options, some, warn

SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
# Photographs straight from a camera are too large to train on unasked.
_LARGEST_SIDE = 256
_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini"}

Labelled = list[tuple[Path, str]]


def entries(folder: Path) -> list[Path]:
    """A folder's contents in sorted order, without dot-files and what systems leave behind."""
    names = sorted(path.name for path in folder.iterdir())
    return [folder / n for n in names if not n.startswith(".") and n.lower() not in _CLUTTER]


def subfolders(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if path.is_dir()]


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        return
    for path in entries(folder):
        if path.is_dir():
            yield from _walk(path, (*above, real))
        else:
            yield path


def find_images(*folders: Path) -> list[list[Path]]:
    """The images at any depth in each folder. Other files are named in one warning."""
    files = [list(_walk(folder)) for folder in folders]
    others = [path for group in files for path in group if path.suffix.lower() not in SUFFIXES]
    if others:
        warn(f"Skipped files that are not of a known image type: {some(others, 3)}.")
    return [[path for path in group if path.suffix.lower() in SUFFIXES] for group in files]


def labelled_images(folder: Path) -> Labelled:
    """Each image under a subfolder, with the subfolder's name."""
    classes = subfolders(folder)
    groups = dict(zip(classes, find_images(*classes), strict=True))
    found = [(path, class_name(home.name)) for home, paths in groups.items() for path in paths]
    if found:
        if empty := [home for home, paths in groups.items() if not paths]:
            warn(f"Skipped folders that hold no images: {some(empty, 3)}.")
        if loose := [path for path in entries(folder) if path.suffix.lower() in SUFFIXES]:
            warn(f"Skipped images that are in no class folder: {some(loose, 3)}.")
    return found


def from_files(name: str, splits: Mapping[str, Labelled], shape: Shape) -> Data:
    parts = {
        split: (image_files([path for path, _ in files], shape), [label for _, label in files])
        for split, files in splits.items()
    }
    return assemble(name, parts)


def name_splits(named: Mapping[Path, str]) -> dict[str, Path]:
    """The paths whose names are those of splits, by split."""
    splits: dict[str, Path] = {}
    for path, name in named.items():
        split = SPLIT_NAMES.get(name.lower())
        if split and splits.setdefault(split, path) != path:
            raise ValueError(f"{splits[split]} and {path} are the same split. Keep one of them.")
    return splits


def read_class_folders(root: Path, options: Options) -> Data:
    folders = subfolders(root)
    homes = name_splits({folder: folder.name for folder in folders})
    # Among class folders, "train" is a vehicle: it holds images, and no folders of its own.
    if "train" not in homes or not (subfolders(homes["train"]) or len(homes) == len(folders)):
        if any(subfolders(home) for home in homes.values()):
            raise ValueError(
                f"{root} holds {some(folder.name for folder in folders)}, but no class folders "
                "under train. Add them, or give the path of the one split to read."
            )
        homes = {"train": root}
    elif others := [folder for folder in folders if folder not in homes.values()]:
        warn(f"Skipped folders that are not train, val or test: {some(others, 3)}.")
    splits = {}
    for split, home in homes.items():
        if files := labelled_images(home):
            splits[split] = files
        elif split == "train":
            raise ValueError(
                f"{home} has no class folders with images. Put each class's images in a folder "
                f"of its own, such as {home / 'cat' / '1.png'}."
            )
        else:
            warn(f"Skipped {home}, which has no class folders with images.")
    shapes = file_shapes([path for files in splits.values() for path, _ in files])
    return from_files(root.resolve().name, splits, common_shape(shapes, options, _LARGEST_SIDE))
