"""A sweep as a folder: its figure, its table of smoothness, and each solution."""

import re
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from tabulate import tabulate

from pde_nn.data import write_table
from pde_nn.solvers import Solution, Sweep, new_file, to_numpy

_FILES = re.compile(r"solution\.png|smoothness\.csv|solution-\d+\.(npz|gif)")
_MEASURES = ("max_gradient", "total_variation", "mean_wavenumber")


def report_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if _FILES.fullmatch(path.name))


def write_report(results: Sweep, folder: Path, plot: str) -> tuple[str, list[Path]]:
    """Replaces any earlier report, and returns the table as text and the files written.

    A solution with snapshots is also animated. The figure is drawn without a window.
    """
    written, rows = [folder / "solution.png", folder / "smoothness.csv"], []
    for number, (name, solution) in enumerate(zip(results.names, results, strict=True), 1):
        written.append(path := folder / f"solution-{number}.npz")
        solution.save(path, overwrite=True)
        if len(solution.times):
            written.append(path.with_suffix(".gif"))
            solution.animate(written[-1], overwrite=True)
        # A spreadsheet would run a cell that starts like a formula; such a name keeps its "σ = ".
        label = re.sub(r"^[σD] = (?=[\w.(])", "", name).replace("σ", "sigma")
        noise = "diffusivity" if name.startswith("D = ") else "sigma"
        rows += [{"file": path.name, noise: label, **row} for row in _measures(solution)]
    write_table(written[1], list(rows[0]), [list(row.values()) for row in rows], overwrite=True)
    plt.switch_backend("Agg")
    with new_file(written[0], overwrite=True) as file:
        results.plot(plot).savefig(file, format="png", dpi=130)
    plt.close()
    for stale in set(report_files(folder)) - set(written):
        stale.unlink()
    return tabulate(rows, "keys", "plain", disable_numparse=True), written


def _measures(solution: Solution) -> Iterator[dict[str, str]]:
    """A row for each field."""
    smoothness = solution.smoothness()
    error = {} if solution.error is None else {"error": f"{solution.error:.1e}"}
    columns = {measure: getattr(smoothness, measure) for measure in _MEASURES}
    if solution.form == "density":
        columns["mass"] = to_numpy(solution.mass)
    for side, masses in solution.absorbed.items():
        if not solution.grid.named_sides[side.partition(":")[0]].keeps_mass:
            columns[f"absorbed_{side}"] = to_numpy(masses[-1] if len(solution.times) else masses)
    for k, values in enumerate(np.column_stack(list(columns.values()))):
        field = {"field": str(k)} if solution.u.ndim > solution.grid.ndim else {}
        yield field | {m: f"{v:.5g}" for m, v in zip(columns, values, strict=True)} | error
