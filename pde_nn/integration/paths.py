"""`integrate`: checks a request, and hands its legs to one of the integrators."""

import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from pde_nn._random import seeded
from pde_nn.integration.brownian import Bridge, Brownian, GivenBrownian, seed_from
from pde_nn.integration.divergence import require_finite
from pde_nn.integration.equation import NOISE_TYPES, DiagonalNoise, Equation
from pde_nn.integration.kl import WithKL
from pde_nn.integration.methods import choose_integrator, resolve_method
from pde_nn.integration.replay import checkpointed
from pde_nn.integration.state import Field, Layout
from pde_nn.integration.time_gradients import (
    check_time_gradients,
    moved_with,
    output_times,
    stretched,
)
from pde_nn.integration.timeline import MAX_STEPS, UNIT_SPAN, Timeline, leaves_steps
from pde_nn.solvers import check_name, check_number

DEFAULT_STEPS = 32


def integrate(
    f: Field,
    g: Field | float | None,
    h0: Tensor | tuple[Tensor, ...],
    *,
    steps: int = DEFAULT_STEPS,
    span: Sequence[float | Tensor] | Tensor = UNIT_SPAN,
    times: Any = None,
    jumps: Any = None,
    noise: str = "diagonal",
    prior_drift: Field | None = None,
    method: str | None = None,
    seed: int | None = None,
    bm: Callable[..., Any] | None = None,
    checkpoint: bool = False,
    adjoint: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    return_path: bool = False,
    check_finite: bool = True,
) -> Any:
    """Solve dh = f(t, h) dt + g(t, h) dW (Itô) from `h0`, differentiably.

    The Brownian path depends on the seed, the start, the step length and any jumps, and also on the
    device and the state's memory format. To change the last of `times` and keep the path, fix
    `span`. With a tuple, `f` and `g` return one entry for each part; the parts may differ in shape
    and dtype, and share the motions of general noise.

    Without noise, gradients reach `span` and `times`. With noise they reach the ends of `span`, in
    a call without `times` or `jumps`, by stretching the path; that is unbiased for the gradient of
    a mean. No gradient reaches `jumps`. Where `f` and `prior_drift` differ in a direction that has
    no noise, the divergence is infinite, and the call raises an error.

    In a compiled graph the check for divergence is an assertion, which on CUDA makes the device
    unusable if it fails. torchdiffeq's methods make a GPU wait at every step.

    Args:
        f: The drift. It takes a 0-d tensor `t` and a state, and returns the state's shape.
        g: The noise's standard deviation for each element: a function like `f`, which may mix
            coordinates, or a number. `None` or 0 solves the ordinary equation.
        h0: A floating-point tensor of any shape, on any device, or a tuple of them.
        steps: The exact number of equal steps over the span. An adaptive method chooses its own,
            and this sets only the times of `return_path`.
        span: The start and end times: numbers, or tensors that gradients reach. Without noise
            it may fall. With `times`, it defaults to the first and the last of them.
        times: Return the states at these times, stacked along a new first axis. Within a span,
            the Brownian path is the same whichever are asked for.
        jumps: Times at which `f` or `g` is discontinuous. No step straddles one.
        noise: `"diagonal"`, or `"general"`, where `g` returns a matrix (..., d, m) for a state
            (..., d) driven by m Brownian motions.
        prior_drift: The drift of a second SDE with the same `g`. The result is then `(h, kl)`,
            where `kl` is ½∫|g⁻¹(f − prior_drift)|² dt along each sample's path. Its mean is the
            KL divergence of this SDE's paths from the prior's.
        method: `"euler"`, the default, or with noise `"milstein"` or `"srk"`. Without noise also
            `"midpoint"`, `"heun2"`, `"heun3"`, `"rk4"`, and the adaptive `"dopri5"` (the
            default with `adjoint`), `"dopri8"`, `"bosh3"`, `"adaptive_heun"`.
        seed: Fixes the noise, which differs for each start time. `None` draws it from torch's
            global generator.
        bm: The Brownian motion to follow, such as a `torchsde.BrownianInterval`. `bm(ta, tb)` is
            called once for each step, in order, and returns W(tb) − W(ta) in a shape that
            broadcasts to the state's, or with general noise to (..., m). `"srk"` calls
            `bm(ta, tb, return_U=True)`. It is ignored without noise.
        checkpoint: Keep the activations of about √steps steps, and recompute the rest in the
            backward pass. The gradients are the same.
        adjoint: Find first derivatives by solving the adjoint equation. Only without noise.
        rtol: The relative tolerance of an adaptive method; 1e-5 by default.
        atol: Its absolute tolerance; 1e-7 by default.
        return_path: Return all `steps + 1` states, stacked along a new first axis.
        check_finite: Raise if the result is not finite. The check makes a GPU wait.
    """
    if checkpoint and adjoint:
        raise ValueError("checkpoint=True and adjoint=True both save memory. Choose one.")
    method = method or ("dopri5" if adjoint else "euler")
    if torch.compiler.is_compiling():
        _check_traceable(method, seed, checkpoint, adjoint, span=span, times=times, jumps=jumps)
    layout = Layout(h0)
    timeline = Timeline(steps, span, times, jumps, return_path, layout.dtype)
    brownian = Brownian(layout) if bm is None else GivenBrownian(layout, bm, timeline)
    equation = _equation(f, g, noise, brownian, timeline)
    method = resolve_method(method, equation)
    if bm is not None and equation.is_noisy:
        _check_bm(bm, seed)
    state = layout.flatten(layout.parts(h0))
    if prior_drift is not None:
        _check_prior(prior_drift, equation)
        equation = WithKL(equation, stretched(prior_drift, timeline, 1))
        state = equation.join(state)
    if method == "euler" or equation.is_noisy:
        _warn_of_few_steps(timeline)

    checkpoint = checkpoint and torch.is_grad_enabled()
    legs = timeline.legs(math.isqrt(timeline.steps) if checkpoint else MAX_STEPS)
    with nullcontext() if seed is None else seeded(seed_from(seed, timeline.start), layout.device):
        bridged = equation.is_noisy and times is not None and leaves_steps(legs)
        integrator = choose_integrator(
            equation,
            Bridge(layout.device) if bridged else None,
            method,
            adjoint=adjoint,
            rtol=rtol,
            atol=atol,
        )
        if checkpoint and equation.is_noisy and isinstance(brownian, GivenBrownian):
            brownian.remember(legs, method)
        integrator = checkpointed(integrator, layout.device) if checkpoint else integrator
        if not equation.is_noisy:
            state = moved_with(timeline.ends[0], state, equation, sign=-1)
        reached = {0.0: state}
        for leg in legs:
            reached.update(zip(leg.stops, integrator(reached[leg.nodes[0]], leg), strict=True))
        states = [reached[clock] for clock in timeline.outputs]
        if not equation.is_noisy:
            outputs = zip(output_times(timeline), states, strict=True)
            states = [moved_with(time, state, equation) for time, state in outputs]

    kl = None
    if isinstance(equation, WithKL):
        states, kls = map(list, zip(*map(equation.split, states), strict=True))
        kl = torch.stack(kls) if timeline.is_path else kls[0]
    h = layout.stack(states) if timeline.is_path else layout.restore(states[0])
    if check_finite and layout.device.type != "meta":
        require_finite(layout.parts(h0), layout.parts(h), kl, timeline.steps)
    return h if kl is None else (h, kl)


