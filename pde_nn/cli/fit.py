"""`pde-nn fit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pde_nn.cli import options


def fit(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="Tables with a row for each time. A blank row is a gap."),
    ],
    out: Annotated[Path, Option(help="The folder for the SDE and its figure.")],
    dt: Annotated[float | None, Option(help="The time from one row to the next.")] = None,
    time: Annotated[str | None, Option(help="In place of --dt, the column of times.")] = None,
    series: Annotated[str | None, Option(help="A column that tells series apart.")] = None,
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
    """Learn dh = F(h) dt + G(h) dW from observed series, and draw F and G.

    Columns without a header are named 1, 2, and so on.
    """
    from matplotlib.figure import Figure

    from pde_nn.data.options import Options
    from pde_nn.data.series_files import read_series
    from pde_nn.plots.flow import plot_model
    from pde_nn.solvers import new_file
    from pde_nn.training.fit_sde import fit_sde
    from pde_nn.training.noise_comparison import compare_noises

    reading = Options(ignore=tuple(ignore or ()), decimal=decimal, encoding=encoding)
    data, notes = read_series(files, dt, time, series, reading)
    print(*notes, f"Fitting {len(data):,} transitions.", sep="\n", flush=True)
    picture = out.expanduser() / "sde.png"
    if picture.exists() and not overwrite:
        raise FileExistsError(f"{picture} exists already. Choose another --out, or --overwrite.")
    layer = fit_sde(data, sigma=sigma, seed=seed, out=out, overwrite=overwrite)
    with new_file(picture, overwrite=True) as file:
        plot_model(layer, data, figure=Figure()).savefig(file, format="png", dpi=130)
    print(f"Wrote the SDE with {sigma} G to {out}, and drew it in {picture}.", flush=True)
    if blocks:
        print(compare_noises(data, blocks))
