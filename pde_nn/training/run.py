"""`train`."""

import os
import sys
import warnings
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch import nn
from tqdm.auto import tqdm

from pde_nn._hardware import choose_device, tuned_convolutions
from pde_nn._random import LARGEST_SEED, RandomState, fresh_seed, seeded
from pde_nn.checkpoints import Checkpoint, RunFolder, selected_epoch
from pde_nn.data import Data
from pde_nn.evaluation.resolution import enough_steps
from pde_nn.evaluation.scoring import checksum
from pde_nn.methods import Method
from pde_nn.methods.catalogue import as_method, method_name
from pde_nn.models import Continuous, as_input, describe_model
from pde_nn.models.catalogue import check_model_name
from pde_nn.models.transport_flow import TransportFlow
from pde_nn.solvers import check_count
from pde_nn.tasks import task_of
from pde_nn.training.batches import Batches
from pde_nn.training.compiling import check_compiler, compiled
from pde_nn.training.first_release import as_begun
from pde_nn.training.lifting import candidates, lifted_if_better, lifting_note
from pde_nn.training.loop import Loop
from pde_nn.training.precision import choose_precision
from pde_nn.training.preparation import (
    ModelChoice,
    prepare_model,
)
from pde_nn.training.ranks import Ranks, join_ranks
from pde_nn.training.recipes import choose_recipe
from pde_nn.training.recorder import Recorder, summary_writer
from pde_nn.training.result import Run
from pde_nn.training.settings import claim_folder, describe_run
from pde_nn.training.splitting import prepare_data, split_seed, with_validation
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
    workers: int = 0,
    task: str | None = None,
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

    Args:
        data: Anything that `load_dataset` takes, such as a name, a path or `(x, y)`.
        model: `"continuous"`, `"resnet-small"`, `"resnet18"`, `"resnet34"`; `"hub:NAME"`, a
            pretrained network from the Hugging Face hub or a folder; a `Continuous`, which shapes
            the model for vectors; or a module, which is trained in place.
        method: A name, or an object from `pde_nn.methods`.
        epochs: With `batch_size` and `lr`, it defaults to suit the model and the data.
        batch_size: Over all processes together.
        lr: The peak learning rate.
        validation: The share of the training samples held out to select an epoch; 0 keeps
            the last. By default the data's own validation split, or else a tenth (at most 5,000)
            if there are 1,000 samples or more. The test split is never looked at.
        seed: Fixes the weights, the order and the noise. `None` draws one from torch.
        out: A folder for the settings, history, weights and checkpoint.
        resume: Go on from the checkpoint in `out`, if there is one.
        overwrite: Replace the run in `out`.
        progress: Show a progress bar with the time left.
        tensorboard: Also log to `out`/tensorboard.
        snapshots: Also keep the weights in `out`/snapshots, this many epochs apart.
        device: By default a CUDA device if there is one, else the CPU.
        precision: `"float32"`; `"bfloat16"` or `"float16"`, which are mixed; or `"auto"`: mixed
            for images where the hardware has it.
        compile: Pass the model's parts through `torch.compile`.
        workers: Processes that read samples which are not held in memory.
        task: `"regression"` fits numeric targets, as for `load_dataset`. From 20 samples on, it
            holds some out, to calibrate its intervals.
    """
    snapshots = check_count("snapshots", snapshots, 0)
    _check_storage(
        out, resume=resume, overwrite=overwrite, tensorboard=tensorboard, snapshots=snapshots
    )
    check_names(model, method)
    workers = check_count("workers", workers, 0, 256)
    method, device = as_method(method), choose_device(device)
    if compile and method._differentiates_twice:
        raise ValueError(
            f"{method_name(method)} needs second derivatives, which torch.compile lacks. "
            "Omit compile."
        )
    if compile:
        check_compiler(device)
    ranks = join_ranks(device)
    folder = None if out is None else RunFolder(out)
    seed = agreed_seed(seed, out, resume=resume, device=device)

    with seeded(seed, device):
        stored = ranks.on_leader(folder.stored_settings) if resume and folder else None
        data = prepare_data(data, model, seed, task, stored)
        task_of(data.schema).check(data.train.y)
        spare = validation is None and data.validation is None
        # Format 1 drew its validation split from the run's own seed.
        validation_seed = stored.get("validation_seed", seed) if stored else split_seed(data, seed)
        data = with_validation(data, validation, validation_seed)
        if stored:
            model, data = as_begun(stored, model, data)
        name, method = method_name(method), method.for_data(data)
        spare = spare and data.validation is not None
        shapes = candidates(model, data.schema, stored)
        draws = RandomState(device)

    def fit(shape: ModelChoice, folder: RunFolder | None, resume: bool, overwrite: bool) -> Run:
        with draws.again():
            network = prepare_model(shape, method, data, device)
        network.training_checksum = checksum(data.train, data.validation)
        ranks.copy_from_leader([*network.parameters(), *network.buffers()])
        recipe = choose_recipe(network, method, data, ranks.count, epochs, batch_size, lr, spare)
        chosen_precision = choose_precision(precision, device, data.schema.shape, method)
        stepper = Stepper(network, method, recipe, chosen_precision, ranks)
        batches = Batches(data.train, recipe.batch_size, seed, device, ranks, workers)
        settings = describe_run(
            data,
            network,
            method,
            recipe,
            seed,
            validation_seed=validation_seed,
            extra=model.extra if isinstance(model, Continuous) else None,
            method_name=name,
            data_name=data.name,
            data_origin=data.origin,
            hardware={
                "device": str(device),
                "precision": chosen_precision,
                "processes": ranks.count,
            },
        )
        if overwrite and folder and folder.holds_run():
            # A step on a copy, so that a fault in the user's own code leaves the old run alone.
            with seeded(seed, device):
                copy = deepcopy(network).train()
                trial = Stepper(copy, method, recipe, chosen_precision, Ranks())
                trial.step(as_input(data.train.x[:2], device), batches.y[:2], 0.0)
            del trial, copy

        with ExitStack() as stack:
            stack.enter_context(tuned_convolutions())
            if compile:
                stack.enter_context(compiled(network))

            def claim() -> Checkpoint | None:
                if folder is None:
                    return None
                stack.enter_context(folder.locked())
                return claim_folder(folder, settings, resume=resume, overwrite=overwrite)

            checkpoint = ranks.on_leader(claim)
            recorder = Recorder(
                folder if ranks.leads else None,
                settings,
                checkpoint.history if checkpoint else [],
                len(batches),
                progress=progress and ranks.leads,
                tensorboard=tensorboard,
                snapshots=snapshots,
            )
            loop = Loop(stepper, batches, data.validation, recipe, stack.enter_context(recorder))
            if checkpoint:
                loop.restore(checkpoint)
            loop.run()
        epoch = selected_epoch(loop.history)
        return Run(network, loop.history, settings, epoch, folder.path if folder else None)

    run = fit(shapes[0], folder, resume, overwrite)
    for shape in shapes[1:]:
        flat = run
        run = lifted_if_better(flat, partial(fit, shape, resume=True, overwrite=False), data, ranks)
        if run is not flat and progress and ranks.leads:
            tqdm.write(lifting_note(run.model), sys.stderr)
    _measure_steps(run, data, ranks)
    if data.targets and data.validation is None:
        warnings.warn(
            "With no sample held out, the intervals are not calibrated, and may be far too narrow. "
            "Give validation=0.15, or trust only the mean.",
            stacklevel=2,
        )
    return run


def _measure_steps(run: Run, data: Data, ranks: Ranks) -> None:
    model = run.model
    # A flow that was given its count of steps keeps to it.
    if isinstance(model, TransportFlow) and len(model.training_steps) > 1:
        model.steps = ranks.on_leader(partial(enough_steps, model, data.train.x))
        if run.path is not None:
            ranks.on_leader(partial(RunFolder(run.path).describe_again, describe_model(model)))


def check_names(model: ModelChoice, method: str | Method) -> None:
    """Refuse a misspelt name before any data is fetched."""
    as_method(method)
    if isinstance(model, str):
        check_model_name(model)


def agreed_seed(
    seed: int | None,
    out: str | os.PathLike[str] | None,
    *,
    resume: bool,
    device: str | torch.device | None,
) -> int:
    """The seed that was given; else that of the run being resumed; else one new to all ranks."""

    def choose() -> int:
        if resume and out is not None and RunFolder(out).settings.exists():
            return RunFolder(out).read_settings()["seed"]
        return fresh_seed()

    if seed is None:
        seed = join_ranks(choose_device(device)).on_leader(choose)
    return check_count("seed", seed, 0, LARGEST_SEED)


def _check_storage(out: object, **wanted: int) -> None:
    if wanted["resume"] and wanted["overwrite"]:
        raise ValueError("resume keeps a run and overwrite replaces it. Choose one.")
    for option in ("resume", "tensorboard", "snapshots"):
        if wanted[option] and out is None:
            raise ValueError(f"{option}={wanted[option]} needs a folder. Give out= as well.")
    if wanted["tensorboard"]:
        summary_writer()
