"""A run's folder."""

import json
import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import torch
from torch import Tensor, nn

from pde_nn import _files as files
from pde_nn._hardware import choose_device
from pde_nn.checkpoints.description import rebuild_model
from pde_nn.checkpoints.old_formats import upgraded
from pde_nn.fitting.storage import FILE_NAME, find_fit, read_fit
from pde_nn.models import Network
from pde_nn.solvers import DRAFTS

Weights = dict[str, Tensor]
History = list[dict[str, Any]]
LOG_SUFFIX = ".pde-nn"  # tells a run's TensorBoard logs from the user's


def selected_epoch(history: History) -> int:
    """The latest epoch within the margin of the best on the validation split; else the last."""

    def score(record: dict[str, Any]) -> float:
        return record.get("validation_accuracy", -record.get("validation_loss", 0))

    best = max(history, key=score)
    enough = score(best) - best.get("validation_margin", 0)
    return max(record["epoch"] for record in history if score(record) >= enough)


@dataclass(frozen=True)
class Checkpoint:
    """All that training needs to go on from the end of an epoch."""

    history: History
    weights: Weights
    optimisers: dict[str, Tensor]
    best_weights: Weights
    """Those of the best epoch on the validation split; empty if there is no such split."""


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.settings = self.path / "settings.json"
        self.history = self.path / "history.jsonl"
        self.weights = self.path / "weights.safetensors"
        self.checkpoint = self.path / "checkpoint.safetensors"
        self.curves = self.path / "curves.png"
        self.picture = self.path / "model.png"
        self.tensorboard = self.path / "tensorboard"
        self.trial = self.path / ".lifted"
        """A second run, which takes this one's place if it fits better."""
        self.successor = self.path / ".next"
        """One that overwrites this, once it has finished."""

    def snapshots(self) -> dict[int, Path]:
        """The weights that were kept along the way, by epoch."""
        paths = self.path.glob("snapshots/epoch-*.safetensors")
        named = {path.stem.removeprefix("epoch-"): path for path in paths}
        return dict(sorted((int(name), path) for name, path in named.items() if name.isdecimal()))

    def _files(self) -> list[Path]:
        # Settings come last: while they exist, a half-removed run is still seen as a run.
        fit = self.path / FILE_NAME  # `load` would take it for the run's model
        return [fit, self.checkpoint, self.weights, self.history, self.curves, self.settings]

    def holds_run(self) -> bool:
        """Whether starting here would lose anything. A run that ended no epoch has no result."""
        if self.snapshots() or any(p.exists() for p in self._files() if p != self.settings):
            return True
        try:
            return self.settings.exists() and "recipe" not in self.read_settings()
        except ValueError:
            return True

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep a second process from training in this folder. The lock dies with its holder."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise FileExistsError(
                f"Another process is training in {self.path}. Stop it, or choose another folder."
            ) from None
        try:
            # Or killed runs would pile up copies of a large checkpoint.
            for draft in [*self.path.glob(DRAFTS), *self.path.glob(f"snapshots/{DRAFTS}")]:
                draft.unlink()
            yield
        finally:
            lock.release()

    def start(self, settings: dict[str, Any]) -> None:
        """Replace any earlier run's files, and leave all others."""
        for path in [*self._extras(), *self._files()]:
            path.unlink(missing_ok=True)
        discard(self.trial)
        files.write_json(self.settings, settings, files.RUN_VERSION)

    def adopt(self, other: "RunFolder") -> None:
        """Takes its run. There are always whole weights here, and a run that can resume."""
        stale = [
            *self._extras(),
            *(p for p in self._files() if p not in (self.weights, self.settings)),
        ]
        for path in stale:
            path.unlink(missing_ok=True)
        moved = [other.weights, other.settings, other.checkpoint, other.history]
        for path in [*moved, *other.snapshots().values(), *other.tensorboard.glob("*")]:
            target = self.path / path.relative_to(other.path)
            target.parent.mkdir(exist_ok=True)
            path.replace(target)
        discard(self.trial)
        discard(other.path)

    def _extras(self) -> list[Path]:
        """They alone do not make a run, but an earlier run's must not outlive it."""
        logs = [*self.tensorboard.glob(f"events.out.tfevents.*{LOG_SUFFIX}"), self.picture]
        return [*self.snapshots().values(), *(logs if self.history.exists() else [])]

    def read_settings(self) -> dict[str, Any]:
        self._require(self.settings)
        return upgraded(files.read_json(self.settings, files.RUN_VERSION))

    def stored_settings(self) -> dict[str, Any] | None:
        """None, unless a run was started here."""
        settings = self.read_settings() if self.settings.exists() else {}
        return settings if "recipe" in settings else None

    def read_history(self) -> History:
        lines = self.history.read_bytes().splitlines() if self.history.exists() else []
        # A killed run may have left half of its last line.
        return [json.loads(line) for line in lines if line.rstrip().endswith(b"}")]

    def kept_epoch(self) -> int:
        return files.read_header(self.weights)["epoch"]

    def unfinished(self) -> str | None:
        """A sentence that says so, unless the weights are those that the whole run selects."""
        if self.trial.exists():
            return f"{self.path} stopped while it tried an added coordinate. Resume it to finish."
        history, epochs = self.read_history(), self.read_settings()["recipe"]["epochs"]
        if len(history) >= epochs and self.kept_epoch() == selected_epoch(history):
            return None
        return (
            f"{self.path} stopped before the end of its {epochs} epochs, and holds the weights of "
            f"epoch {self.kept_epoch()}. Resume it to finish."
        )

    def append_history(self, record: dict[str, Any]) -> None:
        with self.history.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def write_history(self, history: History) -> None:
        lines = "".join(json.dumps(record) + "\n" for record in history)
        files.write_bytes(self.history, lines.encode())

    def save(self, checkpoint: Checkpoint, model: dict[str, Any]) -> None:
        """The checkpoint goes first, since the weights can be written again from it."""
        tensors = {
            f"{part}/{name}": value
            for part in _PARTS
            for name, value in getattr(checkpoint, part).items()
        }
        files.write_tensors(self.checkpoint, tensors, {"history": checkpoint.history})
        self.write_weights(checkpoint, model)

    def write_weights(self, checkpoint: Checkpoint, model: dict[str, Any]) -> None:
        record = {"model": model, "epoch": selected_epoch(checkpoint.history)}
        files.write_tensors(self.weights, checkpoint.best_weights or checkpoint.weights, record)

    def describe_again(self, model: dict[str, Any]) -> None:
        """Store the same weights with what has since been measured of the model."""
        weights, record = files.read_tensors(self.weights)
        files.write_tensors(self.weights, weights, record | {"model": model})

    def write_snapshot(self, checkpoint: Checkpoint, model: dict[str, Any]) -> None:
        epoch = len(checkpoint.history)
        path = self.path / "snapshots" / f"epoch-{epoch}.safetensors"
        path.parent.mkdir(exist_ok=True)
        files.write_tensors(path, checkpoint.weights, {"model": model, "epoch": epoch})

    def read_checkpoint(self) -> Checkpoint:
        tensors, record = files.read_tensors(self.checkpoint)
        parts: dict[str, Weights] = {part: {} for part in _PARTS}
        for key, value in tensors.items():
            part, _, name = key.partition("/")
            parts[part][name] = value
        return Checkpoint(record["history"], **parts)

    def read_model(self, module: nn.Module | None) -> Network:
        source = self.path if self.path.is_file() else self.weights
        self._require(source)
        weights, record = files.read_tensors(source)
        if "model" not in record:
            raise ValueError(f"{source} holds no model. Give the run's folder, {source.parent}.")
        with torch.random.fork_rng([]):
            model = rebuild_model(record["model"], module)
        put_weights(model, weights, source)
        return model.eval()

    def _require(self, path: Path) -> None:
        if path.exists():
            return
        if self.settings.exists():
            raise FileNotFoundError(
                f"{self.path} holds no weights: its run stopped before it saved any. Resume it."
            )
        raise FileNotFoundError(
            f"There is no run in {self.path}: {path.name} is missing. Give the folder that was "
            "train's `out`."
        )


