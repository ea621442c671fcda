"""Solves L u + f = 0, and finds whether the answer is the only one."""

from typing import Any

import numpy as np

from ..arrays import Array, like, namespace, to_numpy

_SHIFT = 1e-12  # of each cell's own rate: one backward Euler step then outlasts all that settles
_MOST_JUMPS = 1e19  # between cells, before a path leaves: any more are lost in rounding
_LINGERING = 100  # times the jumps in which noise alone crosses the mesh
_MOST_ROUNDS = 40
_ALIKE = 1e-6
_RESTART, _CYCLES = 40, 10  # of GMRES


class Stationary:
    """Vectors are (cells, columns). `lasting` is 0, 1, or 2 for more: how many states L keeps.

    It keeps some unless it `loses` paths. A state that fades too slowly for floating point counts
    as kept. Only `compact`, which is L between nearest neighbours, is factorised; GMRES does the
    rest. `unsettled` is the share by which a solve that did not converge may be off.

    If paths linger, far longer than it takes to go `across` so many cells, `wait` is their mean
    time to leave.
    """

    def __init__(
        self, matrix: Any, compact: Any, free: np.ndarray, loses: bool, across: int
    ) -> None:
        from scipy.sparse import diags
        from scipy.sparse.linalg import splu

        self.matrix, self.free, self.unsettled = matrix, free, 0.0
        compact.eliminate_zeros()
        rates = np.asarray(abs(compact).sum(axis=1)).ravel()
        rates = np.maximum(rates, 1e-3 * np.median(rates[rates > 0]) if rates.any() else 1.0)
        self._shift, self._scale = _SHIFT * rates[:, None], 1 / rates
        system = diags(np.where(free, _SHIFT, 1.0)) - diags(self._scale) @ compact
        self._factors = splu(system.tocsc(), "MMD_AT_PLUS_A", 0.01, options={"SymmetricMode": True})
        # Two starts that differ at every scale end alike only if there is one state to end in.
        ramp = np.linspace(0, 1, len(free))[:, None] ** 2 * np.array([0, 3])
        starts = (np.random.default_rng(0).random((len(free), 2)) + ramp) * free[:, None]
        self.lasting, self.wait = 0, 0.0
        if not (loses and self._drains(_LINGERING * across**2)):
            self.lasting, self._rough = self._settled(starts)
        self.unsettled = 0.0

    @property
    def kept(self) -> np.ndarray:
        """The one state that L keeps, if it keeps mass."""
        size = float(np.linalg.norm(self._rough))
        return self._rough + self.solve(self.matrix @ self._rough[:, None], size)[:, 0]

    def solve(self, forcing: np.ndarray, size: float = 0.0, transposed: bool = False) -> np.ndarray:
        """If a state is kept, the answer has no mass. It is found to a small part of `size`."""
        from scipy.sparse.linalg import LinearOperator, gmres

        matrix, columns = self.matrix.T if transposed else self.matrix, []
        operator = LinearOperator(
            matrix.shape, lambda u: self._inverse(-(matrix @ u), transposed), dtype=float
        )
        for column in forcing.T:
            first = self._inverse(column, transposed)
            least = 1e-11 * max(size, float(np.linalg.norm(first)))
            u, _ = (
                gmres(operator, first, first, rtol=0, atol=least, restart=_RESTART, maxiter=_CYCLES)
                if least
                else (first, 0)
            )
            left = np.abs(first - operator @ u).max() / (
                np.abs(first).max() + size / len(u) ** 0.5 + 1e-300
            )
            self.unsettled = max(self.unsettled, left)
            columns.append(u)
        return np.transpose(columns)

    def balanced(self, forcing: np.ndarray) -> np.ndarray:
        """Whether each column leaves the one kept state alone, rather than feeding it for ever."""
        weights = self.free[:, None] * 1.0
        for _ in range(3):
            weights = self._scale[:, None] * self._factors.solve(self._shift * weights, "T")
        fed = weights * forcing
        return np.abs(fed.sum(0)) <= 1e-2 * np.abs(fed).sum(0)

    def attached(self, u: Array, residual: Array) -> Array:
        """Tensor `u`, with the gradient that keeps `residual`, which is L u + f, at zero."""

        def solved(gradient: Array) -> Array:
            if gradient is None:
                return None
            return like(self.solve(to_numpy(gradient).T, transposed=True).T, gradient)

        if not (namespace(u).is_grad_enabled() and residual.requires_grad):
            return u
        nothing = residual - residual.detach()
        nothing.register_hook(solved)
        return u + nothing

    def _inverse(self, rates: np.ndarray, transposed: bool) -> np.ndarray:
        """That of minus the compact operator, on what has no part in a kept state."""

        def without_kept(values: np.ndarray) -> np.ndarray:
            if not self.lasting:
                return values
            first, second = (self.free, self._rough) if transposed else (self._rough, self.free)
            return values - first * (second @ values) / (second @ first)

        rates = without_kept(rates * self.free)
        if transposed:
            return without_kept(self._scale * self._factors.solve(rates, "T"))
        return without_kept(self._factors.solve(self._scale * rates))

    def _drains(self, usual: float) -> bool:
        """Whether all paths leave. The factors alone lose those that wait behind a high barrier."""
        if np.abs(self._factors.solve(1.0 * self.free)).max() < min(usual, 1e-3 / _SHIFT):
            return True
        times = self.solve(1.0 * self.free[:, None])[:, 0]
        self.wait = float(times[self.free].mean())
        return self.unsettled < 1e-3 and np.abs(times / self._scale).max() < _MOST_JUMPS

    def _settled(self, states: np.ndarray) -> tuple[int, np.ndarray]:
        for _ in range(_MOST_ROUNDS):
            before, states = states, self._factors.solve(_SHIFT * states)
            left = np.abs(states).max(0)
            shapes = [each / (np.abs(each).max(0) + 1e-300) for each in (states, before)]
            lasts = left.min() > 0.9 * np.abs(before).max(0).min()
            if lasts and abs(shapes[0] - shapes[1]).max() < 1e-10:
                break
        return 1 + int(np.abs(np.diff(shapes[0])).max() > _ALIKE), shapes[0][:, 0]