def _equation(f: Field, g: Any, noise: str, brownian: Brownian, timeline: Timeline) -> Equation:
    if not callable(f):
        raise TypeError(f"f is a {type(f).__name__}. Give a function f(t, h).")
    if isinstance(g, Tensor):
        raise ValueError("g is a tensor. Give a number, or a function: lambda t, h: g.")
    kind = NOISE_TYPES[check_name("noise", noise, NOISE_TYPES)]
    # A compiler may hold g as a symbol, which it can compare but not pass to `math.isfinite`.
    if not (g is None or callable(g) or (type(g) in (int, float) and 0 <= g < math.inf)):
        check_number("g", g)
    noisy = callable(g) or (g is not None and bool(g > 0))
    falling = timeline.direction < 0
    check_time_gradients(timeline, noisy=noisy)
    if not noisy:
        return Equation(f, g, brownian, falling=falling)
    if falling:
        raise ValueError(
            f"Time falls from {timeline.start:g} to {timeline.end:g}, but an Itô SDE runs only "
            "forward. Pass g=None, or write the reverse-time SDE in a time that rises."
        )
    kind = kind if callable(g) else DiagonalNoise  # a number stands for that times the identity
    return kind(stretched(f, timeline, 1), stretched(g, timeline, 0.5), brownian, falling=False)


def _check_bm(bm: object, seed: int | None) -> None:
    if not callable(bm):
        raise TypeError(
            f"bm is a {type(bm).__name__}. Give a torchsde.BrownianInterval, or a function "
            "bm(ta, tb) that returns W(tb) − W(ta)."
        )
    if seed is not None:
        raise ValueError(f"seed={seed} and bm= both fix the noise. Pass seed=None, or bm=None.")


def _check_prior(prior_drift: object, equation: Equation) -> None:
    if not callable(prior_drift):
        raise TypeError(f"prior_drift is a {type(prior_drift).__name__}. Give a function like f.")
    if not equation.is_noisy:
        raise ValueError(
            f"With g={equation.g} the KL divergence is infinite. Give noise, or prior_drift=None."
        )
    batch, shapes = equation.batch_shape, equation.layout.shapes
    if any(shape[: len(batch)] != batch for shape in shapes):
        raise ValueError(
            f"The KL term is summed for each sample, but h0 has shapes {[*map(tuple, shapes)]}. "
            "Give every part the same first axis."
        )


def _warn_of_few_steps(timeline: Timeline) -> None:
    is_coarse = timeline.steps == DEFAULT_STEPS < len(timeline.outputs) - 1
    if is_coarse and not torch.compiler.is_compiling():
        warnings.warn(
            f"{len(timeline.outputs)} times are asked for, but the solve takes only "
            f"steps={DEFAULT_STEPS}, each {timeline.duration / DEFAULT_STEPS:.3g} long. More times "
            f"add no accuracy: pass steps={len(timeline.outputs) - 1}, or as many as f and g need.",
            stacklevel=3,
        )


def _check_traceable(
    method: str, seed: int | None, checkpoint: bool, adjoint: bool, **instants: Any
) -> None:
    refused = {
        f"method={method!r}": method != "euler",
        "seed= (call torch.manual_seed instead)": seed is not None,
        "checkpoint=True": checkpoint,
        "adjoint=True": adjoint,
    }
    for name, given in instants.items():
        parts = given if isinstance(given, tuple | list) else [given]
        refused[f"a tensor in {name} (give numbers)"] = any(isinstance(t, Tensor) for t in parts)
    for option, is_used in refused.items():
        if is_used:
            raise ValueError(
                f"integrate cannot be compiled or exported whole with {option}. Leave that out, "
                "or compile only f and g."
            )
