"""A plain Markov chain on fine cells, for a diagonal σ and coefficients that switch in time."""

from functools import partial
from itertools import pairwise, product
from math import comb, factorial, prod

import numpy as np
from scipy import sparse
from scipy.ndimage import uniform_filter
from scipy.sparse.linalg import splu

from .problems import HALO, KINDS, Reference, evaluate, lattice, points_per_cell


def _edges(cells, split, sides):
    """The fine cells' edges, and the window's slice of them. Open margins widen as they go."""
    extra = (HALO + cells // 4) * split
    left, right = (extra * (side == "open") for side in sides)
    even = np.arange(-left, cells * split + right + 1) * 2 / (cells * split) - 1
    beyond = np.maximum(abs(even) - 1 - 2 * HALO / cells, 0) / (2 * (cells // 4) / cells)
    return even + np.sign(even) * 14 * beyond**4, slice(left, left + cells * split)


def _factored(matrix):
    return splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.01).solve


def _advanced(u, matrix, feed, step, steps, degree):
    """u′ = matrix·u + feed, by the Padé form of exp that damps what is stiff."""
    above, below = (
        np.poly1d([comb(m, j) * factorial(2 * degree - 1 - j) * sign**j for j in range(m, -1, -1)])
        for m, sign in ((degree - 1, 1.0), (degree, -1.0))
    )
    poles, one = below.roots[below.roots.imag > 0], sparse.identity(len(u))
    parts = [(above(p) / below.deriv()(p), p, _factored(step * matrix - p * one)) for p in poles]
    for _ in range(steps):
        u = sum(2 * (weight * solve(u + step * feed / p)).real for weight, p, solve in parts)
    return u


class Chain:
    def __init__(self, problem, split):
        """Each cell is split an odd number of ways, so that its centre is a fine cell's."""
        self.problem, self.split, self.axes = problem, split, len(problem.shape)
        pairs = zip(problem.shape, problem.sides, strict=True)
        edges, self.window = zip(*(_edges(n, split, sides) for n, sides in pairs), strict=True)
        self.widths = np.ix_(*map(np.diff, edges))
        self.middles = np.ix_(*((each[1:] + each[:-1]) / 2 for each in edges))
        self.free = np.ones(prod(self.widths).shape, bool)
        self.free[self.window] = np.kron(~problem.blocked(), np.ones((split,) * self.axes))

    def mean(self, text, s, of=lambda value: value):
        count = 32 if self.axes == 1 else 4
        total = 0.0
        for shifts in product((np.arange(count) + 0.5) / count - 0.5, repeat=self.axes):
            points = [x + k * h for x, k, h in zip(self.middles, shifts, self.widths, strict=True)]
            total += of(evaluate(text, points, s))
        return total / count**self.axes

    def system(self, s):
        """The matrix and the feed. A density's matrix is the transpose, and acts on masses."""
        problem, free, density = self.problem, self.free, self.problem.form == "density"
        index, links = np.arange(free.size).reshape(free.shape), []
        loss, feed = self.mean(problem.decay, s), self.mean(problem.source, s)
        for axis, width in enumerate(self.widths):
            drift = self.mean(problem.velocity[axis], s) * (-1 if problem.form == "initial" else 1)
            spread = 0.5 / self.mean(problem.sigma[axis], s, lambda g: 1 / (g * g + 1e-30))
            for end, way, side in zip((0, -1), (-1, 1), problem.sides[axis], strict=True):
                rim = (slice(None),) * axis + (end,)
                gap = (width + np.roll(width, -way, axis)) / 2
                gap[rim] = width[rim]
                level = np.maximum(spread / gap, abs(drift) / 2)  # upwind only where it must be
                out, back = (level + way * drift / 2) / width, (level - way * drift / 2) / width
                rate = out * free * np.roll(free, -way, axis)
                rate[rim] *= side == "periodic"
                if side not in KINDS:  # a ghost cell mirrors the rim about the held value
                    wall = [way if i == axis else x for i, x in enumerate(self.middles)]
                    feed[rim] += (2 * (back if density else out) * evaluate(side, wall, s))[rim]
                    loss[rim] += (out + (back if density else out))[rim]
                elif side == "outflow" and density:
                    loss[rim] += np.maximum(out - back, 0)[rim]
                loss += rate
                links.append((rate, np.roll(index, -way, axis)))
        rates, targets = (np.ravel(each) for each in zip(*links, (-loss, index), strict=True))
        matrix = sparse.csr_array((rates, (np.resize(index, len(rates)), targets)))
        matrix.eliminate_zeros()
        return matrix.T if density else matrix, feed

    def solved(self, steps):
        problem = self.problem
        weight = prod(self.widths) if problem.form == "density" else 1.0
        u = (self.mean(problem.known, 0.0) * self.free * weight).ravel()
        for start, end in pairwise(problem.breaks):
            matrix, feed = self.system((start + end) / 2)
            feed = (feed * self.free * weight).ravel()
            if problem.steady:
                settle = _factored(sparse.identity(len(u)) - 1000 * matrix)
                for _ in range(steps):
                    u = settle(u + 1000 * feed)
            else:
                u = _advanced(u, matrix, feed, (end - start) / steps, steps, 6 - 2 * self.axes)
        return u.reshape(self.free.shape) / weight

    def on_lattice(self, u):
        """Means over the lattice's spacing, so that no spike slips between its points."""
        problem, points = self.problem, lattice(self.problem.shape)
        u = uniform_filter(u, self.split // points_per_cell(problem.shape) | 1, mode="nearest")
        both = np.array([u * self.free, self.free])
        for axis, (along, middles) in enumerate(zip(points, self.middles, strict=True)):
            period = 2 if "periodic" in problem.sides[axis] else None
            read = partial(np.interp, along, middles.ravel(), period=period)
            both = np.apply_along_axis(read, axis + 1, both)
        fine = both[0] / np.where(both[1] > 0.499, both[1], np.nan)
        for axis, pair in enumerate(problem.sides):
            for way, side in zip((-1, 1), pair, strict=True):
                if side not in KINDS:  # its layer may be thinner even than a fine cell
                    wall = np.isclose(np.ix_(*points)[axis], way)
                    fine = np.where(wall, evaluate(side, np.ix_(*points), 1.0), fine)
        return fine


def by_chain(problem):
    """Two chains, extrapolated as of second order. The doubt covers their being of first."""
    split = 2000 // problem.shape[0] | 1
    levels = ((split, 16), (3 * split, 40)) if len(problem.shape) == 1 else ((3, 8), (7, 16))
    found = []
    for split, steps in levels:
        chain = Chain(problem, split)
        inside = (u := chain.solved(steps))[chain.window]
        found.append(inside[(slice(split // 2, None, split),) * chain.axes])
    change, ratio = found[1] - found[0], levels[1][0] / levels[0][0]
    best, mass = found[1] + change / (ratio**2 - 1), inside.mean() * 2**chain.axes
    return Reference(best, 0.6 * abs(change), chain.on_lattice(u), mass)
