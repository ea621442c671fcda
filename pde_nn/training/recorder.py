"""What a run shows and writes as it goes: progress, history, checkpoints and TensorBoard."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from tqdm.auto import tqdm

from pde_nn.checkpoints import Checkpoint, History, RunFolder
from pde_nn.checkpoints.folder import LOG_SUFFIX, discard
from pde_nn.solvers import check_count
from pde_nn.training.ranks import Ranks

# Where epochs are short, checkpoints skip some, to take at most a twentieth of the time.
LEAST_SECONDS_BETWEEN_SAVES = 1.0
WORK_PER_SAVE = 20


def summary_writer() -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise ValueError(
            "tensorboard=True needs TensorBoard. Install it: pip install tensorboard"
        ) from None
    return SummaryWriter


@dataclass(frozen=True)
class Output:
    """Where a run is written, and what it shows. At its end it moves to one that it `replaces`."""

    folder: RunFolder | None
    resume: bool = False
    progress: bool = False
    tensorboard: bool = False
    snapshots: int = 0
    replaces: RunFolder | None = None

    @classmethod
    def checked(cls, out: Any, overwrite: bool, **wanted: Any) -> "Output":
        check_count("snapshots", wanted["snapshots"], 0)
        if wanted["resume"] and overwrite:
            raise ValueError(
                "resume keeps a run and overwrite replaces it. Choose one; resume alone also goes "
                "on with a replacement that was cut short."
            )
        for option in ("resume", "tensorboard", "snapshots"):
            if wanted[option] and out is None:
                raise ValueError(f"{option}={wanted[option]} needs a folder. Give out= as well.")
        if wanted["tensorboard"]:
            summary_writer()
        folder = None if out is None else RunFolder(out)
        successor = folder and RunFolder(folder.successor)
        goes_on = wanted["resume"] and successor and successor.stored_settings()
        if folder and (goes_on or (overwrite and folder.holds_run())):
            return cls(successor, **wanted, replaces=folder)
        return cls(folder, **wanted)

    def stored_settings(self) -> dict[str, Any] | None:
        return self.folder.stored_settings() if self.folder and self.resume else None

    @contextmanager
    def claimed(self, ranks: Ranks) -> Iterator[None]:
        """Keeps other processes out. A replacement that was left unfinished starts afresh."""

        def claim() -> None:
            if home := self.replaces or self.folder:
                stack.enter_context(home.locked())
            if self.replaces and not self.resume:
                discard(self.replaces.successor)

        with ExitStack() as stack:
            ranks.on_leader(claim)
            yield


class Recorder(ExitStack):
    def __init__(
        self, output: Output, settings: dict[str, Any], history: History, steps_per_epoch: int
    ) -> None:
        super().__init__()
        folder = output.folder
        self.folder, self.model = folder, settings["model"]
        self.epochs, self.saved_epoch = settings["recipe"]["epochs"], len(history)
        self.next_save, self.snapshots = 0.0, output.snapshots
        self.bar = self.enter_context(
            tqdm(
                desc=settings["method_name"],
                total=self.epochs * steps_per_epoch,
                initial=len(history) * steps_per_epoch,
                unit="step",
                disable=None if output.progress else True,
            )
        )
        self.board = None
        if folder and output.tensorboard:
            writer = summary_writer()(
                folder.tensorboard, purge_step=len(history) + 1, filename_suffix=LOG_SUFFIX
            )
            self.board = self.enter_context(writer)

    def end_step(self) -> None:
        self.bar.update()

    def end_epoch(self, history: History, checkpoint: Callable[[], Checkpoint]) -> None:
        record = history[-1]
        status = f"epoch {record['epoch']}/{self.epochs}"
        if "task_loss" in record:
            status += f", loss {record['task_loss']:.3f}"
        if "validation_accuracy" in record:
            status += f", validation {record['validation_accuracy']:.1f}%"
        self.bar.set_postfix_str(status, refresh=False)
        if self.folder is None:
            return
        try:
            self.folder.append_history(record)
            last = len(history) == self.epochs
            if self.snapshots and (last or len(history) % self.snapshots == 0):
                self.folder.write_snapshot(checkpoint(), self.model)
            if last or time.monotonic() >= self.next_save:
                self._save(self.folder, checkpoint())
        except OSError as error:
            remedy = "Then" if isinstance(error, PermissionError) else "Make room there, then"
            raise OSError(
                error.errno,
                f"Could not write to {self.folder.path}: {error.strerror}. {remedy} resume the "
                f"run.{self.what_is_kept()}",
            ) from error
        if self.board:
            for name, value in record.items():
                if name != "epoch":
                    self.board.add_scalar(name, value, record["epoch"])

    def what_is_kept(self) -> str:
        if self.folder is None or not self.saved_epoch:
            return ""
        return f" The checkpoint of epoch {self.saved_epoch} in {self.folder.path} is intact."

    def _save(self, folder: RunFolder, checkpoint: Checkpoint) -> None:
        began = time.monotonic()
        folder.save(checkpoint, self.model)
        self.saved_epoch = len(checkpoint.history)
        cost = time.monotonic() - began
        self.next_save = time.monotonic() + max(LEAST_SECONDS_BETWEEN_SAVES, WORK_PER_SAVE * cost)
