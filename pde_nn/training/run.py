"""`train`: load, split, build, fit, save."""

import os
import sys
import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import nn

from pde_nn._random import LARGEST_SEED, RandomState, fresh_seed, seeded
from pde_nn.checkpoints import RunFolder, describe_model, old_formats, selected_epoch
from pde_nn.evaluation.resolution import enough_steps
from pde_nn.methods import Method
from pde_nn.methods.catalogue import as_method, method_name
from pde_nn.models import Continuous
from pde_nn.models.catalogue import check_model_name
from pde_nn.models.recipe import Recipe
from pde_nn.models.transport_flow import TransportFlow
from pde_nn.solvers import check_count
from pde_nn.training.batches import Batches
from pde_nn.training.building import Changes, ModelChoice, build
from pde_nn.training.lifting import candidates, lifted_if_better, lifting_note
from pde_nn.training.loop import Loop
from pde_nn.training.machine import Machine, choose_precision
from pde_nn.training.ranks import Ranks
from pde_nn.training.recorder import Output, Recorder
from pde_nn.training.result import Run
from pde_nn.training.settings import claim_folder, describe_run
from pde_nn.training.splitting import Splits, load, split
from pde_nn.training.stepper import Stepper


def train(
    data: Any,
    model: str | Continuous | nn.Module = "continuous",
    method: str | Method = "pde+",
    *,
    epochs: int | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
    validation: float | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    tensorboard: bool = False,
    snapshots: int = 0,
    device: str | torch.device | None = None,
    precision: str = "auto",
    compile: bool = False,
    cuda_graph: bool = False,
    workers: int = 0,
    task: str | None = None,
    groups: Any = None,
) -> Run:
    """Train a model. Under `torchrun`, the same call shares the work among the processes.

    The default model of one or two features trains in their own space. If it leaves mistakes, it
    trains again with an added coordinate, and keeps that only if it fits clearly better.

    SGD has momentum 0.9 and weight decay 5e-4, and AdamW a decay of 0.01. The rate rises linearly
    over the first quarter and falls to 0, except that `resnet18` and `resnet34` follow a cosine.
    Theirs starts at 0.06 for PDE+, 0.02 for `erm` and 0.1 for the other baselines; on Tiny-ImageNet
    at 0.02, and on PACS at 0.015.

    In regression, vectors take more updates, in batches of 100, and the built-in models
    for images take AdamW at 0.003. The epoch of least validation loss is kept.

    A pretrained network scales colours as its own processor does, and its new head learns 10 times
    as fast as the rest, or 100 times without BatchNorm. `pde+paper`, `nfm` and `rlat` act after up
    to four of its stages. Resuming reads its source again.
    Quantised models, PVTv2, SigLIP 2 with flexible sizes, and `timm/` ones without timm are
    refused. A run loads without the hub.

    Args:
        data: Anything that `load_dataset` takes, such as a name, a path or `(x, y)`.
        model: `"continuous"`, `"resnet-small"`, `"resnet18"`, `"resnet34"`; `"hub:NAME"`, a
            pretrained network from the Hugging Face hub or a folder; a `Continuous`, which shapes
            the model for vectors; or a module, which is trained in place.
        method: A name, or an object from `pde_nn.methods`.
        epochs: With `batch_size` and `lr`, it defaults to suit the model and the data.
        batch_size: Over all processes together.
        lr: The peak learning rate.
        validation: The share of the training samples held out, in a few blocks of each class, to
            select an epoch and give `Run.score`; 0 keeps the last epoch. By default the data's own
            validation split, or else 10 to 15%, and at most 5,000. The test split selects nothing.
        seed: Fixes the weights, the order and the noise. `None` draws one from torch.
        out: A folder for the settings, history, weights and checkpoint.
        resume: Go on from the checkpoint in `out`, if there is one.
        overwrite: Replace the run in `out`, once the new one has finished.
        progress: Show a progress bar with the time left, in a terminal or a notebook.
        tensorboard: Also log to `out`/tensorboard.
        snapshots: Also keep the weights in `out`/snapshots, this many epochs apart.
        device: By default a CUDA device if there is one, else the CPU.
        precision: `"float32"`; `"bfloat16"` or `"float16"`, which are mixed; or `"auto"`: mixed
            for images where the hardware has it.
        compile: Pass the model's parts through `torch.compile`.
        cuda_graph: Record a step, and replay it. Only `augment` and `prior` then run in Python,
            so the rest must do the same at every step, and read nothing back from the device.
        workers: Processes that read samples which are not held in memory.
        task: `"regression"` fits numeric targets, as for `load_dataset`.
        groups: Each training sample's subject or series, or the name of that column. Rows of one
            group stay in one split. Without it, runs of nearly equal rows count as groups.
    """
    shown = {"progress": progress, "tensorboard": tensorboard, "snapshots": snapshots}
    output, method = Output.checked(out, overwrite, resume=resume, **shown), as_method(method)
    check_model_name(model)
    machine = Machine.checked(method, device, precision, compile, workers, cuda_graph)
    stored = machine.ranks.on_leader(output.stored_settings)
    seed = agreed_seed(seed, stored, machine.ranks)

    with seeded(seed, machine.device):
        data = load(data, model, stored, seed=seed, task=task, groups=groups)
        splits = split(data, validation, seed, stored)
        plan = Plan.of(
            model, method, splits, Changes(epochs, batch_size, lr), machine, seed, stored
        )
    stepper = plan.build(plan.models[0])
    with output.claimed(machine.ranks):
        run = plan.fit(stepper, output)
        return save(run, output, machine.ranks)


