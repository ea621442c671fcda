"""References that follow paths back from S = 1: Gaussian ones, and those with no noise.

A density is carried as initial values are, and decays at the further rate ∇·F.
"""

from itertools import pairwise

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.linalg import solve_continuous_lyapunov
from scipy.special import ndtr
from scipy.stats import ncx2

from .problems import Problem, Reference, at_centres, evaluate, lattice


def _followed(rate, state, breaks, steps):
    """Runge–Kutta steps, which no pulse's edge falls within."""
    for start, end in pairwise(breaks[::-1]):
        times = np.linspace(start - 1e-13, end + 1e-13, steps + 1)
        for s, h in zip(times, -np.diff(times), strict=False):
            a = rate(state, s)
            b = rate(state + h / 2 * a, s - h / 2)
            c = rate(state + h / 2 * b, s - h / 2)
            state = state + h / 6 * (a + 2 * b + 2 * c + rate(state + h * c, s - h))
    return state


def _drift(problem, points, s):
    sign = 1 if problem.form == "terminal" else -1
    return sign * np.array([evaluate(text, points, s) for text in problem.velocity])


def _compared(coarse, fine):
    return Reference(at_centres(fine), abs(at_centres(fine) - at_centres(coarse)), fine)


def moments(problem, steps):
    """Under a linear F, a path from X ends at N(MX + m, C) with a weight w. Returns M, m, C, w."""
    n = len(problem.shape)

    def rate(state, s):  # its columns hold M, m, C and log w
        drift = _drift(problem, np.eye(n, n + 1), s)
        slope, change = drift[:, :n] - drift[:, n:], np.empty_like(state)
        noise = np.array([[evaluate(text, (), s) for text in row] for row in problem.sigma])
        change[:, :-1] = slope @ state[:, :-1]
        change[:, n] += drift[:, n]
        change[:, n + 1 : -1] += state[:, n + 1 : -1] @ slope.T + noise @ noise.T
        change[:, -1] = slope.trace() * (problem.form == "density") - evaluate(problem.decay, (), s)
        return change

    end = _followed(rate, np.eye(n, 2 * n + 2), problem.breaks, steps)
    return end[:, :n], end[:, n], end[:, n + 1 : -1], np.exp(end[0, -1])


def _bump(offsets, spread, width):
    total = spread + width**2 * np.eye(len(spread))
    exponent = np.sum(offsets @ np.linalg.inv(total) * offsets, -1) / 2
    return width ** len(spread) / np.linalg.det(total) ** 0.5 * np.exp(-exponent)


def _disc(offsets, spread, radius):
    deviation = spread[0, 0] ** 0.5 + 1e-12
    radii = np.linspace(max(radius - 7 * deviation, 0), radius + 7 * deviation, 600)
    if deviation < radius / 1000:
        table = ndtr((radius - radii) / deviation)
    else:
        table = ncx2.cdf((radius / deviation) ** 2, len(spread), (radii / deviation) ** 2)
    return np.interp(np.linalg.norm(offsets, axis=-1), radii, table)


def _slab(offsets, spread, normal, width):
    deviation, across = abs(normal @ spread @ normal) ** 0.5 + 1e-12, offsets @ normal
    return ndtr(across / deviation) - ndtr((across - width) / deviation)


def _linear(slope, names):
    return ["+".join(f"{a:g}*{x}" for a, x in zip(row, names, strict=True)) for row in slope]


def gaussian(dice):
    n, level = dice.pick(1, *[2] * 8, 3), dice.noise()
    shape, names, kind = dice.shape(n), "XYZ"[:n], dice.pick("bump", "bump", "disc", "edge", "slab")
    slope = np.array(dice.matrix(n)) * dice.pick(0, 1, 1)
    rows = dice.pick(dice.matrix(n), np.diag([dice.pick(1, 1, 0.2, 0) for _ in names]))
    if kind == "disc":  # only a rotation keeps the noise round
        slope, rows = 2 * (slope - slope.T), np.eye(n)
    velocity = [f"{text}+{dice.signed(0, 0.6)}" for text in _linear(slope, names)]
    velocity[0] += dice.pick("", "", f"*cos({dice.between(2, 12)}*S)")
    if dice.chance(0.25):
        velocity[-1] += "+" + dice.pulse(dice.signed(0.2, 0.6), smooth=True)
    if dice.chance(0.25):
        level = f"({level}+{dice.pulse(dice.size(0.05, 0.4), noise=True, smooth=True)})"
    rows = np.abs(rows) if n == 1 else rows  # on a line, G is a deviation
    sigma = [[f"{g:g}*{level}" if g else "0" for g in row] for row in rows]
    decay = dice.pulse(1, smooth=True) if dice.chance(0.1) else dice.pick("0", "0", "0", "2*S")
    problem = Problem(dice.form(), shape, [("open", "open")] * n, velocity, sigma, decay=decay)
    problem.breaks = dice.breaks

    ends = moments(problem, 24), moments(problem, 48)
    centre = (ends[1][0] @ [dice.signed(0, 0.5) for _ in names] + ends[1][1]).round(4)
    moved = [f"({x}+{-c})" for x, c in zip(names, centre, strict=True)]
    squares, normal = "+".join(f"{x}**2" for x in moved), np.array(dice.matrix(n))[:, 0]
    width = dice.pick(dice.size(0.1, 0.5), dice.size(0.1 / shape[0], 1 / shape[0]))
    across, width = _linear([normal], moved)[0], 1000 if kind == "edge" else width
    problem.known, smoothed, *sizes = {
        "bump": (f"exp(-({squares})/{2 * width**2:.8g})", _bump, width),
        "disc": (f"1.0*({squares}<{width**2:.8g})", _disc, width),
        "edge": (f"1.0*({across}>0)", _slab, normal, width),
        "slab": (f"1.0*({across}>0)*({across}<{width})", _slab, normal, width),
    }[kind]
    points = np.stack(np.meshgrid(*lattice(shape), indexing="ij"), -1)
    answers = (w * smoothed(points @ M.T + m - centre, C, *sizes) for M, m, C, w in ends)
    return problem, _compared(*answers)


