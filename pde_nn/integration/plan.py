"""How a problem is to be solved: by which methods, along what noise, and who chooses the steps."""

import struct
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pde_nn._cuda_graph import frozen_error, is_recording
from pde_nn._random import LARGEST_SEED, derive_seed, fresh_seed
from pde_nn.integration.brownian import Brownian, GivenBrownian, Reversed
from pde_nn.integration.brownian_tree import BrownianTree
from pde_nn.integration.control import Controller
from pde_nn.integration.equation import DiagonalNoise
from pde_nn.integration.error_measure import ErrorMeasure, NoisyErrorMeasure
from pde_nn.integration.events import Event, NoisyEvent, Path
from pde_nn.integration.loop import TABLEAUX
from pde_nn.integration.mesh import SHORTEST_PULSE, Mesh
from pde_nn.integration.methods import ADAPTIVE_METHODS, LOOKS_PER_STEP, flow_method, noisy_method
from pde_nn.integration.problem import Problem, refuse_beside
from pde_nn.integration.reference import reference_for
from pde_nn.integration.replay import keeps_statistics
from pde_nn.integration.solver import Solver
from pde_nn.integration.state import Layout
from pde_nn.integration.timeline import Timeline
from pde_nn.integration.tolerance import STEP_RTOL, WHOLE_RTOL, StepLimits, Tolerance
from pde_nn.solvers import check_count, check_number


class Options(NamedTuple):
    """As `integrate` takes them, and whether a compiler is tracing that call.

    A compiler that gives up on the call still traces the functions within, so they cannot ask.
    """

    steps: int | None
    dt: float | None
    method: str | None
    seed: int | None
    bm: Callable[..., Any] | None
    checkpoint: bool
    adjoint: bool
    rtol: float | None
    atol: float | None
    unroll: bool
    is_traced: bool


def solve(problem: Problem, options: Options, flat: Tensor) -> tuple[Path, int | None]:
    """The path at the outputs, and the count of steps unless that was chosen.

    The steps are fixed; or the method `adapts` each one; or the controller `refines` them all.
    """
    timeline, equation = problem.timeline, problem.equation
    can_choose = not options.is_traced and _can_read_values(problem.layout)
    is_free = options.steps is None and options.dt is None
    if is_free and not options.is_traced and is_recording():
        raise frozen_error("A solve chooses its own steps", "give it steps=")
    chooses = can_choose and is_free
    method = _method(problem, options, chooses)
    adapts = method in ADAPTIVE_METHODS and (chooses or method != "stiff")
    _check(problem, options, method, is_controlled=chooses or adapts, can_choose=can_choose)
    # Events are looked for at the ends of steps, so an adaptive method needs nodes too.
    refines = (problem.until is not None) if adapts else chooses
    looks = reference_for(method, is_noisy=equation.is_noisy, has_events=bool(problem.until)).looks
    mesh = Mesh(timeline, looks, is_noisy=equation.is_noisy) if refines else None
    solver = Solver(
        equation,
        _brownian(problem, options, mesh),
        timeline,
        method,
        _tolerance(options, STEP_RTOL if adapts else WHOLE_RTOL),
        limits=_step_limits(problem, options, method) if adapts else None,
        event=problem.until
        and (NoisyEvent if equation.is_noisy else Event)(problem.until, equation),
        adjoint=options.adjoint and torch.is_grad_enabled(),
        checkpoint=options.checkpoint and torch.is_grad_enabled(),
        is_traced=options.is_traced,
        scans=_scans(problem, options),
    )
    if mesh is None:
        return solver.path(flat, timeline.nodes, timeline.outputs), len(timeline.nodes) - 1
    # A drift such as a bridge's is infinite at the very end, where Euler's steps never look.
    timeline.avoids_end = True
    solvers, error = [solver], ErrorMeasure(equation, solver.tolerance)
    if equation.is_noisy:
        is_path_known = options.seed is not None or options.bm is not None
        error = NoisyErrorMeasure(equation, solver.tolerance, is_path_known)
        suits_srk = problem.kind is DiagonalNoise and solver.brownian.has_integrals
        if options.method is None and method == "euler" and suits_srk:
            solvers.append(replace(solver, method="srk"))
    return Controller(mesh, error, flat).path(solvers), None


def path_key(seed: int, timeline: Timeline) -> int:
    """It depends on where the span lies, so that chained calls do not repeat their noise."""
    seed, low = check_count("seed", seed, 0, LARGEST_SEED), timeline.origin
    return derive_seed(*struct.unpack("<4I", struct.pack("<Qd", seed, low))) if low else seed


def _can_read_values(layout: Layout) -> bool:
    if layout.device.type == "meta" or not sum(layout.sizes):
        return False
    if layout.device.type == "cuda" and torch.cuda.is_current_stream_capturing():
        return False
    functorch = torch._C._functorch
    transforms = [each.key() for each in functorch.get_interpreter_stack() or ()]
    return functorch.TransformType.Vmap not in transforms


def _method(problem: Problem, options: Options, chooses_steps: bool) -> str:
    method, adjoint, equation = options.method, options.adjoint, problem.equation
    if not equation.is_noisy:
        return flow_method(method, equation, adjoint=adjoint, chooses_steps=chooses_steps)
    g_varies = callable(problem.fields.g)
    return noisy_method(method, problem.kind, problem.calculus, g_varies=g_varies, adjoint=adjoint)


