"""Small files in the layouts that users and publishers have."""

import gzip
import io
import pickle
import tarfile

import numpy as np
from PIL import Image

IMAGES = np.random.default_rng(0).integers(0, 256, (12, 32, 32, 3), dtype=np.uint8)
LABELS = np.array([2, 0, 1, 1, 0, 2, 2, 1, 0, 0, 1, 2])
NAMES = ("zebra", "ant", "moth")


def save_image(path, colour=(200, 30, 30), size=(8, 8), mode="RGB"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).convert(mode).save(path)
    return path


def save_classes(root, classes=("cat", "dog"), count=2):
    """Image k of class c is flat grey, at the level 100c + k."""
    for number, name in enumerate(classes):
        for k in range(count):
            save_image(root / name / f"{k}.png", (100 * number + k,) * 3)
    return root


def save_cifar(root, name, binary, protocol=2):
    """Ten training and two test images."""
    ten = name == "cifar10"
    layouts = (
        ("cifar-100-python", "cifar-100-binary"),
        ("cifar-10-batches-py", "cifar-10-batches-bin"),
    )
    folder = root / layouts[ten][binary]
    folder.mkdir(parents=True)
    files = {f"data_batch_{k + 1}": slice(2 * k, 2 * k + 2) for k in range(5)}
    files = files if ten else {"train": slice(10)}
    files["test_batch" if ten else "test"] = slice(10, 12)
    planes = IMAGES.transpose(0, 3, 1, 2).reshape(12, -1)
    prefix = "" if ten else "fine_"
    for file, rows in files.items():
        if binary:
            labels = [LABELS] if ten else [np.full(12, 19), LABELS]
            np.column_stack([*labels, planes])[rows].astype(np.uint8).tofile(folder / f"{file}.bin")
        else:
            batch = {"data": planes[rows], f"{prefix}labels": LABELS[rows].tolist()}
            (folder / file).write_bytes(pickle.dumps(batch, protocol))
    if binary:
        names = "batches.meta.txt" if ten else "fine_label_names.txt"
        (folder / names).write_text("\n".join(NAMES) + "\n\n")
    else:
        meta = {f"{prefix}label_names".encode(): [name.encode() for name in NAMES]}
        (folder / ("batches.meta" if ten else "meta")).write_bytes(pickle.dumps(meta, protocol))
    return folder


def save_idx(folder, suffix=".gz"):
    folder.mkdir(parents=True, exist_ok=True)
    for split, rows in (("train", slice(10)), ("t10k", slice(10, 12))):
        for kind, values in (("images", IMAGES[rows, :28, :28, 0]), ("labels", LABELS[rows])):
            head = np.array([2048 + values.ndim, *values.shape], ">u4").tobytes()
            raw = head + values.astype(np.uint8).tobytes()
            path = folder / f"{split}-{kind}-idx{values.ndim}-ubyte{suffix}"
            path.write_bytes(gzip.compress(raw) if suffix else raw)
    return folder


def save_tar(path, members):
    """`members` maps a name to its bytes, or to the text of a link's target."""
    with tarfile.open(path, "w") as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return path


class Touch:
    """Creates a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")
