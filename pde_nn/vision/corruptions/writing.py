"""Writing corrupted copies to a folder, in the layouts of the published sets."""

import json
import math
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from pde_nn._version import __version__
from pde_nn.data import Data
from pde_nn.data.folders import entries, images_at
from pde_nn.data.images import file_shapes, read_image
from pde_nn.data.options import some
from pde_nn.vision.corruptions.generator import check_shape, corrupted_pieces
from pde_nn.vision.corruptions.stored import FORMAT_VERSION, LABELS, MARK, read_mark


@dataclass(frozen=True)
class Plan:
    """What to generate. Each image gets the draws that `corrupt` gives it in one whole batch."""

    corruptions: tuple[str, ...]
    severities: tuple[int, ...]
    seed: int

    @property
    def sets(self) -> list[tuple[str, int]]:
        return list(product(self.corruptions, self.severities))


def check_out(out: Path, source: Path | None, overwrite: bool) -> None:
    """Refuses a folder unless it is new or empty, or may be replaced and is wholly ours."""
    if source is not None:
        here, there = source.resolve(), out.resolve()
        if here.is_relative_to(there) or there.is_relative_to(here):
            raise ValueError(f"{out} and the input, {source}, overlap. Choose a folder apart.")
    if out.exists() and not out.is_dir():
        raise FileExistsError(f"{out} is a file. Give a folder to write to.")
    if not (present := entries(out) if out.exists() else []):
        return
    record = read_mark(out)
    names = record["corruptions"] if record else []
    ours = {MARK, LABELS, *names, *(f"{name}.npy" for name in names)} if record else set()
    if foreign := [path.name for path in present if path.name not in ours]:
        raise FileExistsError(
            f"{out} holds {some(foreign, 3)}, which this command did not write. "
            "Choose a new or empty folder."
        )
    if not overwrite:
        raise FileExistsError(f"{out} exists already. Choose another name, or add --overwrite.")


def write_arrays(
    data: Data, plan: Plan, out: Path, *, limit: int | None, overwrite: bool, progress: bool
) -> int:
    """Writes the test split as CIFAR-10-C is laid out, and returns how many images it has."""
    if not data.is_images:
        raise ValueError(f"{data.name} holds vectors, which cannot be corrupted. Give images.")
    if data.test is None:
        raise ValueError(
            f"{data.name} has no test split. Give data that has one, or give a folder of images "
            "without --data to corrupt them all."
        )
    images, labels = data.test.x, data.test.y[:limit]
    shape = tuple(images.shape[1:])
    check_shape(shape, f"The images of {data.name}")
    images = images if len(labels) == len(images) else images[: len(labels)]
    header = {
        "descr": "|u1",
        "fortran_order": False,
        "shape": (len(plan.severities) * len(labels), *shape),
    }
    with _drafted(out, plan, data.name, data.classes, overwrite) as draft:
        needed = len(plan.sets) * math.prod(images.shape)
        if needed > (free := shutil.disk_usage(draft).free):
            raise OSError(
                f"These sets need {needed / 1e9:.1f} GB, and the disk of {out} has "
                f"{free / 1e9:.1f} GB free. Choose fewer, or set --limit."
            )
        np.save(draft / LABELS, np.tile(labels, len(plan.severities)))
        for name, severity in _shown(plan.sets, progress):
            with (draft / f"{name}.npy").open("ab") as file:
                if severity == plan.severities[0]:
                    np.lib.format.write_array_header_1_0(file, header)
                for piece in corrupted_pieces(images, name, severity, plan.seed):
                    file.write(piece.tobytes())
    return len(labels)


def write_files(
    source: Path, plan: Plan, out: Path, *, limit: int | None, overwrite: bool, progress: bool
) -> int:
    """Writes `<corruption>/<severity>/<path>.png`, and returns how many images were read."""
    files, names = (found[:limit] for found in images_at(source))
    shapes = file_shapes(files)
    for file, shape in zip(files, shapes, strict=True):
        check_shape(shape, str(file))
    targets = _png_names(names)
    jobs = list(product(range(len(files)), plan.sets))
    with _drafted(out, plan, source.resolve().name, (), overwrite) as draft:
        for number, (name, severity) in _shown(jobs, progress):
            if (name, severity) == plan.sets[0]:
                clean = read_image(files[number], shapes[number])[None]
            [[pixels]] = corrupted_pieces(clean, name, severity, plan.seed, number)
            path = draft / name / str(severity) / targets[number]
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(path, "PNG")
    return len(files)


def _png_names(paths: list[Path]) -> list[Path]:
    """Where a.jpg and a.png would collide, every name keeps its old suffix too."""
    short = [path.with_suffix(".png") for path in paths]
    if len({str(path).casefold() for path in short}) == len(paths):
        return short
    return [path.with_name(f"{path.name}.png") for path in paths]


def _shown(jobs: list, progress: bool) -> tqdm:
    return tqdm(jobs, "Corrupting", delay=2, leave=False, disable=None if progress else True)


@contextmanager
def _drafted(
    out: Path, plan: Plan, source: str, classes: Sequence[str], overwrite: bool
) -> Iterator[Path]:
    """A hidden folder, whose content replaces that of `out` only once all of it is written."""
    check_out(out, None, overwrite)
    out.mkdir(parents=True, exist_ok=True)
    record = {
        "format_version": FORMAT_VERSION,
        "generated_by": f"pde-nn {__version__}",
        "source": source,
        **asdict(plan),
        "classes": classes,
    }
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=out) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        old.mkdir()
        (new / MARK).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        yield new
        check_out(out, None, overwrite)
        # The mark is never absent beside images, which could then pass for a published set.
        _move_aside([path for path in entries(out) if path.name != MARK], old)
        (new / MARK).replace(out / MARK)
        for path in sorted(entries(new), key=lambda path: path.name == LABELS):
            path.rename(out / path.name)


def _move_aside(paths: list[Path], aside: Path) -> None:
    """All of them or none, since Windows moves no file that is open."""
    try:
        for path in paths:
            path.rename(aside / path.name)
    except PermissionError as error:
        for moved in list(aside.iterdir()):
            moved.rename(path.with_name(moved.name))
        raise PermissionError(
            f"{path} cannot be replaced. Close any program that has it open, or choose another "
            "--out."
        ) from error
