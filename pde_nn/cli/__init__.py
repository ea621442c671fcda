"""The `pde-nn` command. Each command imports what it needs when it runs, to start quickly."""

import sys
import warnings

import typer

from pde_nn.cli import compare, corrupt, demo, evaluate, predict, solve, train

app = typer.Typer(
    help="Solve transport equations, train PDE+ networks, and check one against the other.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    demo.demo,
    solve.solve,
    train.train,
    evaluate.evaluate,
    predict.predict,
    corrupt.corrupt,
    compare.compare,
):
    app.command()(_command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command; bad input ends in one message and a failing status."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        app(arguments, prog_name="pde-nn")
    except (ValueError, OSError, FloatingPointError, MemoryError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
