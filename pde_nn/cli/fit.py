"""`pde-nn fit`."""

import runpy
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pde_nn.cli import options


def fit(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...", help="Tables with a row for each time. A blank row ends a series."
        ),
    ],
    out: Annotated[Path, Option(help="The folder for the SDE and its figure.")],
    dt: Annotated[float | None, Option(help="The time from one row to the next.")] = None,
    time: Annotated[str | None, Option(help="In place of --dt, the column of times.")] = None,
    series: Annotated[str | None, Option(help="A column that tells series apart.")] = None,
    inputs: Annotated[
        list[str] | None, Option(help="A column of known forcing. Repeatable.")
    ] = None,
    snapshots: Annotated[
        bool, Option("--snapshots", help="The rows of each --time are a population, with no paths.")
    ] = False,
    model: Annotated[
        Path | None, Option(help="A Python file to run, which names your SDELayer `model`.")
    ] = None,
    hidden: Annotated[int, Option(help="Coordinates of --model that are not observed.")] = 0,
    measurement_noise: Annotated[
        float | None, Option(help="The errors' standard deviation, if it is known.")
    ] = None,
    device: Annotated[str | None, Option(help="Such as cuda. By default the CPU.")] = None,
    sigma: Annotated[str, Option(help="The G to store: learned or constant.")] = "learned",
    blocks: Annotated[
        int, Option(min=0, max=20, help="Contiguous blocks to hold out in turn; 0 for none.")
    ] = 3,
    seed: options.Seed = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the SDE in --out.")] = False,
    ignore: options.Ignore = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Learn dh = F dt + G dW from measured series, and draw F and G.

    Columns without a header are named 1, 2, and so on.
    """
    from matplotlib.figure import Figure

    from pde_nn.data.options import Options
    from pde_nn.fitting.fit import fit_sde
    from pde_nn.fitting.report import compare_noises, estimates
    from pde_nn.fitting.tables import read_populations, read_series
    from pde_nn.plots.flow import plot_model
    from pde_nn.solvers import new_file

    reading = Options(ignore=tuple(ignore or ()), decimal=decimal, encoding=encoding)
    picture = out.expanduser() / "sde.png"
    if picture.exists() and not overwrite:
        raise FileExistsError(f"{picture} exists already. Choose another --out, or --overwrite.")
    data: Any
    if snapshots:
        data = read_populations(files, time, reading)
        given = {"snapshots": data, "dt": dt, "inputs": inputs or None, "series": series}
        print(f"Fitting {len(data)} snapshots of {sum(map(len, data.values())):,} rows in all.")
    else:
        data, notes = read_series(files, dt, time, series, reading, inputs or ())
        given = {"series": data}
        print(*notes, f"Fitting {(~data.first).sum():,} transitions.", sep="\n", flush=True)
    own = _model_in(model) if model else None
    shared: dict[str, Any] = {"measurement_noise": measurement_noise, "device": device}
    layer = fit_sde(
        **given, **shared, model=own, hidden=hidden, sigma=sigma, seed=seed,
        out=out, overwrite=overwrite,
    )  # fmt: skip
    with new_file(picture, overwrite=True) as file:
        plot_model(layer, data, figure=Figure()).savefig(file, format="png", dpi=130)
    print(f"Wrote the SDE to {out}, and drew it in {picture}.")
    print(estimates(layer, None if snapshots else data.names), flush=True)
    if blocks and not (snapshots or model):
        print(compare_noises(data, blocks, **shared))


def _model_in(path: Path) -> Any:
    if "model" not in (names := runpy.run_path(str(path.expanduser()))):
        raise ValueError(f"{path} defines no `model`. End it with: model = pde_nn.SDELayer(f, g)")
    return names["model"]
