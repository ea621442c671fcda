"""Whether a G that depends on the state predicts held-out transitions better than a constant."""

import numpy as np
from tabulate import tabulate

from pde_nn.data.series import Transitions
from pde_nn.evaluation.transitions import score_transitions
from pde_nn.training.fisher_scoring import fit_transitions
from pde_nn.training.fit_checks import check_fittable


def compare_noises(data: Transitions, blocks: int) -> str:
    """A table of each contiguous block's loss, under fits to the other blocks."""
    block_of, losses = np.arange(len(data)) * blocks // len(data), []
    for block in range(blocks):
        rest, held_out = data[block_of != block], data[block_of == block]
        try:
            check_fittable(rest)
            layers = (fit_transitions(rest, constant).layer for constant in (False, True))
            losses.append([score_transitions(layer, held_out).nll for layer in layers])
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
