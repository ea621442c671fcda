"""`pde-nn evaluate`."""

import json
import warnings
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pde_nn.cli import options

if TYPE_CHECKING:
    from pde_nn.tasks import Task


def evaluate(
    run: options.RunPath,
    data: Annotated[
        str | None, Option(help="A name or a path. By default the run's own test split.")
    ] = None,
    paths: options.Paths = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    label: options.Label = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    device: options.Device = None,
    as_json: Annotated[bool, Option("--json", help="Print the metrics as JSON.")] = False,
    progress: options.Progress = True,
) -> None:
    """Measure a trained model on labelled data. `pde-nn compare` also does so under corruptions."""
    import pde_nn
    from pde_nn.checkpoints.folder import RunFolder, load_network
    from pde_nn.evaluation.scoring import was_trained_on

    model = load_network(run, device)
    origin: dict[str, Any] | None = {"source": data}
    if data is None:
        origin = RunFolder(run).read_settings().get("data_origin")
    if origin is None:
        raise ValueError(f"{run} was trained on data from Python. Name test data with --data.")
    given = {"label": label, "decimal": decimal, "encoding": encoding}
    origin = {"seed": seed} | origin | {key: value for key, value in given.items() if value}
    loaded = pde_nn.load_dataset(**origin, like=model.schema)
    seen = loaded.test is None and (data is None or was_trained_on(model, loaded))
    if seen:
        warnings.warn(
            f"{loaded.name} has no test split, so this scores the samples that the model was "
            "trained on. Name other data with --data.",
            stacklevel=1,
        )
    scored = loaded.train if seen else loaded
    metrics = pde_nn.evaluate(model, scored, paths=paths, steps=steps, seed=seed, progress=progress)
    if as_json:
        print(json.dumps(asdict(metrics), indent=2))
        return
    report("Training" if seen else "Test", model.task, metrics)


def report(split: str, task: "Task", metrics: Any) -> None:
    noise = f"mean of up to {metrics.paths} paths" if metrics.paths else "diffusion off"
    steps = f", {metrics.steps} steps" if metrics.steps else ""
    headline, details = task.summary(metrics)
    print(f"{split} {headline} on {metrics.samples:,} samples ({noise}{steps}).\n{details}")
