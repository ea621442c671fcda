"""`pde-nn solve`: a transport equation under several σ, from formulas, arrays or an image."""

import csv
import io
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pde_nn.solvers import check_count, check_name

if TYPE_CHECKING:
    from pde_nn.solvers import Sweep

_PLOTS = ("field", "contour", "surface", "streamlines", "sigma", "spectrum", "smoothness")
_IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
_OUTPUTS = re.compile(r"solution\.png|smoothness\.csv|solution-\d+\.(npz|gif)")
_FRAMES = 25


def solve(
    out: Annotated[Path, Option(help="The folder for the figure, the data and the table.")],
    preset: Annotated[
        str | None, Option(help="rotation, shear, vortex or random. Other options override it.")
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
    scheme: Annotated[str, Option(help="weno5, upwind or central.")] = "weno5",
    order: Annotated[int | None, Option(help="That of central: 2 to 12. By default 8.")] = None,
    end_time: Annotated[float, Option(help="The equation holds from t = 0 to here.")] = 1.0,
    dt: Annotated[float | None, Option(help="The longest step. By default it is chosen.")] = None,
    pad: Annotated[float | None, Option(help="The margin beyond open edges, a distance.")] = None,
    plot: Annotated[str, Option(help=", ".join(_PLOTS) + ".")] = "field",
    gif: Annotated[bool, Option("--gif", help="Also animate each solve.")] = False,
    estimate_error: Annotated[
        bool, Option("--estimate-error", help="Add each solve's error to the table.")
    ] = False,
    device: Annotated[str | None, Option(help="Solve with torch, on cpu or cuda.")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an earlier solve's files in the folder.")
    ] = False,
) -> None:
    """Solve u_t + F.grad(u) + sigma^2/2 laplace(u) = 0 back from its terminal values."""
    from pde_nn.solvers import PRESETS, Grid, Preset, TransportEquation, sweep

    check_name("plot", plot, _PLOTS)
    earlier = _earlier_outputs(out, overwrite)
    if terminal is not None and initial is not None:
        raise ValueError("Give --terminal or --initial, not both.")
    if preset is None and terminal is None and initial is None:
        raise ValueError('Give --terminal (such as "exp(-x^2)"), --initial or --preset.')
    base = Preset((0, 0), None, {"σ = 0": 0})
    if preset is not None:
        base = PRESETS[check_name("preset", preset, PRESETS)]()

    cells = None if size is None else _cells(size)
    known = initial if terminal is None else terminal
    start = base.terminal if known is None else _coefficient(known, cells)
    flow = base.velocity if velocity is None else _coefficient(velocity, cells)
    sigmas = base.sigmas if sigma is None else _sigmas(sigma, cells)
    cells = cells or _cells_of([start, flow, *sigmas.values()])
    edges = _numbers("--window", window, (2, 4)) if window else [*base.window]
    if window is None and known is not None and known.lower().endswith(_IMAGES):
        edges = [edge * count / max(cells) for count in cells for edge in base.window]
    kinds: Any = [_boundary(kind) for kind in (boundary or base.boundary).split(",")]
    kinds = kinds[0] if len(kinds) == 1 else tuple(kinds)
    grid = Grid((edges[0], edges[1]), (edges[-2], edges[-1]), cells, kinds)
    direction = {"terminal" if initial is None else "initial": start}
    results = sweep(
        TransportEquation(flow, end_time=end_time, **direction),
        grid,
        sigmas,
        scheme=scheme,
        order=order,
        dt=dt,
        pad=pad,
        times=_FRAMES if gif else None,
        estimate_error=estimate_error,
        device=device,
        progress=True,
    )
    written = _write(results, out, plot, gif)
    for stale in set(earlier) - set(written):
        stale.unlink()
    print("Wrote", ", ".join(map(str, written)))


def _earlier_outputs(out: Path, overwrite: bool) -> list[Path]:
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not nearest.is_dir():
        raise ValueError(f"{nearest} is a file. Give a folder for --out.")
    earlier = sorted(path for path in out.glob("*") if _OUTPUTS.fullmatch(path.name))
    if earlier and not overwrite:
        raise FileExistsError(f"{earlier[0]} exists. Choose another --out, or add --overwrite.")
    return earlier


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
    if Path(text).suffix.lower() in (".npy", *_IMAGES) and Path(text).is_file():
        values = _read(Path(text), cells)
        if values.ndim == 3 and values.shape[2] <= 4 < values.shape[0]:
            raise ValueError(
                f"{text} has shape {values.shape}, with its components last. Put them first, as "
                "numpy.moveaxis(array, -1, 0) does."
            )
        return values
    items = _items(text)
    if not any(re.search(r"[^\d.]\.[A-Za-z]\w*$|\.[A-Za-z]{3,4}$", item) for item in items):
        return text
    if len(items) > 1:
        return [_coefficient(item, cells) for item in items]
    if not Path(text).is_file():
        raise FileNotFoundError(f"There is no file {text!r}. Give a formula, a .npy or an image.")
    raise ValueError(f"Cannot read {text}. Give a .npy file, or an image: {', '.join(_IMAGES)}.")


def _read(path: Path, cells: tuple[int, int] | None) -> Any:
    """An array as it is, or an image's brightness from 0 to 1, upright and resized to `cells`."""
    import numpy as np
    from PIL import Image, ImageOps

    try:
        if path.suffix.lower() == ".npy":
            return np.lib.format.open_memmap(path, mode="r")
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            image = Image.open(path)
        with image:
            upright = ImageOps.exif_transpose(image)
    except (ValueError, OSError, Image.DecompressionBombError, Warning) as error:
        raise ValueError(
            f"Cannot read {path} ({error}). Give an image, or numbers saved by numpy.save."
        ) from None
    white = 65535 if upright.mode.startswith("I") else 1 if upright.mode == "F" else 255
    if white == 255:
        paper = Image.new("RGBA", upright.size, "white")
        upright = Image.alpha_composite(paper, upright.convert("RGBA")).convert("L")
    grey = Image.fromarray(np.asarray(upright, dtype=np.float32) / white)
    shrink = min(1.0, 256 / max(grey.size))
    width, height = cells or (max(4, round(shrink * side)) for side in grey.size)
    return np.asarray(grey.resize((width, height), Image.Resampling.BILINEAR))[::-1].T


def _sigmas(text: str, cells: tuple[int, int] | None) -> dict[str, Any]:
    sigmas: dict[str, Any] = {}
    for item in _items(text):
        try:
            sigmas[f"σ = {item}"] = float(item)
        except ValueError:
            sigmas[f"σ = {item}"] = _coefficient(item, cells)
    return sigmas


def _cells(text: str) -> tuple[int, int]:
    from pde_nn.solvers import Grid

    counts = _numbers("--size", text.lower().replace("x", ","), (1, 2))
    whole = [check_count("--size", int(n) if n.is_integer() else n, least=4) for n in counts]
    return Grid((0, 1), (0, 1), (whole[0], whole[-1])).shape


def _cells_of(coefficients: list[Any]) -> tuple[int, int]:
    parts = [part for c in coefficients for part in (c if isinstance(c, list) else [c])]
    return next((part.shape[-2:] for part in parts if getattr(part, "ndim", 0) > 1), (128, 128))


def _numbers(option: str, text: str, counts: tuple[int, int]) -> list[float]:
    """Each may be a formula with no variable, such as 2*pi."""
    import numpy as np

    from pde_nn.solvers import Formula

    unknown = np.array(np.nan)
    try:
        values = [float(value) for value in Formula(text)(unknown, unknown, np.nan)]
    except ValueError:
        values = []
    if len(values) not in counts or not np.isfinite(values).all():
        raise ValueError(
            f"{option} {text!r} is not allowed. Give {counts[0]} or {counts[1]} numbers, with "
            "commas between."
        )
    return values


def _boundary(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text.strip()


def _write(results: "Sweep", out: Path, plot: str, gif: bool) -> list[Path]:
    import matplotlib

    matplotlib.use("Agg")
    import matplotlib.pyplot as plt

    from pde_nn.solvers import new_file

    written = [out / "solution.png", out / "smoothness.csv"]
    for number, solution in enumerate(results, 1):
        written.append(out / f"solution-{number}.npz")
        solution.save(written[-1], overwrite=True)
        if gif:
            written.append(out / f"solution-{number}.gif")
            solution.animate(written[-1], overwrite=True)
    rows = _table(results)
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    with new_file(written[1], overwrite=True) as file:
        file.write(text.getvalue().encode("utf-8-sig"))  # the mark tells spreadsheets it is UTF-8
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(w) for cell, w in zip(row, widths, strict=True)).rstrip())
    figure = results.plot(plot)
    with new_file(written[0], overwrite=True) as file:
        figure.savefig(file, format="png", dpi=130)
    plt.close(figure)
    return written


def _table(results: "Sweep") -> list[list[str]]:
    import numpy as np

    measures = ["max_gradient", "total_variation", "mean_wavenumber"]
    several, estimated = results[0].u.ndim == 3, results[0].error is not None
    rows = [["file", "sigma", *["field"] * several, *measures, *["error"] * estimated]]
    for number, (name, solution) in enumerate(zip(results.names, results, strict=True), 1):
        smoothness = solution.smoothness()
        columns = np.array([np.atleast_1d(getattr(smoothness, m)) for m in measures])
        # A spreadsheet would run a cell that starts like a formula; such a name keeps its "σ = ".
        label = re.sub(r"^σ = (?=[\w.(])", "", name).replace("σ", "sigma")
        for field, values in enumerate(columns.T):
            error = [f"{solution.error:.1e}"] if estimated else []
            numbers = [f"{value:.5g}" for value in values]
            rows.append(
                [f"solution-{number}.npz", label, *[str(field)] * several, *numbers, *error]
            )
    return rows
