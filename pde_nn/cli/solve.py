"""`pde-nn solve`: a transport equation under several σ, from formulas, arrays or an image."""

import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from pde_nn import solvers
from pde_nn.solvers import DEFAULT_SCHEME, PLOTS, PRESETS, SCHEME_NAMES, check_count

_FRAMES = 25


def solve(
    out: Annotated[Path, Option(help="The folder for the figure, the data and the table.")],
    preset: Annotated[
        str | None, Option(help=f"{', '.join(PRESETS)}. Other options override it.")
    ] = None,
    velocity: Annotated[
        str | None, Option(help='Two formulas in x, y and t, such as "-y,x", or a .npy file.')
    ] = None,
    terminal: Annotated[
        str | None, Option(help="u at the end time: a formula, a .npy file or an image.")
    ] = None,
    initial: Annotated[str | None, Option(help="u at t = 0, to run forward instead.")] = None,
    sigma: Annotated[
        str | None,
        Option(help='Numbers, formulas or .npy files, a solve for each; "(a,b)" sets each axis.'),
    ] = None,
    size: Annotated[
        str | None, Option(help="Cells: N or NX,NY. By default 128, or those of the input file.")
    ] = None,
    window: Annotated[
        str | None, Option(help="LOW,HIGH or XLOW,XHIGH,YLOW,YHIGH. By default -1,1.")
    ] = None,
    boundary: Annotated[
        str | None,
        Option(help="open (the default), periodic, reflecting or a number; two set each axis."),
    ] = None,
    scheme: Annotated[str, Option(help=", ".join(SCHEME_NAMES) + ".")] = DEFAULT_SCHEME,
    order: Annotated[int | None, Option(help="That of central: 2 to 12. By default 8.")] = None,
    end_time: Annotated[float, Option(help="The equation holds from t = 0 to here.")] = 1.0,
    dt: Annotated[float | None, Option(help="The longest step. By default it is chosen.")] = None,
    rtol: Annotated[
        float | None, Option(help="The error allowed to the steps, as a share of the range.")
    ] = None,
    unstable: Annotated[
        bool, Option("--unstable", help="Take a --dt past the limit, to watch it blow up.")
    ] = False,
    pad: Annotated[float | None, Option(help="The margin beyond open edges, a distance.")] = None,
    plot: Annotated[str, Option(help=", ".join(PLOTS) + ".")] = "field",
    gif: Annotated[bool, Option("--gif", help="Also animate each solve.")] = False,
    estimate_error: Annotated[
        bool, Option("--estimate-error", help="Add each solve's error to the table.")
    ] = False,
    device: Annotated[str | None, Option(help="Solve with torch, on cpu, cuda or mps.")] = None,
    dtype: Annotated[
        str | None, Option(help="float32 or float64, with --device. By default the widest it has.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an earlier solve's files in the folder.")
    ] = False,
) -> None:
    """Solve u_t + F.grad(u) + sigma^2/2 laplace(u) = 0 back from its terminal values."""
    from pde_nn.data.images import SUFFIXES
    from pde_nn.plots.sweep_report import report_files, write_report

    solvers.check_name("plot", plot, PLOTS)
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not nearest.is_dir():
        raise ValueError(f"{nearest} is a file. Give a folder for --out.")
    if (earlier := report_files(out)) and not overwrite:
        raise FileExistsError(f"{earlier[0]} exists. Choose another --out, or add --overwrite.")
    if terminal is not None and initial is not None:
        raise ValueError("Give --terminal or --initial, not both.")
    if preset is None and terminal is None and initial is None:
        raise ValueError('Give --terminal (such as "exp(-x^2)"), --initial or --preset.')
    base = solvers.Preset((0, 0), None, {"σ = 0": 0})
    if preset is not None:
        base = PRESETS[solvers.check_name("preset", preset, PRESETS)]()

    cells = None if size is None else _cells(size)
    known = initial if terminal is None else terminal
    start = base.terminal if known is None else _coefficient(known, cells)
    flow = base.velocity if velocity is None else _coefficient(velocity, cells)
    sigmas = base.sigmas
    if sigma is not None:
        sigmas = {f"σ = {item}": _sigma(item, cells) for item in _items(sigma)}
    cells = cells or _cells_of([start, flow, *sigmas.values()])
    edges = _numbers("--window", window, (2, 4)) if window else [*base.window]
    if window is None and known is not None and Path(known).suffix.lower() in SUFFIXES:
        edges = [edge * count / max(cells) for count in cells for edge in base.window]
    kinds: Any = [_number_or_text(kind) for kind in (boundary or base.boundary).split(",")]
    kinds = kinds[0] if len(kinds) == 1 else tuple(kinds)
    grid = solvers.Grid((edges[0], edges[1]), (edges[-2], edges[-1]), cells, kinds)
    direction = {"terminal" if initial is None else "initial": start}
    results = solvers.sweep(
        solvers.TransportEquation(flow, end_time=end_time, **direction),
        grid,
        sigmas,
        scheme=scheme,
        order=order,
        dt=dt,
        rtol=rtol,
        unstable=unstable,
        pad=pad,
        times=_FRAMES if gif else None,
        estimate_error=estimate_error,
        device=device,
        dtype=dtype,
        progress=True,
    )
    table, written = write_report(results, out, plot)
    print(table)
    print("Wrote", ", ".join(map(str, written)))


def _items(text: str) -> list[str]:
    """Splits at the commas that are outside brackets."""
    items, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items]


def _coefficient(text: str, cells: tuple[int, int] | None) -> Any:
    """A formula stays text; a file becomes an array."""
    from pde_nn.data.fields import FIELD_SUFFIXES, read_field

    if Path(text).suffix.lower() in FIELD_SUFFIXES and Path(text).is_file():
        return read_field(Path(text), cells)
    items = _items(text)
    if not any(re.search(r"[^\d.]\.[A-Za-z]\w*$|\.[A-Za-z]{3,4}$", item) for item in items):
        return text
    if len(items) > 1:
        return [_coefficient(item, cells) for item in items]
    if not Path(text).is_file():
        raise FileNotFoundError(f"There is no file {text!r}. Give a formula, a .npy or an image.")
    raise ValueError(f"Cannot read {text}. Give one of: {', '.join(FIELD_SUFFIXES)}.")


def _sigma(text: str, cells: tuple[int, int] | None) -> Any:
    value = _number_or_text(text)
    return _coefficient(value, cells) if isinstance(value, str) else value


def _cells(text: str) -> tuple[int, int]:
    counts = _numbers("--size", text.lower().replace("x", ","), (1, 2))
    whole = [check_count("--size", int(n) if n.is_integer() else n, least=4) for n in counts]
    return solvers.Grid((0, 1), (0, 1), (whole[0], whole[-1])).shape


def _cells_of(coefficients: list[Any]) -> tuple[int, int]:
    parts = [part for c in coefficients for part in (c if isinstance(c, list) else [c])]
    return next((part.shape[-2:] for part in parts if getattr(part, "ndim", 0) > 1), (128, 128))


def _numbers(option: str, text: str, counts: tuple[int, int]) -> list[float]:
    """Each may be a formula with no variable, such as 2*pi."""
    unknown = np.array(np.nan)
    try:
        values = [float(value) for value in solvers.Formula(text)(unknown, unknown, np.nan)]
    except ValueError:
        values = []
    if len(values) not in counts or not np.isfinite(values).all():
        raise ValueError(
            f"{option} {text!r} is not allowed. Give {counts[0]} or {counts[1]} numbers, with "
            "commas between."
        )
    return values


def _number_or_text(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text.strip()
