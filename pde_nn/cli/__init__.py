"""The `pde-nn` command. Each command imports what it needs when it runs, to start quickly."""

import sys
import warnings
from typing import Annotated

import typer

from pde_nn import __version__
from pde_nn.cli import compare, corrupt, demo, evaluate, fit, lessons, predict, solve, train
from pde_nn.cli.console import print_any_character

app = typer.Typer(
    help="Solve transport equations, train PDE+ networks, and check one against the other.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command, _summary in (
    (demo.demo, "Show the whole idea in three figures."),
    (solve.solve, "Solve a transport equation under several sigma."),
    (train.train, "Train a model of classes or of numbers."),
    (evaluate.evaluate, "Score a trained model."),
    (predict.predict, "Answer for new samples."),
    (fit.fit, "Learn an SDE from observed series."),
    (corrupt.corrupt, "Write corrupted copies of images."),
    (compare.compare, "Score runs on clean and corrupted data, in one table."),
    (lessons.lessons, "Write the course of eleven notebooks."),
):
    app.command(short_help=_summary)(_command)


@app.callback(invoke_without_command=True)
def _version(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        print(f"pde-nn {__version__}")
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    """Run a command; bad input ends in one message and a failing status."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    print_any_character()
    try:
        app(arguments, prog_name="pde-nn")
    except (ValueError, OSError, FloatingPointError, MemoryError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
