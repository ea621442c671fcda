"""`pde-nn train`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pde_nn.cli import options

if TYPE_CHECKING:
    from pde_nn.data import Data
    from pde_nn.models import Continuous
    from pde_nn.training import Run


def train(
    data: Annotated[str, Option(help="A name such as moons, digits or cifar10, or a path.")],
    out: Annotated[
        Path | None, Option(help="The run's folder. [default: runs/DATA-MODEL-METHOD]")
    ] = None,
    model: Annotated[
        str,
        Option(
            help="continuous, resnet-small, resnet18, resnet34; or hub:NAME, a pretrained network "
            "from the Hugging Face hub or a folder."
        ),
    ] = "continuous",
    task: Annotated[
        str | None, Option(help="regression, for numeric targets. [default: classification]")
    ] = None,
    head: Annotated[
        str | None,
        Option(
            help="For vectors: linear, which leaves all to the flow; mlp or sine. [default: linear]"
        ),
    ] = None,
    extra: Annotated[
        int | None,
        Option(help="For vectors: coordinates added to the state. By default, as the data needs."),
    ] = None,
    width: Annotated[int | None, Option(help="For vectors: units a layer. [default: 64]")] = None,
    depth: Annotated[int | None, Option(help="For vectors: hidden layers. [default: 2]")] = None,
    steps: Annotated[
        int | None, Option(help="For vectors: the steps. By default, as the flow needs.")
    ] = None,
    speed_limit: Annotated[
        float | None, Option(help="For vectors: the bound on F, in standard deviations.")
    ] = None,
    method: Annotated[
        str | None,
        Option(
            help="pde+ (the default), pde+control, pde+fixed, pde+paper, pde+paper-control, erm, "
            "gradreg, enresnet, rse, nfm, gaussian, mixup, deepaugment, autoaugment, augmix, "
            "augmix-jsd, pgd-linf, pgd-l2, rlat or rlat-augmix."
        ),
    ] = None,
    guide: Annotated[
        str | None, Option(help="A second PACS domain, or a path, for the paper's guided training.")
    ] = None,
    epochs: Annotated[int | None, Option(help="By default, to suit the model and data.")] = None,
    batch_size: Annotated[int | None, Option(help="Over all processes together.")] = None,
    lr: Annotated[float | None, Option(help="The peak learning rate.")] = None,
    seed: options.Seed = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the last checkpoint.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in --out.")] = False,
    validation: Annotated[
        float | None, Option(help="The share held out to select an epoch; 0 keeps the last.")
    ] = None,
    groups: Annotated[
        str | None, Option(help="The column of subjects or series, each kept within one split.")
    ] = None,
    test: Annotated[str | None, Option(help="A path to test data, if it lies apart.")] = None,
    limit: Annotated[int | None, Option(help="Keep only this many training samples.")] = None,
    size: Annotated[int | None, Option(help="Resize images to this side.")] = None,
    mirror: Annotated[
        bool | None, Option(help="Mirror images at random, which must keep their class.")
    ] = None,
    label: options.Label = None,
    features: options.Features = None,
    ignore: options.Ignore = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    device: options.Device = None,
    precision: Annotated[
        str, Option("--precision", "--dtype", help="auto, float32, bfloat16 or float16.")
    ] = "auto",
    compile: Annotated[bool, Option("--compile", help="Use torch.compile.")] = False,
    cuda_graph: Annotated[bool, Option("--cuda-graph", help="Replay a recorded step.")] = False,
    workers: Annotated[int, Option(help="Processes that read data too large for memory.")] = 0,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Log to TensorBoard.")] = False,
    snapshots: Annotated[int, Option(help="Also keep the weights this many epochs apart.")] = 0,
    progress: options.Progress = True,
) -> None:
    """Train a model, and test it if the data has a test split."""
    import pde_nn
    from pde_nn._hardware import choose_device
    from pde_nn.methods.catalogue import as_method, method_name
    from pde_nn.models.catalogue import check_model_name
    from pde_nn.training.ranks import join_ranks
    from pde_nn.training.recorder import Output
    from pde_nn.training.run import agreed_seed
    from pde_nn.training.splitting import load

    if guide and method not in (None, "pde+paper"):
        raise ValueError(f"--guide trains a form of pde+paper, not {method}. Leave --method out.")
    chosen = pde_nn.methods.PDEPlusGuided(guide=guide) if guide else as_method(method or "pde+")
    check_model_name(model)
    shaped = _shaped(
        model,
        head=head,
        extra=extra,
        width=width,
        depth=depth,
        steps=steps,
        speed_limit=speed_limit,
    )
    short_name = Path(model.removeprefix("hub:")).name
    out = out or Path("runs", f"{Path(data).stem}-{short_name}-{method_name(chosen)}")
    stored = Output.checked(
        out, overwrite, resume=resume, tensorboard=False, snapshots=0
    ).stored_settings()
    seed = agreed_seed(seed, stored, join_ranks(choose_device(device)))
    loaded = load(
        data,
        model,
        stored,
        seed=seed,
        test=test,
        limit=limit,
        size=size,
        mirror=mirror,
        label=label,
        features=features or (),
        ignore=ignore or (),
        decimal=decimal,
        encoding=encoding,
        task=task,
        groups=groups,
    )
    run = pde_nn.train(
        loaded,
        shaped,
        chosen,
        epochs=epochs,
        batch_size=batch_size,
        lr=lr,
        validation=validation,
        seed=seed,
        out=out,
        resume=resume,
        overwrite=overwrite,
        progress=progress,
        tensorboard=tensorboard,
        snapshots=snapshots,
        device=device,
        precision=precision,
        compile=compile,
        cuda_graph=cuda_graph,
        workers=workers,
    )
    if os.environ.get("RANK", "0") == "0":
        _report(run, loaded, out, progress)


def _shaped(model: str, **options: Any) -> "str | Continuous":
    from pde_nn.models import Continuous

    given = {name: value for name, value in options.items() if value is not None}
    if given and model != "continuous":
        flag = next(iter(given)).replace("_", "-")
        raise ValueError(f"--{flag} shapes the continuous model, not {model}. Leave it out.")
    return Continuous(**given) if given else model


def _report(run: "Run", data: "Data", out: Path, progress: bool) -> None:
    from matplotlib.figure import Figure

    from pde_nn.checkpoints import RunFolder
    from pde_nn.cli.evaluate import report
    from pde_nn.data import load_dataset
    from pde_nn.evaluation.scoring import evaluate
    from pde_nn.models.plane import is_plane_flow
    from pde_nn.plots.flow import plot_model

    folder = RunFolder(out)
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    run.plot(figure.subplots())
    figure.savefig(folder.curves, dpi=130)
    if run.settings["data"]["validation_samples"]:
        print(f"Kept epoch {run.epoch} of {len(run.history)}.")
    data = load_dataset(data, like=run.model.schema)
    if run.settings["data"]["validation_samples"] and not data.test:
        report("Held-out", run.model.task, run.score)
    else:
        scored, seed = data.test or data.train, run.settings["seed"]
        metrics = evaluate(run.model, scored, seed=seed, progress=progress)
        report("Test" if data.test else "Training", run.model.task, metrics)
    print(f"Wrote the run to {folder.path}, and its learning curves to {folder.curves}.")
    if is_plane_flow(run.model):
        plot_model(run.model, data.train, figure=Figure()).savefig(folder.picture, dpi=130)
        print(f"Drew the model, its flow and its noise in {folder.picture}.")
