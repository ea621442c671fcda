"""`pde-nn corrupt`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pde_nn.cli import options
from pde_nn.solvers import check_count, check_name


def corrupt(
    out: Annotated[Path, Option(help="The folder to write.")],
    images: Annotated[
        Path | None, Argument(metavar="INPUT", help="An image, or a folder of images.")
    ] = None,
    data: Annotated[
        str | None, Option(help="In place of INPUT: a data set, whose test split is corrupted.")
    ] = None,
    corruption: Annotated[
        list[str] | None,
        Option(help="Such as fog,snow, or benchmark, noises, extras or all. [default: benchmark]"),
    ] = None,
    severity: Annotated[list[str] | None, Option(help="Such as 1,5. [default: 1,2,3,4,5]")] = None,
    seed: options.Seed = None,
    limit: Annotated[int | None, Option(help="Corrupt only the first so many images.")] = None,
    size: Annotated[int | None, Option(help="Resize a data set's images to this side.")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace what this command wrote to --out.")
    ] = False,
    progress: options.Progress = True,
) -> None:
    """Write corrupted copies of images.

    INPUT gives OUT/CORRUPTION/SEVERITY/NAME.png, each at its own size. --data gives
    OUT/CORRUPTION.npy and labels.npy.
    """
    from pde_nn.data import NAMES, load_dataset
    from pde_nn.data.folders import existing
    from pde_nn.vision.corruptions import SEVERITIES, writing
    from pde_nn.vision.corruptions.generator import settle_seed

    if (images is None) == (data is None):
        raise ValueError("Give either an image or folder, or a data set with --data.")
    levels = _chosen("severity", severity, {str(level): (level,) for level in SEVERITIES})
    plan = writing.Plan(
        _corruptions(corruption), tuple(sorted(levels)) or SEVERITIES, settle_seed(seed)
    )
    limit = None if limit is None else check_count("limit", limit)
    out = out.expanduser()
    if data is not None:
        writing.check_out(out, None if data in NAMES else Path(data).expanduser(), overwrite)
        loaded = load_dataset(data, size=size)
        count = writing.write_arrays(
            loaded, plan, out, limit=limit, overwrite=overwrite, progress=progress
        )
    else:
        assert images is not None
        if str(images) in NAMES and not images.exists():
            raise ValueError(f"There is no file or folder {images}. Did you mean --data {images}?")
        if size is not None:
            raise ValueError(f"--size {size} is for --data; files keep their size. Leave it out.")
        source = existing(images.expanduser())
        writing.check_out(out, source, overwrite)
        count = writing.write_files(
            source, plan, out, limit=limit, overwrite=overwrite, progress=progress
        )
    print(
        f"Wrote {count * len(plan.sets):,} generated images to {out}: {count:,} for each "
        f"corruption and severity, with seed {plan.seed}."
    )


def _corruptions(given: list[str] | None) -> tuple[str, ...]:
    from pde_nn.vision.corruptions import BENCHMARK, EXTRAS, NOISES

    every = BENCHMARK + EXTRAS
    groups = {"benchmark": BENCHMARK, "noises": NOISES, "extras": EXTRAS, "all": every}
    chosen = _chosen("corruption", given, {name: (name,) for name in every} | groups)
    return tuple(name for name in every if name in chosen) or BENCHMARK


def _chosen(what: str, given: list[str] | None, meanings: dict[str, tuple]) -> set:
    """What an option's words stand for. It may be repeated, or hold a list with commas."""
    words = [word.strip() for text in given or () for word in text.split(",")]
    return {item for word in words for item in meanings[check_name(what, word, meanings)]}
