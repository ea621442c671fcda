"""`pde-nn solve`: a transport equation under several σ, from formulas, arrays or an image."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from pde_nn import solvers
from pde_nn.cli.solve_input import posed
from pde_nn.solvers import DEFAULT_SCHEME, PLOTS, PRESETS, SCHEME_NAMES

_FRAMES = 25


def solve(
    context: Context,
    out: Annotated[Path, Option(help="The folder for the figure, the data and the table.")],
    preset: Annotated[
        str | None, Option(help=f"{', '.join(PRESETS)}. Other options override it.")
    ] = None,
    velocity: Annotated[
        str | None,
        Option(help='F: formulas in x, y, z and t, such as "-y,x", or .npy or .nc files.'),
    ] = None,
    terminal: Annotated[
        str | None, Option(help="u at the end time: a formula, a .npy or .nc file, or an image.")
    ] = None,
    initial: Annotated[str | None, Option(help="u at t = 0, to carry values forward.")] = None,
    density: Annotated[
        str | None,
        Option(help='p at t = 0, to move mass forward. It may be "point(0.2,0.1,mass=2)".'),
    ] = None,
    source: Annotated[
        str | None, Option(help="s: what is added in a unit of time. It may be a point too.")
    ] = None,
    decay: Annotated[str | None, Option(help="k: the rate at which the answer decays.")] = None,
    sigma: Annotated[
        str | None,
        Option(
            help='Numbers, formulas or files, a solve for each; "(a,b)" sets each axis, and '
            '"((a,b),(c,d))" is a matrix by rows.'
        ),
    ] = None,
    diffusivity: Annotated[
        str | None,
        Option(help="D in Fick's form, div(D grad u), in place of --sigma and written as it is."),
    ] = None,
    steady: Annotated[
        bool | None,
        Option("--steady/--no-steady", help="Find the state that it settles to."),
    ] = None,
    dimensions: Annotated[
        int | None, Option(help="1, 2 or 3. By default 2, or those of the input file.")
    ] = None,
    size: Annotated[
        str | None,
        Option(
            help="Cells: N, NX,NY or NX,NY,NZ. By default 128, 48 in a box, or those of a file."
        ),
    ] = None,
    window: Annotated[
        str | None, Option(help="LOW,HIGH, or XLOW,XHIGH,YLOW,YHIGH and so on. By default -1,1.")
    ] = None,
    boundary: Annotated[
        str | None,
        Option(
            help="open (the default), periodic, reflecting, outflow, a held value or "
            '"flux(2,exchange=5,outside=20)". Several set each axis, or the ends of a line. '
            '"reflecting,left=1,obstacles=0" names sides, and "top={x<0:1,x>=0:outflow}" has parts.'
        ),
    ] = None,
    obstacles: Annotated[
        str | None,
        Option(help="Where nothing enters: a formula, a file, or the dark parts of an image."),
    ] = None,
    scheme: Annotated[str, Option(help=", ".join(SCHEME_NAMES) + ".")] = DEFAULT_SCHEME,
    order: Annotated[int | None, Option(help="That of central: 2 to 12. By default 8.")] = None,
    end_time: Annotated[
        float, Option(help="The equation holds from t = 0 to here. A preset has its own.")
    ] = 1.0,
    dt: Annotated[float | None, Option(help="The longest step. By default it is chosen.")] = None,
    rtol: Annotated[
        float | None, Option(help="The error allowed, as a share of the range. By default 0.01.")
    ] = None,
    effort: Annotated[float, Option(help="Multiplies the budget of work for refining.")] = 1.0,
    unstable: Annotated[
        bool, Option("--unstable", help="Take a --dt past the limit, to watch it blow up.")
    ] = False,
    pad: Annotated[float | None, Option(help="The margin beyond open edges, a distance.")] = None,
    plot: Annotated[str, Option(help=", ".join(PLOTS) + ".")] = "field",
    gif: Annotated[bool, Option("--gif", help="Also animate each solve.")] = False,
    estimate_error: Annotated[
        bool, Option("--estimate-error", help="Measure the error of an explicit scheme too.")
    ] = False,
    device: Annotated[str | None, Option(help="Solve with torch, on cpu, cuda or mps.")] = None,
    dtype: Annotated[
        str | None, Option(help="float32 or float64, with --device. By default the widest it has.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an earlier solve's files in the folder.")
    ] = False,
) -> None:
    """Follow paths dh = F dt + G dW on a grid, with D = GG'/2 and G given by --sigma.

    \b
    --terminal  u_t + F.grad(u) + D:grad(grad(u)) - ku + s = 0, back to t = 0
    --initial   u_t + F.grad(u) = D:grad(grad(u)) - ku + s
    --density   p_t + div(Fp) = div(div(Dp)) - kp + s, which keeps mass
    """
    from pde_nn.plots.sweep_report import report_files, write_report

    solvers.check_name("plot", plot, PLOTS)
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not nearest.is_dir():
        raise ValueError(f"{nearest} is a file. Give a folder for --out.")
    if (earlier := report_files(out)) and not overwrite:
        raise FileExistsError(f"{earlier[0]} exists. Choose another --out, or add --overwrite.")
    terms = {"terminal": terminal, "initial": initial, "density": density}
    terms |= {"velocity": velocity, "source": source, "decay": decay}
    terms |= {"sigma": sigma, "diffusivity": diffusivity}
    problem = posed(preset, terms, dimensions, size, window, boundary, obstacles)
    steady = problem.steady if steady is None else steady
    stepping: dict[str, Any] = {
        "scheme": None if scheme == DEFAULT_SCHEME else scheme,
        "order": order,
        "dt": dt,
        "unstable": unstable or None,
        "estimate_error": estimate_error or None,
    }
    timed = getattr(context.get_parameter_source("end_time"), "name", None) == "COMMANDLINE"
    if steady:
        _refuse_for_steady(
            stepping | {"end_time": timed or None, "gif": gif or None}, problem.steady
        )
    elif timed:
        problem = replace(problem, end_time=end_time)
    stepping["times"] = _FRAMES if gif else None
    grid = problem.grid()
    solvers.check_plot("plot", plot, grid.ndim)
    results = solvers.sweep(
        problem.equation(),
        grid,
        problem.sigmas,
        steady=steady,
        rtol=rtol,
        effort=effort,
        pad=pad,
        device=device,
        dtype=dtype,
        progress=True,
        **{name: value for name, value in stepping.items() if value is not None},
    )
    table, written = write_report(results, out, plot)
    print(table)
    print("Wrote", ", ".join(map(str, written)))


def _refuse_for_steady(options: dict[str, Any], from_preset: bool) -> None:
    for name, value in options.items():
        if value is not None:
            raise ValueError(
                f"--{name.replace('_', '-')} is for a solve through time, and this is a steady "
                f"state. Leave it out, or {'add --no-steady' if from_preset else 'drop --steady'}."
            )
