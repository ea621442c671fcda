"""What the command prints of a fit."""

import warnings
from typing import Any

import numpy as np
from tabulate import tabulate

from pde_nn.data.options import printable
from pde_nn.fitting.fit import fit_sde
from pde_nn.fitting.layer import FittedSDE
from pde_nn.fitting.optimiser import flattened
from pde_nn.fitting.scoring import score_series
from pde_nn.fitting.series import Series


def estimates(layer: FittedSDE, measured: tuple[str, ...] | None) -> str:
    """The errors of the `measured` coordinates, and any named parameters."""
    errors = zip(measured or (), layer.measurement_noise.tolist(), strict=False)
    lines = [f"Error of measurement in {printable(name)}: {size:.3g}" for name, size in errors]
    for name, parameter in layer.named_parameters():
        if name in layer.standard_errors:
            pairs = zip(
                *(flattened([each]) for each in (parameter, layer.standard_errors[name])),
                strict=True,
            )
            lines.append(
                f"{name} = " + ", ".join(f"{value:.4g} ± {error:.2g}" for value, error in pairs)
            )
    return "\n".join(lines)


def compare_noises(data: Series, blocks: int, **options: Any) -> str:
    """A table of each contiguous block's loss, under fits to the other blocks."""
    block_of, losses = np.arange(len(data)) * blocks // len(data), []
    for block in range(blocks):
        rest, held_out = (
            data[np.flatnonzero((block_of == block) == is_held)] for is_held in (False, True)
        )
        try:
            with warnings.catch_warnings(action="ignore"):  # a control may well miss something
                layers = [
                    fit_sde(rest, sigma=sigma, **options) for sigma in ("learned", "constant")
                ]
            losses.append([score_series(layer, held_out, None, None).nll for layer in layers])
        except ValueError as error:
            return f"There is no held-out loss. With block {block + 1} of {blocks} out: {error}"
    learned, constant = np.transpose(losses)
    rows = {"learned G": learned, "constant G": constant, "gain": constant - learned}
    table = tabulate(
        [[name, row.mean(), *row] for name, row in rows.items()],
        ["", "mean", *(f"block {block + 1}" for block in range(blocks))],
        floatfmt=".3f",
    )
    return f"Held-out loss in nats a transition; lower is better.\n{table}"
