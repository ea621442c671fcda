"""The check that a solve stayed finite, and the likely cause when it did not."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor


def require_finite(
    h0: Sequence[Tensor], h: Sequence[Tensor], kl: Tensor | None, steps: int
) -> None:
    results = [*h] if kl is None else [*h, kl]
    if torch.compiler.is_compiling():
        # A graph cannot branch on a value, but it can hold an assertion.
        for result in results:
            torch._assert_async(result.isfinite().all(), "The flow diverged, or met NaN.")
    # A sum is the quicker test, but finite values can overflow it.
    elif not all(math.isfinite(each.detach().sum()) or each.isfinite().all() for each in results):
        raise _not_finite(h0, h, steps)


def _not_finite(h0: Sequence[Tensor], h: Sequence[Tensor], steps: int) -> Exception:
    at_start, at_end = (sum(int((~part.isfinite()).sum()) for part in state) for state in (h0, h))
    if at_start:
        return ValueError(f"h0 holds {at_start} NaN or infinite values. Remove or replace them.")
    if not at_end:
        return FloatingPointError(
            "The KL term is not finite: f differs from prior_drift in a direction without noise, "
            "or prior_drift returns NaN. Keep g above 0, or make the drifts agree where it is 0."
        )
    return FloatingPointError(
        f"The flow diverged: {at_end} of {sum(part.numel() for part in h)} values "
        f"are NaN or infinite after steps={steps}. Take more steps, bound f (with tanh for "
        "instance), or check that f and g return no NaN."
    )
