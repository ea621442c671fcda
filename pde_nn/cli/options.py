"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

RunPath = Annotated[Path, Argument(metavar="RUN", help="A folder that `pde-nn train` wrote.")]
Seed = Annotated[int | None, Option(help="Fixes every random draw.")]
Device = Annotated[str | None, Option(help="Such as cpu, cuda:1 or mps. [default: cuda, or cpu]")]
Progress = Annotated[bool, Option(help="Show a progress bar.")]
Paths = Annotated[
    int | None,
    Option(help="Noisy paths to average; 0 turns diffusion off. [default: 16 to 64; for images 0]"),
]
Steps = Annotated[int | None, Option(help="Steps a stage, for a continuous model.")]
Label = Annotated[
    str | None,
    Option(
        help="A table's column of classes, or targets as a,b. [default: 'label', else the last]"
    ),
]
Features = Annotated[
    list[str] | None, Option(help="A table's column to learn from. May be repeated. [default: all]")
]
Ignore = Annotated[list[str] | None, Option(help="A table's column to leave out. May be repeated.")]
Decimal = Annotated[str | None, Option(help="A table's decimal mark, if it is in doubt.")]
Encoding = Annotated[str | None, Option(help="A table's encoding, if it is unusual.")]
