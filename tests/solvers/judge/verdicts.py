"""Holds a default solve to its promise: no cell is off by more than 1% of the answer's range."""

import time
import warnings
from dataclasses import dataclass

import numpy as np

import pde_nn

PROMISE = 0.01


@dataclass
class Verdict:
    outcome: str  # "right", "near", "wrong", "warned" or "crashed"
    share: float | None = None  # the worst cell's error, less what is forgiven, over the scale
    mass_share: float | None = None
    tracking: float | None = None  # sol.error over the true error, thin fronts apart
    scheme: str = ""
    seconds: float = 0.0
    note: str = ""


def default_solve(case):
    names = {name: getattr(pde_nn, name) for name in ("Grid", "TransportEquation", "Flux", "Point")}
    exec(case.code, names := {"np": np, **names})
    find = pde_nn.steady_state if case.steady else pde_nn.solve
    solution = find(names["equation"], names["grid"])
    if not np.array_equal(solution.grid.blocked, np.isnan(case.u)):
        raise ValueError(
            "The grid blocks other cells than those whose centres are in the obstacle."
        )
    return solution


def judge(case, solver=default_solve):
    began = time.process_time()
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            solution = solver(case)
        seconds = time.process_time() - began
        u = np.asarray(solution.u, float).reshape(case.u.shape)
    except Exception as error:  # one case must not end a long run
        return Verdict("crashed", seconds=time.process_time() - began, note=repr(error))

    errors = np.where(np.isnan(case.u), 0, np.nan_to_num(abs(u - case.u), nan=np.inf))
    excess = np.maximum(errors - case.forgiven, 0)
    cell = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
    verdict = Verdict("", float(excess[cell] / case.scale), scheme=solution.scheme, seconds=seconds)
    verdict.note = (
        f"u{list(cell)} is {u[cell]:.6g}, and should be {case.u[cell]:.6g}. "
        f"The scale is {case.scale:.3g}, and {case.forgiven[cell]:.3g} is forgiven there."
    )
    if case.mass is not None:
        verdict.mass_share = float(abs(solution.mass / case.mass - 1))
        verdict.note += f" The mass is {solution.mass:.6g}, and should be {case.mass:.6g}."
    # An error within the reference's own, or within rounding, says nothing of the estimate.
    true_error = errors[case.forgiven == 0].max(initial=0)
    if solution.error is not None and true_error > max(2 * case.doubt, 1e-6) * case.scale:
        verdict.tracking = float(solution.error / true_error)

    worst = np.max([verdict.share, verdict.mass_share or 0])
    verdict.outcome = "right" if worst <= PROMISE else "near" if worst <= 2 * PROMISE else "wrong"
    if said := [str(each.message) for each in caught if issubclass(each.category, UserWarning)]:
        verdict.outcome, verdict.note = "warned", " ".join([verdict.note, *said])
    return verdict
