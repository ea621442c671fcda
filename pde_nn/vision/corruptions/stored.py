"""Stored test sets: CIFAR-10-C, CIFAR-100-C, Tiny-ImageNet-C, and folders laid out like them."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pde_nn.data.dataset import Data, Schema, Split
from pde_nn.data.folders import existing, from_files, labelled_images, subfolders
from pde_nn.data.images import fit_images
from pde_nn.data.labels import renumber
from pde_nn.data.names import fold
from pde_nn.data.options import damaged, some, warn
from pde_nn.data.published.downloads import Remote, data_home, obtain
from pde_nn.solvers import check_count, check_name
from pde_nn.vision.corruptions.catalogue import NAMES, SEVERITIES

MARK = "generated.json"
"""The file by which a folder that `pde-nn corrupt` wrote is known."""
FORMAT_VERSION = 1
LABELS = "labels.npy"

PUBLISHED = {
    "cifar10-c": "CIFAR-10-C",
    "cifar100-c": "CIFAR-100-C",
    "tiny-imagenet-c": "Tiny-ImageNet-C",
}
ARCHIVES = {
    "cifar10-c": Remote(
        "https://zenodo.org/records/2535967/files/CIFAR-10-C.tar",
        "md5:56bf5dcef84df0e2308c6dcbcbbd8499",
    ),
    "cifar100-c": Remote(
        "https://zenodo.org/records/3555552/files/CIFAR-100-C.tar",
        "sha256:30ee6543a1bfd049fa33834b7c1ada301e7064b7fbe8fc38340eb8b62ced4b33",
    ),
}
_CIFAR10_CLASSES = (
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
)
# With this many images a class, a class without any is no accident.
_AMPLE = 20


@dataclass(frozen=True, eq=False)
class CorruptedSet:
    """Images in `<corruption>/<severity>/<class>/`, as test splits for a model with `schema`."""

    name: str
    folder: Path
    schema: Schema
    corruptions: tuple[str, ...]
    severities: tuple[int, ...]

    def split(self, name: str, severity: int) -> Split:
        """The images of one corruption at one severity. They stay on disk until they are used."""
        name = check_name(f"corruption of {self.name}", name, self.corruptions)
        if check_count("severity", severity, most=len(SEVERITIES)) not in self.severities:
            raise ValueError(
                f"{self.folder} was written without severity {severity}. "
                f"Choose from {some(self.severities)}, or generate it again with that severity."
            )
        return renumber(self._read(name, severity), self.schema.classes).train

    def _read(self, name: str, severity: int) -> Data:
        home = self.folder / name / str(severity)
        if not (files := labelled_images(home) if home.is_dir() else []):
            raise ValueError(f"{home} has no class folders with images. Give a whole copy.")
        return from_files(self.name, {"train": files}, tuple(self.schema.shape))


@dataclass(frozen=True, eq=False)
class _Arrays(CorruptedSet):
    """`<corruption>.npy` holds one severity after another, and `labels` index `classes`."""

    labels: np.ndarray
    classes: tuple[str, ...]

    def _read(self, name: str, severity: int) -> Data:
        images = _mapped(path := self.folder / f"{name}.npy")
        if images.dtype != np.uint8 or images.ndim != 4 or images.shape[3] not in (1, 3):
            raise damaged(path, f"it holds {images.dtype} {images.shape}, not uint8 images")
        count, left = divmod(len(images), len(self.severities))
        # Some copies keep one round of labels, since every severity has the same.
        if left or len(self.labels) not in (len(images), count):
            found = f"{len(self.labels):,} labels at {len(self.severities)} severities"
            raise damaged(path, f"its {len(images):,} images do not match {found}")
        start = count * self.severities.index(severity)
        rows = slice(start, start + count)
        labels = self.labels if len(self.labels) == count else self.labels[rows]
        x = fit_images(images[rows], tuple(self.schema.shape))
        return Data(self.name, self.classes, Split(x, labels))


def open_corrupted(source: str | os.PathLike[str], schema: Schema) -> CorruptedSet:
    """Opens a corrupted test set for a model, without reading its images.

    Args:
        source: "cifar10-c", "cifar100-c", "tiny-imagenet-c", or a folder in one of their layouts.
        schema: The model's. Images get its shape, and labels its class numbers.
    """
    if len(schema.shape) != 3:
        raise ValueError(
            f"The model takes samples of shape {schema.shape}, but corrupted sets hold images. "
            "Give a model that was trained on images."
        )
    folder = _locate(source)
    corruptions = _corruptions_in(folder)
    record = read_mark(folder)
    if record is None:
        own = folder.absolute().name
        name = {title.lower(): title for title in PUBLISHED.values()}.get(own.lower(), own)
        severities: tuple[int, ...] = SEVERITIES
    else:
        name, severities = f"generated from {record['source']}", tuple(record["severities"])
    if (folder / corruptions[0]).is_dir():
        return CorruptedSet(name, folder, schema, corruptions, severities)
    labels = _mapped(folder / LABELS)
    if labels.ndim != 1 or not labels.size or labels.dtype.kind not in "iu" or labels.min() < 0:
        raise damaged(folder / LABELS, f"it holds {labels.dtype} {labels.shape}, not class numbers")
    classes = tuple(record["classes"]) if record else _classes_by_place(name, labels, schema)
    if labels.max() >= len(classes):
        raise damaged(folder / LABELS, f"its labels are not all from 0 to {len(classes) - 1}")
    return _Arrays(name, folder, schema, corruptions, severities, np.array(labels), classes)


def read_mark(folder: Path) -> dict[str, Any] | None:
    """How `pde-nn corrupt` made the folder, if it did."""
    path = folder / MARK
    if not path.exists():
        return None
    try:
        record = json.loads(path.read_bytes())
        version = record["format_version"]
        if version <= FORMAT_VERSION:
            fields = {key: list(record[key]) for key in ("corruptions", "severities", "classes")}
            for severity in fields["severities"]:
                check_count("severity", severity, most=len(SEVERITIES))
            return {"source": str(record["source"]), **fields}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged ({error!r}). Generate the folder again.") from error
    raise ValueError(
        f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
        "Upgrade pde-nn."
    )


def _corruptions_in(folder: Path) -> tuple[str, ...]:
    arrays = tuple(name for name in NAMES if (folder / f"{name}.npy").is_file())
    return arrays or tuple(name for name in NAMES if (folder / name).is_dir())


def _locate(source: str | os.PathLike[str]) -> Path:
    if isinstance(source, str) and source in PUBLISHED:
        return _obtain(source)
    path = Path(source).expanduser()
    if isinstance(source, str) and len(path.parts) < 2 and not (source and path.exists()):
        check_name("corrupted set or folder", source, PUBLISHED)
    # An unpacked archive wraps the set in one folder.
    inside = subfolders(path) if existing(path).is_dir() else []
    for folder in [path, *inside] if len(inside) == 1 else [path]:
        if _corruptions_in(folder):
            return folder
    raise ValueError(
        f"{path} holds no corrupted set. Give a folder with fog.npy and {LABELS}, or with "
        "fog/1/<class>/ and so on. Unpack an archive first."
    )


def _obtain(source: str) -> Path:
    home, title = data_home(), PUBLISHED[source]
    remotes = [ARCHIVES[source]] if source in ARCHIVES else []
    if found := obtain(source, [title], _corruptions_in, remotes):
        return found
    raise FileNotFoundError(
        f"{title} has no confirmed checksum, so it is not downloaded. Get it from "
        f"https://zenodo.org/record/2536630 and unpack it to give {home / title / 'fog' / '1'} "
        "and so on, or set PDE_NN_DATA to where it is."
    )


def _mapped(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, "r")
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{path} is missing. Give a whole copy of the set.") from error
    except (ValueError, EOFError) as error:
        raise damaged(path, error) from error


def _classes_by_place(name: str, labels: np.ndarray, schema: Schema) -> tuple[str, ...]:
    """The published labels are bare numbers, which stand for the model's classes in order."""
    count, known = int(labels.max()) + 1, len(schema.classes)
    if count > known or (count < known and len(labels) >= _AMPLE * known):
        raise ValueError(
            f"{name} has {count} classes, but the model has {known}. "
            "Give the corrupted set of the data that the model was trained on."
        )
    if name == PUBLISHED["cifar10-c"] and known == len(_CIFAR10_CLASSES):
        if {fold(own) for own in schema.classes} == set(_CIFAR10_CLASSES):
            return _CIFAR10_CLASSES
        warn(
            f"The model's classes, {some(schema.classes, 3)}, are not named as in {name}. "
            f"They are taken to be {some(_CIFAR10_CLASSES, 3)}, in that order."
        )
    return tuple(schema.classes)
