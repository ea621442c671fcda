"""`pde-nn compare`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pde_nn.cli import options

if TYPE_CHECKING:
    from pde_nn.evaluation.comparison.groups import Groups


def compare(
    runs: Annotated[
        list[Path], Argument(metavar="RUN...", help="Runs' folders, or result files (.json).")
    ],
    data: Annotated[
        str | None, Option(help="A name or a path. By default the runs' own test split.")
    ] = None,
    corruptions: Annotated[
        str,
        Option(help="generated, none, cifar10-c, cifar100-c, tiny-imagenet-c, or a folder."),
    ] = "generated",
    limit: Annotated[int, Option(help="Corrupt at most this many test images.")] = 10_000,
    baseline: Annotated[
        Path | None, Option(help="The run that mCE is relative to. By default those of erm.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="A new folder for the table, the figure and the result files.")
    ] = None,
    seed: options.Seed = None,
    device: options.Device = None,
    progress: options.Progress = True,
) -> None:
    """Score runs on the same clean and corrupted test data, in one table."""
    from pde_nn.evaluation.comparison import table
    from pde_nn.evaluation.comparison.groups import by_method
    from pde_nn.evaluation.comparison.scores import PARTS, scorer

    if out and out.exists() and (out.is_file() or any(out.iterdir())):
        raise FileExistsError(f"{out} exists already. Choose a new or empty folder for --out.")
    parts = () if corruptions == "none" else PARTS if out else ("corruptions",)
    settings = {"data": data, "source": corruptions, "limit": limit, "parts": parts}
    paths = list({path.resolve(): path for path in [baseline, *runs] if path}.values())
    results = scorer(seed, **settings, device=device, progress=progress).results(paths)
    groups = by_method(results)
    reference = results[:1] if baseline else groups.get("erm", [])
    rows = table.rows(groups, reference)
    print(table.markdown(rows))
    first = results[0]
    print(f"Percentages on {first['samples']:,} test samples of {first['test_data']}.", end=" ")
    if corrupted := first.get("corruptions"):
        print(f"Corruptions: {corrupted['source']}, {corrupted['samples']:,} images each.", end=" ")
    print("± is the standard deviation over runs.")
    for name, group in groups.items():
        if len(group) > 1:
            print(f"{name} is the mean of: {', '.join(result['run'] for result in group)}")
    if corrupted and not reference:
        print(
            "mCE needs a baseline. Add one run of `pde-nn train --method erm`, or name another "
            "with --baseline.",
            file=sys.stderr,
        )
    if out:
        _write(out, groups, rows)
        print(f"Wrote the table, the figure and a result file for each run to {out}.")


def _write(out: Path, groups: "Groups", rows: list[list[str]]) -> None:
    from pde_nn._files import write_json
    from pde_nn.data import write_table
    from pde_nn.evaluation.comparison import table
    from pde_nn.plots.comparison import accuracies

    out.mkdir(parents=True, exist_ok=True)
    (out / "table.md").write_text(table.markdown(rows), encoding="utf-8")
    results = [(name, result) for name, group in groups.items() for result in group]
    for number, (_, result) in enumerate(results, start=1):
        write_json(out / f"{number}-{Path(result['run']).name}.json", result)
    columns = table.columns(groups, ())
    write_table(
        out / "runs.csv",
        ["Method", "Run", *columns],
        [[name, r["run"], *(round(of(r), 2) for of in columns.values())] for name, r in results],
    )
    accuracies(table.accuracy_panels(groups)).savefig(out / "accuracy.png", dpi=130)
