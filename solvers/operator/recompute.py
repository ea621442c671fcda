"""Saves a gradient's memory by running a function again on the way back.

torch's own `checkpoint` keeps each operation's node, which strands freed memory between them, and
its first call loads the compiler. Together those more than double what a small solve needs.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..arrays import needs_gradient


def recomputed(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function` must get every tensor that needs a gradient as an argument."""
    if torch.is_grad_enabled() and any(map(needs_gradient, arguments)):
        return _Recomputed.apply(function, *arguments)
    return function(*arguments)


class _Recomputed(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, function: Callable[..., Any], *arguments: Any) -> Any:
        context.function = function
        context.others = [None if isinstance(each, Tensor) else each for each in arguments]
        context.save_for_backward(
            *(each if isinstance(each, Tensor) else None for each in arguments)
        )
        return function(*arguments)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        deeper, needed = torch.is_grad_enabled(), context.needs_input_grad[1:]
        with torch.enable_grad():
            # A view of each is a node of its own, so that no argument counts through another.
            arguments = [
                other if tensor is None else tensor.view_as(tensor)
                for tensor, other in zip(context.saved_tensors, context.others, strict=True)
            ]
            results = context.function(*arguments)
            pairs = zip(
                [results] if isinstance(results, Tensor) else results, gradients, strict=True
            )
            outputs, weights = zip(*(pair for pair in pairs if pair[0].requires_grad), strict=True)
        wanted = [each for each, need in zip(arguments, needed, strict=True) if need]
        found = iter(
            torch.autograd.grad(outputs, wanted, weights, create_graph=deeper, allow_unused=True)
        )
        return None, *(next(found) if need else None for need in needed)
