"""Epochs: steps, validation, model selection, and when to save."""

import math
import time
from collections import defaultdict
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pde_nn._random import derive_seed, seeded
from pde_nn.checkpoints import Checkpoint, History, selected_epoch
from pde_nn.checkpoints.folder import put_weights, weights_of
from pde_nn.data import Split
from pde_nn.data.lazy import take
from pde_nn.evaluation.prediction import Sampling, path_outputs
from pde_nn.evaluation.scoring import evaluate
from pde_nn.tasks.regression import GaussianReadout
from pde_nn.training.batches import Batches
from pde_nn.training.recorder import Recorder
from pde_nn.training.splitting import Splits
from pde_nn.training.stepper import Stepper

# Losses are read, which makes a GPU wait, only this many steps apart.
STEPS_BETWEEN_READS = 100
VALIDATION_PATHS, MOST_CALIBRATED = 8, 1000


class Loop:
    """Each epoch's order and noise follow from the seed, the epoch and the rank alone.

    So a checkpoint needs no generator's state, and a resumed run repeats an unbroken one.
    """

    def __init__(
        self, stepper: Stepper, batches: Batches, splits: Splits, recorder: Recorder
    ) -> None:
        self.stepper, self.batches, self.recorder = stepper, batches, recorder
        self.validation, self.margin = splits.data.validation, splits.margin
        self.model, self.recipe, self.ranks = stepper.model, stepper.recipe, stepper.ranks
        self.history: History = []
        self.best_weights: dict[str, Tensor] = {}

    def run(self, begun: Checkpoint | None = None) -> History:
        """Train to the last epoch, and leave the selected weights in the model."""
        if begun:
            put_weights(self.model, begun.weights, "The checkpoint")
            self.stepper.restore_optimisers(begun.optimisers)
            self.history, self.best_weights = begun.history, begun.best_weights
        for epoch in range(len(self.history), self.recipe.epochs):
            began = time.perf_counter()
            seed = derive_seed(self.batches.seed, epoch, self.ranks.index)
            with seeded(seed, self.stepper.device):
                record = {"epoch": epoch + 1, **self._train(epoch), **self._validate(epoch)}
            self.history.append(record | {"seconds": round(time.perf_counter() - began, 4)})
            if self.validation and selected_epoch(self.history) == epoch + 1:
                weights = weights_of(self.model).items()
                self.best_weights = {name: value.to("cpu", copy=True) for name, value in weights}
            self.ranks.on_leader(lambda: self.recorder.end_epoch(self.history, self._checkpoint))
        if self.best_weights:
            put_weights(self.model, self.best_weights, "The best epoch")
        self.model.eval()
        return self.history

    def _checkpoint(self) -> Checkpoint:
        return Checkpoint(
            self.history, weights_of(self.model), self.stepper.optimiser_state(), self.best_weights
        )

    def _train(self, epoch: int) -> dict[str, float]:
        self.model.train()
        losses: dict[str, list[Tensor]] = defaultdict(list)
        for index, (x, y) in enumerate(self.batches.epoch(epoch)):
            rate = self.recipe.rate(epoch, (index + 0.5) / len(self.batches))
            for name, loss in self.stepper.step(x, y, rate).items():
                losses[name].append(loss)
            self.recorder.end_step()
            if (index + 1) % STEPS_BETWEEN_READS == 0:
                self._read(losses, epoch)
        means = self._read(losses, epoch)
        self.ranks.average(self._running_statistics())
        weights = [*self.model.parameters(), *self._running_statistics()]
        if not torch.stack([value.isfinite().all() for value in weights]).all():
            raise self._diverged("The weights are no longer finite", epoch)
        if self.stepper.overflows_always():
            raise self._diverged("The gradients are no longer finite", epoch)
        return {"lr": rate, **means}

    def _running_statistics(self) -> list[Tensor]:
        return [value for name, value in self.model.named_buffers() if "running_" in name]

    def _read(self, losses: dict[str, list[Tensor]], epoch: int) -> dict[str, float]:
        means = {name: torch.stack(values).float().mean() for name, values in losses.items()}
        self.ranks.average(list(means.values()))
        for name, mean in means.items():
            if not math.isfinite(mean):
                raise self._diverged(f"The {name} loss became {float(mean)}", epoch)
        return {f"{name}_loss": float(mean) for name, mean in means.items()}

    def _diverged(self, symptom: str, epoch: int) -> FloatingPointError:
        wider = " or with precision='float32'" if self.stepper.precision.short_range else ""
        return FloatingPointError(
            f"{symptom} in epoch {epoch + 1}. Train with a rate below lr={self.recipe.lr:g}"
            f"{wider}, and check that any prior or loss of your own is finite."
            f"{self.recorder.what_is_kept()}"
        )

    def _calibrate(self, split: Split, paths: int, steps: int | None) -> None:
        """With one seed, so that all ranks keep the same weights."""
        if isinstance(self.model.readout, GaussianReadout):
            rows = slice(None, None, -(-len(split) // MOST_CALIBRATED))
            sampling = Sampling(paths * self.model.is_noisy, steps, seed=0)
            outputs = partial(path_outputs, self.model, split.x[rows], sampling)
            self.model.readout.calibrate(outputs, split.y[rows])

    def _validate(self, epoch: int) -> dict[str, float]:
        if self.validation is None:
            return {}
        rows = np.arange(self.ranks.index, len(self.validation), self.ranks.count)
        task, count = self.model.task, len(self.validation)
        sums = torch.zeros(len(task.monitored), device=self.stepper.device)
        if len(rows):
            share = self.validation if self.ranks.count == 1 else take(self.validation, rows)
            paths = VALIDATION_PATHS if len(share.x.shape) == 2 else bool(self.model.usual_paths())
            steps = self.model.usual_steps(training=True)
            try:
                self._calibrate(self.validation, int(paths), steps)
                metrics = evaluate(self.model, share, paths=int(paths), steps=steps)
                sums += len(rows) * sums.new_tensor([getattr(metrics, m) for m in task.monitored])
            except FloatingPointError:
                sums += math.nan  # so that all ranks stop together
        self.ranks.average([sums])
        means = (sums.cpu().double() * self.ranks.count / count).tolist()
        if any(map(math.isnan, means)):
            raise self._diverged("The answers on the validation split became NaN", epoch)
        named = dict(zip(task.monitored, means, strict=True))
        record = task.epoch_record(named, self.validation.group_count, self.margin)
        return {f"validation_{name}": value for name, value in record.items()}