@dataclass(frozen=True)
class Plan:
    """All that a run needs. Its `models`, the simplest first, are built from the same `draws`."""

    models: list[ModelChoice]
    method: Method
    splits: Splits
    changes: Changes
    machine: Machine
    draws: RandomState
    asked: dict[str, Any]  # what the settings keep of the request

    @classmethod
    def of(
        cls, model: ModelChoice, method: Method, splits: Splits, changes: Changes,
        machine: Machine, seed: int, stored: dict[str, Any] | None,
    ) -> "Plan":  # fmt: skip
        data, extra = splits.data, model.extra if isinstance(model, Continuous) else None
        if stored and old_formats.is_old(stored):
            model = old_formats.model_as_begun(stored, model, data)
            changes = replace(changes, stored=Recipe.from_description(stored["recipe"]))
        asked = {"seed": seed, "extra": extra, "method_name": method_name(method)}
        method, models = method.for_data(data), candidates(model, data.schema, stored)
        precision = choose_precision(machine.precision, machine.device, data.schema.shape, method)
        machine = replace(machine, precision=precision)
        return cls(models, method, splits, changes, machine, RandomState(machine.device), asked)

    def build(self, model: ModelChoice) -> Stepper:
        with self.draws.again():
            return build(model, self.method, self.splits.data, self.changes, self.machine)

    def fit(self, stepper: Stepper, output: Output) -> Run:
        """The simplest model, unless another fits clearly better."""

        def trial(model: ModelChoice, folder: RunFolder | None) -> Run:
            return self._fit(self.build(model), replace(output, folder=folder, resume=True))

        data, ranks = self.splits.data, self.machine.ranks
        run = simplest = self._fit(stepper, output)
        for model in self.models[1:]:
            run = lifted_if_better(run, partial(trial, model), data, ranks)
        if run is not simplest and output.progress and ranks.leads:
            print(lifting_note(run.model), file=sys.stderr)
        # A flow that was given its count of steps keeps to it.
        if isinstance(run.model, TransportFlow) and len(run.model.training_steps) > 1:
            run.model.steps = ranks.on_leader(partial(enough_steps, run.model, data.train.x))
        return run

    def _fit(self, stepper: Stepper, output: Output) -> Run:
        data, machine, folder = self.splits.data, self.machine, output.folder
        settings = describe_run(stepper, self.splits, machine, **self.asked)
        begun = None
        if folder:
            begun = machine.ranks.on_leader(partial(claim_folder, folder, settings, output.resume))
        with machine.training(stepper.model, stepper.recipe.batch_size):
            batches = Batches(data.train, stepper.recipe.batch_size, self.asked["seed"], machine)
            shown = output if machine.ranks.leads else Output(None)
            with Recorder(
                shown, settings, begun.history if begun else [], len(batches)
            ) as recorder:
                history = Loop(stepper, batches, self.splits, recorder).run(begun)
        path, held_out = folder.path if folder else None, data.validation or data.test
        return Run(stepper.model, history, settings, selected_epoch(history), path, held_out)


def save(run: Run, output: Output, ranks: Ranks) -> Run:
    """Each epoch has been written. This adds what was measured since, and replaces any old run."""
    if output.folder and isinstance(run.model, TransportFlow):
        ranks.on_leader(partial(output.folder.describe_again, describe_model(run.model)))
    if output.folder and output.replaces:
        ranks.on_leader(partial(output.replaces.adopt, output.folder))
        run = replace(run, path=output.replaces.path)
    if run.model.readout and not run.settings["data"]["validation_samples"]:
        warnings.warn(
            "With no sample held out, the intervals are not calibrated, and may be far too narrow. "
            "Give validation=0.15, or trust only the mean.",
            stacklevel=3,
        )
    return run


def agreed_seed(seed: int | None, stored: dict[str, Any] | None, ranks: Ranks) -> int:
    """The seed that was given; else that of the run being resumed; else one new to all ranks."""
    if seed is None:
        seed = stored["seed"] if stored else ranks.on_leader(fresh_seed)
    return check_count("seed", seed, 0, LARGEST_SEED)
