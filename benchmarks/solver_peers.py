"""The two test problems, and how each tool solves them. Used by solver_speed.py.

A tool is a function of (problem, cells) that does its compiling and returns `run`. `run()`
evaluates the coefficients, solves, and returns u at the cell centres. That is what is timed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy import cos, exp, pi, sin

import pde_nn


@dataclass(frozen=True)
class Problem:
    name: str
    window: tuple[float, float]
    velocity: Callable
    sigma: Callable | None
    terminal: Callable

    def spacing(self, n):
        return (self.window[1] - self.window[0]) / n

    def on_cells(self, n):
        """(F along x, F along y, σ²/2, terminal values)."""
        centres = self.window[0] + (np.arange(n) + 0.5) * self.spacing(n)
        x, y = np.meshgrid(centres, centres, indexing="ij")
        diffusivity = self.sigma(x, y) ** 2 / 2 if self.sigma else np.zeros_like(x)
        return (*self.velocity(x, y), diffusivity, self.terminal(x, y))


SWIRL = Problem(
    "swirl",
    (0, 2 * pi),
    lambda x, y: (sin(y) + cos(x) / 2, cos(x) + sin(y) / 2),
    lambda x, y: 0.3 * (1 + sin(x) * cos(y) / 2),
    lambda x, y: sin(2 * x) * cos(3 * y) + exp(cos(x - y) - 1),
)
BLOB = Problem(
    "blob",
    (-1, 1),
    lambda x, y: (-2 * pi * y, 2 * pi * x),
    None,
    lambda x, y: exp(-((x - 0.4) ** 2 + y**2) / 0.02),
)


def exact(problem, n):
    """The blob comes back to itself. The swirl's reference is a spectral solve, resampled."""
    if problem is BLOB:
        return problem.on_cells(n)[-1]
    modes = _swirl_modes()
    k = np.fft.fftfreq(len(modes), 1 / len(modes))
    waves = exp(1j * np.outer((np.arange(n) + 0.5) * 2 * pi / n - pi / len(modes), k))
    return (waves @ modes @ waves.T).real


@cache
def _swirl_modes(n=144):
    return np.fft.fft2(scipy_fft(SWIRL, n, tolerance=1e-11)(), norm="forward")


def ours(problem, n, boundary="periodic", **options):
    def run():
        grid = pde_nn.Grid(problem.window, problem.window, n, boundary)
        equation = pde_nn.TransportEquation(
            problem.velocity, problem.sigma or 0, terminal=problem.terminal
        )
        return pde_nn.solve(equation, grid, threads=1, **options).u

    return run


