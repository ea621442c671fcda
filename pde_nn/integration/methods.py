"""The methods by name: which one a call takes, and the combinations that none serves."""

from pde_nn.integration.equation import Equation, GeneralNoise
from pde_nn.integration.loop import TABLEAUX
from pde_nn.solvers import check_name

CALCULI = ("ito", "stratonovich")
ITO_METHODS = ("euler", "milstein", "srk")
STRATONOVICH_METHODS = ("heun", "midpoint", "euler_heun", "reversible_heun", "log_ode")

LOOKS_PER_STEP = {"dopri5": 2, "dopri8": 2, "bosh3": 2, "adaptive_heun": 1, "stiff": 1.35}
"""For each adaptive method, a step over the longest gap between the times at which it calls f."""
ADAPTIVE_METHODS = tuple(LOOKS_PER_STEP)

# With its noise switched off, an SDE's method gives way to the ODE method of its order.
WITHOUT_NOISE = {
    "milstein": "euler",
    "srk": "heun3",
    "heun": "heun2",
    "euler_heun": "euler",
    "reversible_heun": "heun2",
    "log_ode": "midpoint",
}


def flow_method(
    method: str | None, equation: Equation, *, adjoint: bool, chooses_steps: bool
) -> str:
    """For a solve without noise."""
    if method is None:
        return "dopri5" if adjoint else "rk4" if chooses_steps else "euler"
    method = method if equation.g is None else WITHOUT_NOISE.get(method, method)
    check_name("method without noise", method, [*TABLEAUX, *ADAPTIVE_METHODS])
    if adjoint and method == "stiff":
        raise ValueError(
            "A stiff flow cannot be run backward, as adjoint=True would. Use checkpoint=True to "
            "save memory."
        )
    coarse = [dtype for dtype in equation.layout.dtypes if dtype.itemsize < 4]
    if method in ADAPTIVE_METHODS and coarse:
        raise ValueError(
            f"method={method!r} cannot tell its error from the rounding of {coarse[0]}. "
            "Use float32, or method='rk4'."
        )
    return method


def noisy_method(
    method: str | None, kind: type[Equation], calculus: str, *, g_varies: bool, adjoint: bool
) -> str:
    """Where g is a number the two calculi agree, and Milstein's correction is 0."""
    if method is None:
        method = "heun" if adjoint or calculus == "stratonovich" else "euler"
    elif method in STRATONOVICH_METHODS and calculus == "ito":
        raise ValueError(
            f"method={method!r} solves the Stratonovich equation, whose added drift ½ g ∂g belongs "
            f"to another PDE. Pass calculus='stratonovich', or choose from: {_listed(ITO_METHODS)}."
        )
    check_name("method with noise", method, ITO_METHODS + STRATONOVICH_METHODS)
    if g_varies and calculus == "stratonovich" and method in ITO_METHODS:
        wrong = "is wrong when g mixes coordinates" if method == "milstein" else "is Itô's"
        raise ValueError(
            f"With calculus='stratonovich' and a function for g, method={method!r} {wrong}. "
            f"Choose from: {_listed(STRATONOVICH_METHODS)}."
        )
    if g_varies and calculus == "ito" and adjoint:
        raise ValueError(
            "adjoint=True needs a number for g, or calculus='stratonovich': torchsde's Itô adjoint "
            "gives wrong gradients when g mixes coordinates. Use checkpoint=True to save memory."
        )
    if kind is GeneralNoise and method in ("milstein", "srk"):
        raise ValueError(f"method={method!r} cannot be used with noise='general'. Use 'euler'.")
    if adjoint and method == "srk":
        raise ValueError("method='srk' has no adjoint. Leave method out, or use checkpoint=True.")
    if adjoint and method in ITO_METHODS:
        return "euler_heun"
    # Motions that each drive one element enclose no area.
    return "midpoint" if method == "log_ode" and kind is not GeneralNoise else method


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(names)
