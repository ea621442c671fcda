"""The check that a solve stayed finite, and the likely cause when it did not."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor


def require_finite(
    h0: Sequence[Tensor], h: Sequence[Tensor], more: Sequence[Tensor], steps: int | None
) -> None:
    results = [*h, *more]
    if torch.compiler.is_compiling():
        # A graph cannot branch on a value, but it can hold an assertion.
        for result in results:
            torch._assert_async(result.isfinite().all(), "The flow diverged, or met NaN.")
    elif not all(map(_is_finite, _unwrapped(results))):
        raise _not_finite(_unwrapped(h0), _unwrapped(h), steps)


def _is_finite(values: Tensor) -> bool:
    # A sum is the quicker test, but finite values can overflow it.
    return math.isfinite(values.detach().sum()) or bool(values.isfinite().all())


def _unwrapped(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Under `vmap`, the values of all the calls at once."""
    return [torch.func.debug_unwrap(each) for each in tensors]


def _not_finite(h0: Sequence[Tensor], h: Sequence[Tensor], steps: int | None) -> Exception:
    at_start, at_end = (sum(int((~part.isfinite()).sum()) for part in state) for state in (h0, h))
    if at_start:
        return ValueError(f"h0 holds {at_start} NaN or infinite values. Remove or replace them.")
    if not at_end:
        return FloatingPointError(
            "The KL term is not finite: f differs from prior_drift in a direction without noise, "
            "or prior_drift returns NaN. Keep g above 0, or make the drifts agree where it is 0."
        )
    if steps is None:
        return FloatingPointError(
            "f(t, h) or g(t, h) is not finite where the solve starts. Check them and their "
            "parameters for NaN or a division by zero."
        )
    return FloatingPointError(
        f"The flow diverged: {at_end} of {sum(part.numel() for part in h)} values are NaN or "
        f"infinite after steps={steps}. Take more steps, or leave steps and dt out; bound f, with "
        "tanh for instance; or check that f and g return no NaN."
    )
