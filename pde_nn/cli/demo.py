"""`pde-nn demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pde_nn.cli import options


def demo(
    out: Annotated[Path, Option(help="The folder for the three figures.")] = Path("demo"),
    seed: Annotated[int, Option(help="Fixes the data, the training and the paths.")] = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier figures.")] = False,
    progress: options.Progress = True,
) -> None:
    """Show the whole idea in three figures: a flow, its diffusion, and its own PDE."""
    import torch

    from pde_nn.demo import Demo

    # The networks are small, and torch's threads stall when one of their cores is taken.
    torch.set_num_threads(1)
    Demo(out, seed, progress=progress).run(overwrite=overwrite)
