"""How each tool solves the standard tests. Used by solver_standard.py.

A tool is a function of (test, cells) that returns `run`, which is timed and gives u at the cell
centres. The peers use the test's `legs`: they evaluate the velocity once, and take every step at
their largest Courant number. pde-nn is given only a function of (x, y, t).
"""

import logging
import math
import tempfile
from contextlib import chdir

import numpy as np
from solver_peers import central_weights

import pde_nn


def ours(test, n, from_array=False, **options):
    def velocity(x, y, t):
        return tuple(test.pace(t) * part for part in test.pattern(x, y))

    def run():
        equation = pde_nn.TransportEquation(
            velocity if test.pace else test.pattern,
            initial=test.on_cells(n) if from_array else test.initial,
            end_time=test.end_time,
        )
        grid = pde_nn.Grid(test.window, test.window, n, test.boundary)
        return pde_nn.solve(equation, grid, threads=1, **options).u

    return run


def clawpack(test, n, limiter):
    """The classic Fortran solver, unsplit, with transverse corrections, at Courant number 0.95."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):  # importing it writes a log
        from clawpack import pyclaw, riemann
    logging.disable(logging.INFO)
    h = test.spacing(n)

    def run():
        # Means over the left and lower faces, so that no cell gains or loses fluid.
        x, y = test.centres(n)
        rule = list(zip(*np.polynomial.legendre.leggauss(3), strict=True))
        faces = np.array(
            [
                sum(w / 2 * test.pattern(x - h / 2, y + s * h / 2)[0] for s, w in rule),
                sum(w / 2 * test.pattern(x + s * h / 2, y - h / 2)[1] for s, w in rule),
            ]
        )
        u = test.on_cells(n)
        for leg in test.legs():
            solver = pyclaw.ClawSolver2D(riemann.vc_advection_2D)
            solver.dimensional_split, solver.transverse_waves = False, solver.trans_cor
            solver.limiters = getattr(pyclaw.limiters.tvd, limiter)
            solver.all_bcs = pyclaw.BC.extrap
            # The upper wall's face is the first ghost cell's, and must match the lower wall's.
            solver.aux_bc_lower = solver.aux_bc_upper = [pyclaw.BC.periodic] * 2
            steps = math.ceil(abs(leg) * abs(faces).max() / (0.95 * h))
            solver.dt_variable, solver.max_steps = False, steps
            solver.dt = solver.dt_initial = abs(leg) / steps
            domain = pyclaw.Domain([pyclaw.Dimension(*test.window, n, name=name) for name in "xy"])
            state = pyclaw.State(domain, 1, 2)
            state.q[0], state.aux[:] = u, np.sign(leg) * faces
            solution = pyclaw.Solution(state, domain)
            for _ in range(steps):
                solver.evolve_to_time(solution)
            assert math.isclose(solution.t, abs(leg))
            u = state.q[0]
        return u

    return run


def devito(test, n, order):
    """RK4 in Horner's form, as one compiled loop. Odd orders lean upwind; even ones are central."""
    import devito as dv

    dv.configuration["log-level"] = "ERROR"
    h, halo = test.spacing(n), (order + 1) // 2
    offsets, slope, *_ = central_weights(2 * halo)
    # The upwind stencil is the central one plus this multiple of the highest difference.
    damping = np.array([(-1.0) ** k * math.comb(2 * halo, halo + k) for k in offsets])
    damping *= order % 2 * abs(slope[-1])

    grid = dv.Grid(shape=(n, n), dtype=np.float64)
    (x, y), t = grid.dimensions, grid.stepping_dim
    a, b = (dv.Function(name=name, grid=grid, space_order=0) for name in "ab")  # Courant numbers
    u = dv.TimeFunction(name="u", grid=grid, space_order=halo)
    p, q = (dv.TimeFunction(name=k, grid=grid, space_order=halo, save=dv.Buffer(1)) for k in "pq")
    equations = []
    for target, v, divisor in ((p, u, 4), (q, p, 3), (p, q, 2), (u.forward, p, 1)):
        if test.boundary == "reflecting":  # an open edge keeps its halo of zeros
            for k in range(halo):
                equations += [dv.Eq(v[t, x, -1 - k], v[t, x, k])]
                equations += [dv.Eq(v[t, x, n + k], v[t, x, n - 1 - k])]
            for k in range(halo):
                equations += [dv.Eq(v[t, -1 - k, y], v[t, k, y])]
                equations += [dv.Eq(v[t, n + k, y], v[t, n - 1 - k, y])]
        change = 0
        for courant, axis in ((a, x), (b, y)):
            at = {k: v.subs(axis, axis + int(k) * axis.spacing) for k in offsets}
            ahead = range(1, halo + 1)
            change += courant * sum(slope[halo + k] * (at[k] - at[-k]) for k in ahead)
            if order % 2:
                pairs = sum(damping[halo + k] * (at[k] + at[-k]) for k in ahead)
                change += dv.Abs(courant) * (damping[halo] * v + pairs)
        equations.append(dv.Eq(target, u - change * (1 / divisor)))
    operator = dv.Operator(equations, language="C")

    # Every leg is as long as the first, and an even count leaves the answer where the next begins.
    speed = np.abs(test.pattern(*test.centres(n))).sum(axis=0).max()
    steps = 2 * math.ceil(test.legs()[0] * speed / h / _rk4_limit(offsets, slope, damping) / 2)
    arguments = operator.arguments(time_m=0, time_M=steps - 1)  # Devito is not charged for this
    values = [arguments[parameter.name] for parameter in operator.parameters]
    operator.cfunction  # noqa: B018 (compiles it)
    inputs, output = [np.asarray(f.data) for f in (a, b)], np.asarray(u.data)

    def run(keep_alive=(arguments, a, b, u, p, q)):
        output[0], pattern = test.on_cells(n), test.pattern(*test.centres(n))
        for leg in test.legs():
            for array, part in zip(inputs, pattern, strict=True):
                array[:] = part * (leg / steps / h)
            operator.cfunction(*values)
        return output[0].copy()

    return run


def _rk4_limit(offsets, slope, damping):
    """The largest Courant number at which no wave grows."""
    symbol = np.exp(1j * np.outer(np.linspace(0, np.pi, 200), offsets)) @ (slope + damping)
    courants = np.arange(1, 300) / 100
    growth = np.abs(np.polyval([1 / 24, 1 / 6, 1 / 2, 1, 1], -np.outer(courants, symbol)))
    return courants[growth.max(axis=1) <= 1 + 1e-9].max()
