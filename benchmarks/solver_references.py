"""Answers to terminal problems that end at T = 1, from SciPy alone: nothing here is the solver's.

Each takes the cell centres along the two axes, and gives u(·, 0) as `[x, y]`.
"""

from functools import partial

import numpy as np
from numpy import exp, pi
from scipy import fft, linalg, signal, special, stats
from scipy.integrate import solve_ivp
from scipy.interpolate import BarycentricInterpolator


def _points(x, y):
    return np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1)


def gaussian_law(matrix, sigma, x, y):
    """Under F = matrix·h, where a path ends: each start's mean, and the covariance (Van Loan)."""
    matrix, noise = np.array(matrix, float), np.diag(np.broadcast_to(sigma, 2) ** 2)
    block = linalg.expm(np.block([[-matrix, noise], [np.zeros((2, 2)), matrix.T]]))
    return _points(x, y) @ block[2:, 2:], block[2:, 2:].T @ block[:2, 2:]


def linear_bump(matrix, centre, variance, sigma, x, y):
    mean, covariance = gaussian_law(matrix, sigma, x, y)
    widened, gap = np.eye(2) + covariance / variance, mean - centre
    square = (gap @ linalg.inv(widened) * gap).sum(axis=-1)
    return exp(-square / (2 * variance)) / np.sqrt(linalg.det(widened))


def linear_half_plane(matrix, normal, offset, sigma, x, y):
    mean, covariance = gaussian_law(matrix, sigma, x, y)
    return special.ndtr((mean @ normal - offset) / np.sqrt(normal @ covariance @ normal))


def turned_disc(centre, radius, sigma, x, y):
    """Under F = (−y, x) the noise stays round, so the squared distance is a noncentral χ²."""
    square = ((gaussian_law([[0, -1], [1, 0]], 0, x, y)[0] - centre) ** 2).sum(axis=-1)
    if sigma == 0:
        return 1.0 * (square < radius**2)
    return stats.ncx2.cdf((radius / sigma) ** 2, 2, square / sigma**2)


def traced(velocity, terminal, x, y):
    """Without noise: the terminal value where the path ends."""
    starts = np.moveaxis(_points(x, y), -1, 0)

    def rate(t, h):
        return np.ravel(velocity(*h.reshape(starts.shape), t))

    ends = solve_ivp(rate, (0, 1), starts.ravel(), "DOP853", [1], rtol=1e-10, atol=1e-10).y
    return terminal(*ends.reshape(starts.shape))


def on_a_line(drift, sigma, terminal, x, reach=5.0, degree=200):
    """One axis of a separable problem, by Chebyshev collocation between walls at ±reach."""
    nodes = reach * np.cos(pi * np.arange(degree + 1) / degree)
    slope = BarycentricInterpolator(nodes, np.eye(degree + 1)).derivative(nodes)
    generator = drift(nodes)[:, None] * slope + sigma**2 / 2 * slope @ slope
    walls, inner = [0, -1], slice(1, -1)
    extend = np.eye(degree + 1)[:, inner]
    extend[walls] = -linalg.solve(slope[walls][:, walls], slope[walls][:, inner])
    values = linalg.expm(generator[inner] @ extend) @ terminal(nodes[inner])
    return BarycentricInterpolator(nodes, extend @ values)(x)


class Torus:
    """Fourier collocation on the periodic square [start, start + period)², with DOP853 in time."""

    def __init__(self, nodes, start=0.0, period=2 * pi):
        assert nodes % 2, "an even count has a highest mode with no direction"
        self.start, self.k = start, 2 * pi * fft.fftfreq(nodes, period / nodes)
        self.period, axis = period, start + np.arange(nodes) * period / nodes
        self.x, self.y = np.meshgrid(axis, axis, indexing="ij")

    def disc(self, centre, radius):
        """Its exact modes. Noise damps those that are cut off, so the jump costs no accuracy."""
        kx, ky = np.meshgrid(self.k, self.k, indexing="ij")
        kr = np.maximum(np.hypot(kx, ky) * radius, 1e-12)
        phase = exp(-1j * (kx * (centre[0] - self.start) + ky * (centre[1] - self.start)))
        modes = 2 * pi * (radius / self.period) ** 2 * special.j1(kr) / kr * phase
        return fft.ifft2(modes, norm="forward").real

    def solve(self, coefficients, terminal, tolerance=1e-9):
        """`coefficients(t)` is F and σ along x and y, at the nodes. Gives a function of (x, y)."""
        shape = terminal.shape
        kx, ky = self.k[:, None], self.k[: len(self.k) // 2 + 1]

        def rate(t, values):
            a, b, along_x, along_y = coefficients(t)
            modes = fft.rfft2(values.reshape(shape))
            terms = (
                (a, 1j * kx),
                (b, 1j * ky),
                (along_x**2, -(kx**2) / 2),
                (along_y**2, -(ky**2) / 2),
            )
            return -sum(c * fft.irfft2(symbol * modes, shape) for c, symbol in terms).ravel()

        tolerances = {"rtol": tolerance, "atol": tolerance}
        answer = solve_ivp(rate, (1, 0), terminal.ravel(), "DOP853", [0], **tolerances).y
        modes = fft.fft2(answer.reshape(shape), norm="forward")

        def at(x, y):
            across, up = (exp(1j * np.outer(axis - self.start, self.k)) for axis in (x, y))
            return (across @ modes @ up.T).real

        return at


def network(equation, nodes, scale=1.5, reach=2.2, times=9):
    """The first field of a network's equation, solved in ξ, where x = scale·sinh ξ.

    Far from the window everything fades to 0, which makes it periodic.
    """

    def sample(torus, *fields):
        xi = np.array([torus.x, torus.y])
        fade = special.ndtr((0.9 - abs(xi) / reach) / 0.025).prod(axis=0)
        return xi, *(fade * np.array(field(*scale * np.sinh(xi))) for field in fields)

    def coefficients(t):
        fields = partial(equation.velocity, t=t), partial(equation.sigma, t=t)
        xi, velocity, sigma = sample(torus, *fields)
        velocity, sigma = np.array([velocity, sigma]) / (scale * np.cosh(xi))
        return [*(velocity - sigma**2 / 2 * np.tanh(xi)), *sigma]  # by Itô's lemma

    torus, finer = (Torus(count, -reach, 2 * reach) for count in (nodes, 3 * nodes))
    # A sharp head would alias if it were sampled only at the nodes.
    terminal = sample(finer, equation.terminal)[1][0]
    terminal = signal.resample(signal.resample(terminal, nodes), nodes, axis=1)
    instants = (1 - np.cos(np.linspace(0, pi, times))) / 2
    samples = np.array([coefficients(t) for t in instants])
    weights = BarycentricInterpolator(instants, np.eye(times))
    at = torus.solve(lambda t: np.tensordot(weights(t), samples, 1), terminal, 1e-6)
    return lambda x, y: at(np.arcsinh(x / scale), np.arcsinh(y / scale))
