"""`pde-nn predict`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pde_nn.cli import options


def predict(
    run: options.RunPath,
    inputs: Annotated[
        Path, Argument(metavar="INPUT", help="An image, a folder of images, a table, .npy or .npz.")
    ],
    more: Annotated[
        list[Path] | None, Argument(metavar="MORE", help="Further images or folders of them.")
    ] = None,
    out: Annotated[Path | None, Option(help="A CSV file to write. By default, print.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file at --out.")] = False,
    paths: options.Paths = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    device: options.Device = None,
    progress: options.Progress = True,
) -> None:
    """Predict the classes or targets of new samples.

    Each row of the CSV has the input, its class, that class's probability and its standard
    deviation across paths (spread), then the probability of every class. In regression it has each
    target's mean, and the standard deviation of its predictive law (spread).
    """
    from pde_nn.checkpoints.folder import load_network
    from pde_nn.data import read_inputs, write_table
    from pde_nn.data.inputs import read_pictures
    from pde_nn.evaluation.prediction import Sampling, path_statistics

    if out and out.exists() and not overwrite:
        raise FileExistsError(f"{out} exists already. Choose another name, or add --overwrite.")
    model = load_network(run, device)
    schema = model.schema
    assert schema is not None
    if more:
        names, samples = read_pictures([inputs, *more], schema)
    else:
        names, samples = read_inputs(inputs, schema, decimal=decimal, encoding=encoding)
    sampling = Sampling.of(model, samples, paths, steps, seed=seed)
    found = path_statistics(model, samples, sampling, progress)
    columns = {"input": names} | model.task.columns(*found, sampling.paths)
    rows = zip(*columns.values(), strict=True)
    write_table(out or sys.stdout, list(columns), rows, overwrite=overwrite)
    if out:
        print(f"Wrote {len(names):,} predictions to {out}.")