def discard(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


_PARTS = ("weights", "optimisers", "best_weights")


def weights_of(model: nn.Module) -> Weights:
    """Without any extra state that is no tensor, which only a pickle could hold."""
    return {name: value for name, value in model.state_dict().items() if isinstance(value, Tensor)}


def put_weights(model: nn.Module, weights: Weights, source: object) -> None:
    """Load all of the weights, or none."""
    expected = {name: tuple(value.shape) for name, value in weights_of(model).items()}
    stored = {name: tuple(value.shape) for name, value in weights.items()}
    for name in expected | stored:
        if expected.get(name) != stored.get(name):
            raise ValueError(
                f"{source} does not fit this network: {name} is {stored.get(name, 'absent')} "
                f"there and {expected.get(name, 'absent')} here. Build the network as it was "
                "built for training."
            )
    model.load_state_dict(model.state_dict() | weights)


def load_network(path: str | os.PathLike[str], device: str | None) -> Network:
    """For the commands that have no use for a fitted SDE."""
    if find_fit(Path(path).expanduser()):
        raise ValueError(
            f"{path} holds a fitted SDE, and no trained network. In Python, pde_nn.load gives its "
            "layer, to simulate or to score with pde_nn.evaluate(layer, series, dt=...)."
        )
    return load(path, device=device)


def load(
    path: str | os.PathLike[str],
    *,
    module: nn.Module | None = None,
    device: str | torch.device | None = "cpu",
) -> Any:
    """The model that a run selected, in evaluation mode, or the layer that `fit_sde` stored.

    It warns if the run never finished.

    Args:
        path: The folder, or its `weights.safetensors` or `sde.safetensors`.
        module: For a network or an SDE of your own, a new instance, which receives the weights.
        device: Where to put the model. `None` takes a CUDA device if there is one.
    """
    folder = RunFolder(path)
    if fit := find_fit(folder.path):
        return read_fit(fit, module).placed(choose_device(device))
    model = folder.read_model(module).to(choose_device(device))
    if folder.path.name == folder.weights.name:
        folder = RunFolder(folder.path.parent)
    with suppress(ValueError):  # the weights need no other file, so a damaged one must not matter
        if settings := folder.stored_settings():
            model.training_checksum = settings.get("training_checksum")
            if folder.history.exists() and (problem := folder.unfinished()):
                warnings.warn(problem, stacklevel=2)
    return model
