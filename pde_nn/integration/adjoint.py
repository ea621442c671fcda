"""What both libraries' adjoints need to be safe: all the parameters, and a repeatable equation."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from pde_nn.integration.equation import Equation
from pde_nn.integration.replay import Rehearsal, fields_at, require_repeatable
from pde_nn.integration.state import Field
from pde_nn.integration.timeline import Leg


class Adjoint:
    """Solve with its `equation`, whose calls in the backward pass leave no trace."""

    def __init__(self, equation: Equation, flat: Tensor, leg: Leg) -> None:
        require_repeatable(equation, flat, leg, "the adjoint")
        self._leaves = _leaves(equation, flat.detach(), leg)
        self._is_solved = False
        self.equation = equation.wrapped(self._replayed)

    def solve(self, library: Callable[..., Tensor], *arguments: Any, **settings: Any) -> Tensor:
        path = library(*arguments, adjoint_params=self._leaves, **settings)
        self._is_solved = True
        if path.requires_grad:
            path.register_hook(_refuse_second_order)
        return path

    def _replayed(self, field: Field) -> Field:
        def replayed(t: Tensor, h: Any) -> Any:
            with Rehearsal() if self._is_solved else nullcontext():
                return field(t, h)

        return replayed


def _leaves(equation: Equation, flat: Tensor, leg: Leg) -> tuple[Tensor, ...]:
    """Every tensor that a gradient reaches at any node, whether or not a module holds it."""
    found, seen = [], set()
    for clock in leg.nodes:
        with Rehearsal():
            pending = [value.clone().grad_fn for value in fields_at(equation, flat, leg, clock)]
        while pending:
            node = pending.pop()
            if node is not None and node not in seen:
                seen.add(node)
                pending.extend(parent for parent, _ in node.next_functions)
                if hasattr(node, "variable"):
                    found.append(node.variable)
    return tuple(dict.fromkeys(found))


def _refuse_second_order(_: Tensor) -> None:
    # A backward pass runs with gradients enabled only under create_graph=True.
    if torch.is_grad_enabled():
        raise RuntimeError(
            "adjoint=True gives first derivatives only, and create_graph=True would drop the "
            "second-order terms. Leave adjoint out; checkpoint=True also saves memory."
        )
