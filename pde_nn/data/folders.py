"""Folders of images, one for each class."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path

from pde_nn.data.dataset import Data, Shape
from pde_nn.data.images import SUFFIXES, common_shape, file_shapes, image_files
from pde_nn.data.labels import assemble, class_name
from pde_nn.data.options import Options, some, warn

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# Photographs straight from a camera are too large to train on unasked.
_LARGEST_SIDE = 256
_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini"}

Labelled = list[tuple[Path, str]]


def entries(folder: Path) -> list[Path]:
    """A folder's contents in sorted order, without dot-files and what systems leave behind."""
    names = sorted(path.name for path in folder.iterdir())
    return [folder / n for n in names if not n.startswith(".") and n.lower() not in _CLUTTER]


def existing(path: Path) -> Path:
    if path.exists():
        return path
    beside = [entry.name for entry in entries(path.parent)] if path.parent.is_dir() else []
    nearest = get_close_matches(path.name, beside, n=1)
    hint = f"Did you mean {path.parent / nearest[0]}?" if nearest else "Check the path."
    raise FileNotFoundError(f"There is no file or folder {path}. {hint}")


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


def _find_images(*folders: Path) -> list[list[Path]]:
    """The images at any depth in each folder. Other files are named in one warning."""
    files = [list(_walk(folder)) for folder in folders]
    others = [path for group in files for path in group if path.suffix.lower() not in SUFFIXES]
    if others:
        warn(f"Skipped files that are not of a known image type: {some(others, 3)}.")
    return [[path for path in group if path.suffix.lower() in SUFFIXES] for group in files]


def images_at(path: Path) -> tuple[list[Path], list[Path]]:
    """One image or all in a folder, and their paths from there."""
    root, files = (path, _find_images(path)[0]) if path.is_dir() else (path.parent, [path])
    if not files:
        raise ValueError(f"{path} holds no images. Give a folder with files such as .png or .jpg.")
    return files, [file.relative_to(root) for file in files]


def labelled_images(folder: Path) -> Labelled:
    """Each image under a subfolder, with the subfolder's name."""
    classes = subfolders(folder)
    groups = dict(zip(classes, _find_images(*classes), strict=True))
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


def name_splits(paths: Iterable[Path]) -> dict[str, Path]:
    """The paths whose names are those of splits, by split."""
    splits: dict[str, Path] = {}
    for path in paths:
        split = SPLIT_NAMES.get((path.name if path.is_dir() else path.stem).lower())
        if split and splits.setdefault(split, path) != path:
            raise ValueError(f"{splits[split]} and {path} are the same split. Keep one of them.")
    return splits


def read_class_folders(root: Path, options: Options) -> Data:
    folders = subfolders(root)
    homes = name_splits(folders)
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
