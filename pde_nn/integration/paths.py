"""`integrate`: checks a request, and cuts it into runs of steps for one of the integrators."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import pairwise
from typing import Any

import torch
import torch.utils.checkpoint
from torch import Tensor

from pde_nn._random import seeded
from pde_nn.integration.ode import ADAPTIVE_METHODS, FIXED_METHODS, ode_states
from pde_nn.integration.sde import SDE_METHODS, STRATONOVICH_METHODS, exact_step, sde_states
from pde_nn.integration.state import Coefficients, Field, running_statistics_kept
from pde_nn.solvers import check_count, check_name, check_number

MAX_STEPS = 1_000_000

Stepper = Callable[[Coefficients, Tensor, range], Tensor]


def integrate(
    f: Field,
    g: Field | float | None,
    h0: Tensor,
    *,
    steps: int = 32,
    span: tuple[float, float] = (0.0, 1.0),
    times: Any = None,
    method: str | None = None,
    seed: int | None = None,
    checkpoint: bool = False,
    adjoint: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    return_path: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Solve dh = f(t, h) dt + g(t, h) ⊙ dW (Itô) from `h0`, differentiably.

    Args:
        f: The drift. It takes a 0-d tensor `t` and a state, and returns the state's shape.
        g: The noise's standard deviation for each element: a function like `f`, which may mix
            coordinates, or a number. `None` solves the ordinary equation with torchdiffeq.
        h0: A floating-point tensor of any shape, on any device.
        steps: The exact number of equal steps. An adaptive method chooses its own steps, and
            this sets only the times of the path.
        span: The start and end times.
        times: Return the states at these times, stacked. `h0` is the state at the first.
        method: `"euler"`, the default, or with noise `"milstein"` or `"srk"`. Without noise also
            `"midpoint"`, `"heun2"`, `"heun3"`, `"rk4"`, and the adaptive `"dopri5"` (the
            default with `adjoint`), `"dopri8"`, `"bosh3"`, `"adaptive_heun"`.
        seed: Fixes the noise. `None` draws it from torch's global generator.
        checkpoint: Keep the activations of about √steps steps, and recompute the rest in the
            backward pass. The gradients are the same.
        adjoint: Find gradients by solving the adjoint equation. Only without noise.
        rtol: The relative tolerance of an adaptive method; 1e-5 by default.
        atol: Its absolute tolerance; 1e-7 by default.
        return_path: Return all `steps + 1` states, stacked along a new first axis.
        check_finite: Raise if the result is not finite. The check makes a GPU wait.
    """
    _check_problem(f, g, h0)
    steps = check_count("steps", steps, most=MAX_STEPS)
    if times is not None:
        times, path = [float(t) for t in times], [h0]
        solve = partial(integrate, f, g, method=method, check_finite=check_finite)
        with seeded(seed, h0.device):
            for leg in pairwise(times):
                share = math.ceil(steps * (leg[1] - leg[0]) / (times[-1] - times[0]) - 1e-3)
                path.append(solve(path[-1], span=leg, steps=max(share, 1)))
        return torch.stack(path)
    start = check_number("span[0]", span[0], -math.inf)
    end = check_number("span[1]", span[1], start, strict=True)
    if checkpoint and adjoint:
        raise ValueError("checkpoint=True and adjoint=True both save memory. Choose one.")
    method = method or ("dopri5" if adjoint else "euler")
    stepper = _choose_stepper(g, h0, exact_step(end - start, steps), method, adjoint, rtol, atol)

    coefficients = Coefficients(f, g, h0, start)
    states = [coefficients.flatten(h0)]
    checkpoint = checkpoint and torch.is_grad_enabled()
    if checkpoint:
        stepper = _checkpointed(stepper)
    with seeded(seed, h0.device):
        for first, last in _runs(steps, math.isqrt(steps) if checkpoint else steps):
            marks = range(first, last + 1, 1 if return_path else last - first)
            states.extend(stepper(coefficients, states[-1], marks).unbind()[1:])

    if return_path:
        result = torch.stack([coefficients.restore(state) for state in states])
    else:
        result = coefficients.restore(states[-1])
    if check_finite and not h0.is_meta and not torch.isfinite(result).all():
        raise _not_finite(h0, result, steps)
    return result


