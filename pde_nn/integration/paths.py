"""`integrate`: checks a request, and assembles its solve."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from pde_nn._random import seeded
from pde_nn.integration.divergence import require_finite
from pde_nn.integration.plan import Options, check_traceable_values, path_key, solve
from pde_nn.integration.problem import Fields, Problem, refuse_beside
from pde_nn.integration.state import Field, Layout
from pde_nn.integration.time_change import own_times
from pde_nn.integration.timeline import UNIT_SPAN, Timeline


def integrate(
    f: Field,
    g: Field | float | None,
    h0: Tensor | tuple[Tensor, ...],
    *,
    steps: int | None = None,
    dt: float | None = None,
    span: Sequence[float | Tensor] | Tensor = UNIT_SPAN,
    times: Any = None,
    jumps: Any = None,
    until: Field | None = None,
    args: tuple[Any, ...] = (),
    noise: str = "diagonal",
    calculus: str = "ito",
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
    unroll: bool = False,
) -> Any:
    """Solve dh = f(t, h) dt + g(t, h) dW from `h0`, differentiably.

    Without `steps` or `dt` it chooses the steps, so that the error is about 2% of how far the state
    moves or spreads. Under `torch.compile`, `torch.export` and `torch.vmap`, and in a CUDA graph,
    it cannot look at the result, and takes 32.

    With a tuple, `f` and `g` return one entry for each part; the parts may differ in shape and
    dtype, and share the motions of general noise.

    Gradients reach `span` and `times`, and never `jumps`. With noise they stretch the path, which
    is unbiased for the gradient of a mean; shared `times` then take none.

    Limits:

    - Chosen steps: one path, or a few, may be off by √`rtol`, unless `seed` or `bm` is given. With
      noise, a wave whose half period is under 2% of the span needs `dt`. So does the gradient of a
      fast term whose weight is now 0. Steep networks cost 10 to 20 times as much.
    - `"stiff"`, `"dopri5"` and its kin look at the state alone. For the gradient of one at rest,
      give `adjoint=True` or take `"stiff"`. Their steps are at most 4% of the span, or else `dt`.
    - `bm` must repeat its answers, unless `steps` or `dt` is given. `"srk"` calls it with
      `return_U=True`, and `"log_ode"` with `return_A=True`.
    - `until`: a sample that starts above 0 must first fall below it. The state returned lies just
      short of the event. It excludes `prior_drift`, `checkpoint` and `adjoint`.
    - Each sample's own `times` exclude `jumps` and `bm`.
    - `adjoint` runs the state backward from up to 32 stored ones. It is exact only for
      `"reversible_heun"`, and poor where the flow contracts many times over between two.
    - One compiled graph cannot hold `seed`, `until`, `checkpoint`, `adjoint`, an adaptive method, a
      noisy method other than `"euler"`, tensors as times, or noisy `times` between steps.
    - With noise, `torch.vmap` needs `randomness="different"`, or `"same"` for one path.

    Args:
        f: The drift. It takes a 0-d tensor `t` and a state, and returns the state's shape. `t` has
            the state's precision, float32 at least, or float64 if that cannot resolve a step.
        g: The noise's standard deviation for each element: a function like `f`, which may mix
            coordinates, or a number. `None` or 0 solves the ordinary equation.
        h0: A floating-point tensor of any shape, on any device, or a tuple of them.
        steps: The exact number of equal steps over the span. For `"dopri5"` and its kin, it sets
            only the times of `return_path`.
        dt: The exact length of a step, but for a shorter last one. For `"dopri5"` and its kin, the
            longest.
        span: The start and end times: numbers, or tensors that gradients reach. It may fall, unless
            the equation is a noisy one of Itô's. By default, the first and the last of any `times`.
        times: Return the states at these times, stacked along a new first axis. As (count, batch)
            they are each sample's own, and `t` has the shape (batch, 1, …) to match the state.
        jumps: Times at which `f` or `g` is discontinuous. No step straddles one.
        until: A function like `f` with one number for each sample, which stops where that rises
            through 0. The result is then `(h, t)`; `t` is the span's end if it never does.
        args: Further arguments for `f`, `g`, `prior_drift` and `until`, after `t` and `h`.
        noise: `"diagonal"`, or `"general"`, where `g` returns a matrix (..., d, m) for a state
            (..., d) driven by m Brownian motions.
        calculus: `"ito"` or `"stratonovich"`.
        prior_drift: The drift of a second SDE with the same `g`. The result is then `(h, kl)`,
            where `kl` is ½∫|g⁻¹(f − prior_drift)|² dt along each sample's path. Its mean is the
            KL divergence of this SDE's paths from the prior's. Where the drifts differ in a
            direction without noise it is infinite, which is an error.
        method: For Itô's equation `"euler"`, `"milstein"` or `"srk"`. For Stratonovich's `"heun"`,
            `"midpoint"`, `"euler_heun"`, `"reversible_heun"` or `"log_ode"`. Without noise
            `"euler"`, `"midpoint"`, `"heun2"`, `"heun3"`, `"rk4"` or `"stiff"`, or `"dopri5"` and
            its kin `"dopri8"`, `"bosh3"` and `"adaptive_heun"`. Given `steps` or `dt`, the default
            is `"euler"`, or for Stratonovich's `"heun"`. For a noiseless adjoint it is `"dopri5"`.
        seed: Fixes one Brownian path over the span, whatever the steps and `times`. It differs with
            the span, the device, and the state's shape and memory format. `None` draws the noise
            from torch's global generator, which is faster.
        bm: The Brownian motion to follow, such as a `torchsde.BrownianInterval`. `bm(ta, tb)`
            returns W(tb) − W(ta) in a shape that broadcasts to the state's, or with general noise
            to (..., m). It is ignored without noise.
        checkpoint: Keep the activations of about √steps steps, and recompute the rest in the
            backward pass. The gradients are the same.
        adjoint: Find first derivatives by solving the adjoint equation. Not for Itô's equation with
            a function for `g`.
        rtol: The error allowed, as a share of the movement or spread: 0.02 by default. For
            `"stiff"`, `"dopri5"` and its kin, that of one step: 1e-5 by default.
        atol: An error that is allowed besides, in the state's units.
        return_path: Return the states at the start and after each step, stacked along a new first
            axis. Without `steps` or `dt`, those at 33 even times.
        check_finite: Raise if the result is not finite. The check makes a GPU wait. In a compiled
            graph it is an assertion, which on CUDA makes the device unusable if it fails.
        unroll: Under `torch.compile`, trace every step and not just one. That takes far longer,
            and lets `f` and `g` change things outside themselves, such as a counter.
    """
    if traced := torch.compiler.is_compiling():
        check_traceable_values(seed, span=span, times=times, jumps=jumps)
    layout = Layout(h0)
    if getattr(times, "ndim", 1) == 2:
        refuse_beside("Each sample's own times", jumps=jumps, bm=bm, return_path=return_path)
        timeline, change = own_times(times, span, layout, steps, dt)
    else:
        counts: dict[str, Any] = {"steps": steps, "dt": dt, "return_path": return_path}
        timeline, change = Timeline(span, times, jumps, dtype=layout.dtype, **counts), None
    fields = Fields(f, g, prior_drift, until)
    problem = Problem(fields, args, noise, calculus, layout, timeline, change)
    options = Options(steps, dt, method, seed, bm, checkpoint, adjoint, rtol, atol, unroll, traced)
    with nullcontext() if seed is None else seeded(path_key(seed, timeline), layout.device):
        path, count = solve(problem, options, problem.start(h0))
    h, *more = problem.result(path)
    if check_finite and layout.device.type != "meta":
        require_finite(layout.parts(h0), layout.parts(h), more, count)
    return (h, *more) if more else h