@cache
def central_weights(order):
    """Central weights of the first and second derivative, from Taylor's conditions."""
    offsets = np.arange(-(order // 2), order // 2 + 1)
    inverse = np.linalg.inv(np.vander(offsets.astype(float), increasing=True))
    angles = np.outer(np.linspace(0, pi, 200), offsets)
    peaks = np.abs(sin(angles) @ inverse[1]).max(), np.abs(cos(angles) @ (2 * inverse[2])).max()
    return offsets, inverse[1], 2 * inverse[2], peaks


def _rk4_steps(a, b, diffusivity, h, order):
    """As few as RK4's stability allows: the same rule as pde-nn's."""
    first, second = central_weights(order)[3]
    turning, damping = first * (abs(a) + abs(b)).max() / h, 2 * second * diffusivity.max() / h**2
    return math.ceil(math.hypot(turning, damping) / (2.6 if damping else 2.82) / 0.99)


def devito(problem, n, order):
    """RK4 in Horner's form, as one compiled time loop. The blob needs no boundary work."""
    import devito as dv

    dv.configuration["log-level"] = "ERROR"
    h, halo = problem.spacing(n), order // 2
    grid = dv.Grid(shape=(n, n), extent=(h * (n - 1),) * 2, dtype=np.float64)
    x, y = grid.dimensions
    t, dt = grid.stepping_dim, grid.time_dim.spacing
    a, b, d = (dv.Function(name=name, grid=grid, space_order=0) for name in "abd")
    u = dv.TimeFunction(name="u", grid=grid, space_order=order)
    p, q = (
        dv.TimeFunction(name=name, grid=grid, space_order=order, save=dv.Buffer(1)) for name in "pq"
    )
    equations = []
    for target, source, divisor in ((p, u, 4), (q, p, 3), (p, q, 2), (u.forward, p, 1)):
        rate = a * source.dx + b * source.dy
        if problem.sigma:
            rate += d * source.laplace
            v = source.function
            for k in range(halo):
                equations += [dv.Eq(v[t, x, -1 - k], v[t, x, n - 1 - k])]
                equations += [dv.Eq(v[t, x, n + k], v[t, x, k])]
            for k in range(halo):
                equations += [dv.Eq(v[t, -1 - k, y], v[t, n - 1 - k, y])]
                equations += [dv.Eq(v[t, n + k, y], v[t, k, y])]
        equations.append(dv.Eq(target, u + dt / divisor * rate))
    operator = dv.Operator(equations, subs=grid.spacing_map, language="C")
    steps = _rk4_steps(*problem.on_cells(n)[:3], h, order)
    # Operator.apply spends a millisecond or two on its arguments; Devito is not charged for that.
    arguments = operator.arguments(time_M=steps - 1, dt=1 / steps)
    values = [arguments[parameter.name] for parameter in operator.parameters]
    inputs, output = [np.asarray(f.data) for f in (a, b, d)], np.asarray(u.data)

    def run(keep_alive=(arguments, a, b, d, u, p, q)):
        for array, cells in zip([*inputs, output[0]], problem.on_cells(n), strict=True):
            array[:] = cells
        operator.cfunction(*values)
        return output[steps % 2].copy()

    return run


def scipy_sparse(problem, n, order):
    from scipy import sparse

    def run():
        a, b, diffusivity, u = problem.on_cells(n)
        h, (offsets, slope, curvature, _) = problem.spacing(n), central_weights(order)
        rows = np.repeat(np.arange(n), len(offsets))
        columns = (rows + np.tile(offsets, n)) % n
        first, second = (
            sparse.csr_array((np.tile(w, n), (rows, columns)))
            for w in (slope / h, curvature / h**2)
        )
        eye = sparse.eye_array(n)
        matrix = sparse.diags_array(a.ravel()) @ sparse.kron(first, eye)
        matrix += sparse.diags_array(b.ravel()) @ sparse.kron(eye, first)
        if problem.sigma:
            matrix += sparse.diags_array(diffusivity.ravel()) @ sparse.kronsum(second, second)
        steps = _rk4_steps(a, b, diffusivity, h, order)
        matrix, u = matrix.tocsr() / steps, u.ravel()
        for _ in range(steps):
            u = u + matrix @ (u + matrix @ (u + matrix @ (u + matrix @ u / 4) / 3) / 2)
        return u.reshape(n, n)

    return run


def scipy_fft(problem, n, tolerance=None):
    """By default the tolerance falls with n about as fast as the error in space does."""
    from scipy import fft
    from scipy.integrate import solve_ivp

    tolerance = tolerance or 10 ** (-n / 6)

    def run():
        a, b, diffusivity, u = problem.on_cells(n)
        kx = 2 * pi * fft.fftfreq(n, problem.spacing(n))[:, None]
        ky = 2 * pi * fft.rfftfreq(n, problem.spacing(n))

        def rate(_, values):
            modes = fft.rfft2(values.reshape(n, n))
            total = a * fft.irfft2(1j * kx * modes) + b * fft.irfft2(1j * ky * modes)
            if problem.sigma:
                total -= diffusivity * fft.irfft2((kx**2 + ky**2) * modes)
            return total.ravel()

        tolerances = {"rtol": tolerance, "atol": tolerance}
        return solve_ivp(rate, (0, 1), u.ravel(), "DOP853", [1], **tolerances).y.reshape(n, n)

    return run