def _check_problem(f: object, g: object, h0: object) -> None:
    if not isinstance(h0, Tensor):
        raise TypeError(f"h0 is a {type(h0).__name__}. Give a tensor: torch.as_tensor(h0).")
    if not h0.is_floating_point():
        raise TypeError(f"h0 has dtype {h0.dtype}. Give a real floating-point state: h0.float().")
    if not callable(f):
        raise TypeError(f"f is a {type(f).__name__}. Give a function f(t, h).")
    if g is not None and not callable(g):
        check_number("g", g)


def _choose_stepper(
    g: object,
    h0: Tensor,
    dt: float,
    method: str,
    adjoint: bool,
    rtol: float | None,
    atol: float | None,
) -> Stepper:
    if g is not None:
        _check_ito(method, adjoint)
    else:
        check_name("method without noise", method, FIXED_METHODS + ADAPTIVE_METHODS)
    if method not in ADAPTIVE_METHODS and (rtol is not None or atol is not None):
        raise ValueError(
            f"method={method!r} takes fixed steps, and would ignore rtol={rtol} and atol={atol}. "
            "Set steps instead, or without noise use method='dopri5'."
        )
    if method in ADAPTIVE_METHODS and h0.element_size() < 4:
        raise ValueError(
            f"method={method!r} cannot tell its error from the rounding of {h0.dtype}. "
            "Use float32, or method='rk4'."
        )
    if g is not None:
        return partial(sde_states, dt=dt, method=method)
    tolerances = {
        "rtol": 1e-5 if rtol is None else check_number("rtol", rtol),
        "atol": 1e-7 if atol is None else check_number("atol", atol, strict=True),
    }
    return partial(ode_states, dt=dt, method=method, adjoint=adjoint, tolerances=tolerances)


def _check_ito(method: str, adjoint: bool) -> None:
    if adjoint:
        raise ValueError(
            "adjoint=True needs g=None: torchsde's Itô adjoint gives wrong gradients when g mixes "
            "coordinates. Use checkpoint=True to save memory."
        )
    if method in STRATONOVICH_METHODS:
        raise ValueError(
            f"method={method!r} solves the Stratonovich equation, whose added drift ½ g ∂g belongs "
            f"to another PDE. Choose from: {', '.join(SDE_METHODS)}."
        )
    check_name("method with noise", method, SDE_METHODS)


def _runs(steps: int, length: int) -> Iterator[tuple[int, int]]:
    return ((first, min(first + length, steps)) for first in range(0, steps, length))


def _checkpointed(stepper: Stepper) -> Stepper:
    return partial(
        torch.utils.checkpoint.checkpoint,
        stepper,
        use_reentrant=False,
        context_fn=lambda: (nullcontext(), _Replay()),
    )


class _Replay:
    """`running_statistics_kept`, for a graph that may be run backward more than once."""

    def __enter__(self) -> None:
        self._block = running_statistics_kept()
        self._block.__enter__()

    def __exit__(self, *_: object) -> None:
        self._block.__exit__(None, None, None)


def _not_finite(h0: Tensor, result: Tensor, steps: int) -> Exception:
    if bad := int((~torch.isfinite(h0)).sum()):
        return ValueError(f"h0 holds {bad} NaN or infinite values. Remove or replace them.")
    return FloatingPointError(
        f"The flow diverged: {int((~torch.isfinite(result)).sum())} of {result.numel()} values "
        f"are NaN or infinite after steps={steps}. Take more steps, bound f (with tanh for "
        "instance), or check that f and g return no NaN."
    )
