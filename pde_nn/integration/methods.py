"""Which integrator serves a method, and the combinations that none serves."""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from pde_nn.integration.brownian import Bridge
from pde_nn.integration.equation import Equation, GeneralNoise
from pde_nn.integration.euler import euler_states, needs_own_loop
from pde_nn.integration.kl import WithKL
from pde_nn.integration.ode import ADAPTIVE_METHODS, FIXED_METHODS, ode_states
from pde_nn.integration.sde import SDE_METHODS, STRATONOVICH_METHODS, sde_states
from pde_nn.integration.timeline import Leg
from pde_nn.solvers import check_name, check_number

# The states at a leg's stops, from the state at its first node.
Integrator = Callable[[Tensor, Leg], list[Tensor]]


def resolve_method(method: str, equation: Equation) -> str:
    """With its noise switched off, an SDE's method gives way to the ODE method of its order."""
    if equation.is_noisy or equation.g is None:
        return method
    return {"milstein": "euler", "srk": "heun3"}.get(method, method)


def choose_integrator(
    equation: Equation,
    bridge: Bridge | None,
    method: str,
    *,
    adjoint: bool,
    rtol: float | None,
    atol: float | None,
) -> Integrator:
    if equation.is_noisy:
        _check_ito(method, adjoint)
    else:
        check_name("method without noise", method, FIXED_METHODS + ADAPTIVE_METHODS)
    if method not in ADAPTIVE_METHODS and (rtol is not None or atol is not None):
        raise ValueError(
            f"method={method!r} takes fixed steps, and would ignore rtol={rtol} and atol={atol}. "
            "Set steps instead, or without noise use method='dopri5'."
        )
    if method != "euler" and isinstance(equation, GeneralNoise | WithKL):
        option = "prior_drift=" if isinstance(equation, WithKL) else "noise='general'"
        raise ValueError(f"method={method!r} cannot be used with {option}. Use method='euler'.")
    if method == "euler" and not adjoint and needs_own_loop(equation):
        return partial(euler_states, equation)
    if equation.is_noisy:
        return partial(sde_states, equation, method=method, bridge=bridge)
    coarse = [dtype for dtype in equation.layout.dtypes if dtype.itemsize < 4]
    if method in ADAPTIVE_METHODS and coarse:
        raise ValueError(
            f"method={method!r} cannot tell its error from the rounding of {coarse[0]}. "
            "Use float32, or method='rk4'."
        )
    tolerances = {
        "rtol": 1e-5 if rtol is None else check_number("rtol", rtol),
        "atol": 1e-7 if atol is None else check_number("atol", atol, strict=True),
    }
    return partial(ode_states, equation, method=method, adjoint=adjoint, tolerances=tolerances)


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
