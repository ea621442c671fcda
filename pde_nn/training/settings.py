"""The record of what a run was asked to do, and whether a folder may be used for it."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from pde_nn._version import __version__
from pde_nn.checkpoints import Checkpoint, RunFolder, describe_model
from pde_nn.data import Data
from pde_nn.methods.description import describe
from pde_nn.training.machine import Machine
from pde_nn.training.splitting import Splits
from pde_nn.training.stepper import Stepper

# A resumed run may move to other hardware, but must match in these.
DEFINING = ("seed", "extra", "recipe", "method", "model", "data")


def describe_run(
    stepper: Stepper, splits: Splits, machine: Machine, **asked: Any
) -> dict[str, Any]:
    data, ranks = splits.data, machine.ranks.count
    settings = asked | {
        "recipe": stepper.recipe.describe(),
        "method": describe(stepper.method),
        "model": describe_model(stepper.model),
        "data": {
            "train_samples": len(data.train),
            "validation_samples": len(data.validation or ()),
            "fingerprint": _fingerprint(data),
        },
        "training_checksum": stepper.model.training_checksum,
        "validation_seed": splits.seed,
        "held_out": splits.held_out,
        "data_name": data.name,
        "data_origin": data.origin,
        "hardware": {
            "device": str(machine.device),
            "precision": machine.precision,
            "processes": ranks,
        },
        "versions": {"pde-nn": __version__, "torch": str(torch.__version__)},
    }
    return json.loads(json.dumps(settings))


def _fingerprint(data: Data) -> str:
    digest = hashlib.sha256(data.train.y.tobytes())
    # Samples that are read on demand may be too many to read, or random.
    if isinstance(data.train.x, np.ndarray):
        digest.update(data.train.x[:: max(len(data.train) // 1000, 1)].tobytes())
    return digest.hexdigest()[:16]


def claim_folder(folder: RunFolder, settings: dict[str, Any], resume: bool) -> Checkpoint | None:
    """Make the folder ready for this run, and return the checkpoint to go on from, if any."""
    if folder.holds_run():
        if not resume:
            raise FileExistsError(
                f"{folder.path} already holds a run. Choose another folder, go on with it "
                "(resume=True, or --resume), or replace it (overwrite=True, or --overwrite)."
            )
        stored = folder.read_settings()
        for name in (*DEFINING, *stored.keys() & {"training_checksum"}):
            for key, old, new in _differences(name, stored.get(name), settings[name]):
                raise ValueError(
                    f"Cannot resume {folder.path}: it was started with {key}={old!r}, not {new!r}. "
                    "Repeat its first settings and data, or train in another folder."
                )
        if folder.checkpoint.exists():
            checkpoint = folder.read_checkpoint()
            folder.write_history(checkpoint.history)
            folder.write_weights(checkpoint, stored["model"])
            return checkpoint
        if folder.weights.exists():
            raise FileNotFoundError(
                f"Cannot resume {folder.path}: {folder.checkpoint.name} is missing. Put it back, "
                "or train in another folder."
            )
    folder.start(settings)
    return None


def _differences(key: str, old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        # Settings that a later release adds are absent from an older run.
        for name in old:
            yield from _differences(f"{key}.{name}", old[name], new.get(name))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(f"{key}[{index}]", *pair)
    elif isinstance(new, dict) and old is not None and old == new.get("class"):
        return  # format 1 knew a dict or a tensor by the name of its class alone
    elif old != new and repr(old) != repr(new):  # NaN equals nothing
        yield key, old, new
