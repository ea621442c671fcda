"""A call's equation in Itô's form, for what reads F and G without solving along paths."""

from typing import Any

import torch
from torch import Tensor

from pde_nn.integration.problem import with_args
from pde_nn.integration.state import Field


def ito_fields(settings: dict[str, Any]) -> tuple[Field, Any]:
    """F and G as functions of t and a state (..., d), from the keywords of `integrate`."""
    f, g = (with_args(settings[name], settings.get("args", ())) for name in "fg")
    if settings.get("calculus") != "stratonovich" or not callable(g):
        return f, g

    def matrix(t: Tensor, h: Tensor) -> Tensor:
        value = torch.as_tensor(g(t, h), dtype=h.dtype, device=h.device)
        if settings.get("noise") == "general":
            return value.expand(*h.shape, -1)
        return value.expand(h.shape).diag_embed()

    def drift(t: Tensor, h: Tensor) -> Tensor:
        """Each column of G adds half of its derivative along itself."""
        total = f(t, h)
        for index, column in enumerate(matrix(t, h).unbind(-1)):
            _, change = torch.func.jvp(lambda h: matrix(t, h), (h.clone(),), (column.clone(),))[:2]
            total = total + change[..., index] / 2
        return total

    return drift, g