def stationary(dice):
    """A damped oscillator's law, even with noise on one coordinate. It lies within the window."""
    slope = np.array([[-dice.pick(0, 0.3, 1), dice.size(0.5, 2)], [-dice.size(0.5, 2), -1]])
    rows = np.array(dice.pick(dice.matrix(2), np.eye(2), np.diag([0, 1])))
    largest = solve_continuous_lyapunov(slope, -rows @ rows.T).max() ** 0.5
    rows = (rows * dice.between(0.12, 0.22) / largest).round(4)
    sigma, shape = [[f"{g:g}" for g in row] for row in rows], dice.shape(2)
    problem = Problem("density", shape, [("open", "open")] * 2, _linear(slope, "XY"), sigma)
    problem.known, problem.steady = "exp(-((X-0.1)**2+Y**2)/0.02)", True
    spread = solve_continuous_lyapunov(slope, -rows @ rows.T) - 0.01 * np.eye(2)
    fine = _bump(np.stack(np.meshgrid(*lattice(shape), indexing="ij"), -1), spread, 0.1)
    return problem, _compared(fine, fine)


def along_flow(problem, nodes, steps):
    """With σ = 0. The flow's map is smooth, so splines carry it from a few nodes to the lattice."""
    n, points = len(problem.shape), lattice(problem.shape)

    def rate(state, s):  # it holds a path's place, its weight, and what it has gathered
        place, weight, decay = state[:n], state[n], evaluate(problem.decay, state[:n], s)
        for i in range(n * (problem.form == "density")):
            nudged = [x + 1e-20j * (i == j) for j, x in enumerate(place)]
            decay += evaluate(problem.velocity[i], nudged, s).imag * 1e20
        gathered = weight * evaluate(problem.source, place, s)
        return np.array([*_drift(problem, place, s), -decay * weight, gathered])

    starts = [np.linspace(along[0], along[-1], nodes) for along in points]
    mesh = np.meshgrid(*starts, indexing="ij")
    state = _followed(rate, np.array([*mesh, 1 + 0 * mesh[0], 0 * mesh[0]]), problem.breaks, steps)
    for i in range(n):
        state = make_interp_spline(starts[i], state, k=5, axis=i + 1)(points[i])
    place = [
        (x + 1) % 2 - 1 if "periodic" in pair else x
        for x, pair in zip(state, problem.sides, strict=False)
    ]
    return state[n] * evaluate(problem.known, place) + state[n + 1]


def flow(dice):
    a, b, shape = dice.signed(), dice.signed(), dice.shape(2)
    cellular = [f"{a}*sin(pi*X)*cos(pi*Y)", f"{-a}*cos(pi*X)*sin(pi*Y)"]
    shear = [f"{a}*sin(pi*Y)*cos({dice.between(0, 8)}*S)", f"{b / 2}*cos(pi*X)"]
    squeezing = [f"{a / 2}*sin(pi*X)+{b / 2}", f"{b}*cos(pi*X)*S"]
    vortex = [f"{k * a}*{x}*exp(-2*(X**2+Y**2))" for k, x in ((-4, "Y"), (4, "X"))]
    velocity = dice.pick(cellular, shear, squeezing, vortex, [f"{a}", f"{b}*tanh(4*X)"])
    wraps = "pi" in velocity[0]
    sides = [(dice.pick("open", "periodic") if wraps else "open",) * 2 for _ in "XY"]
    if dice.chance(0.3):
        velocity[0] += f"+{dice.pulse(dice.signed(0.2, 0.5), smooth=True)}*cos(pi*Y)"
    problem = Problem(dice.form(), shape, sides, velocity, ["0", "0"], dice.values("XY", 0.02))
    if dice.chance(0.25):
        problem.source = f"(1+sin(pi*X))*{dice.pulse(0.5, smooth=True) if a > 0 else 0.5}"
    problem.decay, problem.breaks = dice.pick("0", "0", "0", "1+cos(pi*Y)"), dice.breaks
    return problem, _compared(along_flow(problem, 40, 12), along_flow(problem, 60, 18))