def _check(
    problem: Problem, options: Options, method: str, *, is_controlled: bool, can_choose: bool
) -> None:
    if options.checkpoint and options.adjoint:
        raise ValueError("checkpoint=True and adjoint=True both save memory. Choose one.")
    if options.is_traced:
        _check_traceable(problem, options, method)
    if problem.until:
        refuse_beside("until=", checkpoint=options.checkpoint, adjoint=options.adjoint)
    if method in ("reversible_heun", "log_ode"):
        refuse_beside(f"method={method!r}", checkpoint=options.checkpoint)
    if (is_controlled or problem.until) and not can_choose:
        raise ValueError(
            f"{'until=' if problem.until else f'method={method!r}'} must read the state's values, "
            "which it cannot under vmap or jacfwd, in a CUDA graph, or if there are none. Use "
            "one batch, or a method with fixed steps."
        )
    adapts_in_library = method in ADAPTIVE_METHODS and method != "stiff"
    if (options.adjoint or adapts_in_library) and torch._C._are_functorch_transforms_active():
        raise ValueError(
            f"torch.func cannot follow {'adjoint=True' if options.adjoint else repr(method)}. "
            "Leave that out, or use torch.autograd."
        )
    if not is_controlled and (options.rtol is not None or options.atol is not None):
        raise ValueError(
            f"This solve takes {len(problem.timeline.nodes) - 1} fixed steps, and would ignore "
            f"rtol={options.rtol} and atol={options.atol}. Leave those out; or, outside vmap and "
            "compiled code, leave out steps and dt."
        )


def _tolerance(options: Options, usual_rtol: float) -> Tolerance:
    return Tolerance(
        usual_rtol if options.rtol is None else check_number("rtol", options.rtol),
        0.0 if options.atol is None else check_number("atol", options.atol),
    )


def _step_limits(problem: Problem, options: Options, method: str) -> StepLimits:
    timeline, eps = problem.timeline, torch.finfo(problem.layout.sum_dtype).eps
    longest = 0.99 * SHORTEST_PULSE * LOOKS_PER_STEP[method] * timeline.horizon
    return StepLimits(4 * eps * timeline.duration, timeline.step if options.dt else longest)


def _brownian(problem: Problem, options: Options, mesh: Mesh | None) -> Brownian:
    layout, timeline = problem.layout, problem.timeline
    if not problem.equation.is_noisy:
        return Brownian(layout)
    if options.bm is not None:
        source: Brownian = _given(problem, options, is_asked_again=mesh is not None)
    elif options.seed is not None:
        source = BrownianTree(layout, path_key(options.seed, timeline), [0.0, timeline.duration])
    elif mesh or options.adjoint:
        return BrownianTree(layout, fresh_seed(), mesh.nodes(1) if mesh else timeline.nodes)
    else:
        return Brownian(layout)
    return Reversed(source, timeline.duration) if timeline.direction < 0 else source


def _given(problem: Problem, options: Options, *, is_asked_again: bool) -> GivenBrownian:
    if options.seed is not None:
        raise ValueError(
            f"seed={options.seed} and bm= both fix the noise. Pass seed=None, or bm=None."
        )
    diagonal = problem.kind is DiagonalNoise
    given = GivenBrownian(problem.layout, options.bm, problem.timeline, diagonal=diagonal)
    if is_asked_again:
        given.require_one_path()
    elif (options.checkpoint or options.adjoint) and torch.is_grad_enabled():
        given.remember(with_draws=options.checkpoint)
    return given


def _scans(problem: Problem, options: Options) -> bool:
    """A step that is traced once cannot call `bm`, or update BatchNorm. An export is plain."""
    if not options.is_traced or torch.compiler.is_exporting():
        return False
    owners = [getattr(field, "__self__", field) for field in problem.fields if callable(field)]
    modules = [each for owner in owners if isinstance(owner, nn.Module) for each in owner.modules()]
    return not (options.unroll or options.bm or any(keeps_statistics(each) for each in modules))


def _check_traceable(problem: Problem, options: Options, method: str) -> None:
    timeline, is_noisy = problem.timeline, problem.equation.is_noisy
    between_steps = timeline.times is not None and not set(timeline.outputs) <= set(timeline.nodes)
    refused = {
        f"method={method!r}": method != "euler" if is_noisy else method not in TABLEAUX,
        "checkpoint=True": options.checkpoint,
        "adjoint=True": options.adjoint,
        "until=": problem.until is not None,
        "noise and times between steps": is_noisy and between_steps,
    }
    for option, is_used in refused.items():
        if is_used:
            raise _untraceable(option)


def check_traceable_values(seed: int | None, **instants: Any) -> None:
    if seed is not None:
        raise _untraceable("seed= (call torch.manual_seed instead)")
    for name, given in instants.items():
        parts = given if isinstance(given, tuple | list) else [given]
        if any(isinstance(each, Tensor) for each in parts):
            raise _untraceable(f"a tensor in {name} (give numbers)")


def _untraceable(option: str) -> ValueError:
    return ValueError(
        f"integrate cannot be compiled or exported whole with {option}. Leave that out, or compile "
        "only f and g."
    )
