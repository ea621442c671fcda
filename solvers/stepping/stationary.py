"""Solves L u + f = 0 by a sparse factorisation, and finds whether the answer is the only one."""

from typing import Any

import numpy as np

from ..arrays import Array, like, namespace, to_numpy

_SHIFT = 1e-12  # of each cell's own rate: one backward Euler step then outlasts all that settles
_MOST_ROUNDS = 40
_ALIKE = 1e-6


class Stationary:
    """Vectors are (cells, columns). `lasting` is 0, 1, or 2 for more: how many states L keeps.

    A state that fades too slowly for floating point counts as kept.
    """

    def __init__(self, matrix: Any, free: np.ndarray) -> None:
        from scipy.sparse import diags
        from scipy.sparse.linalg import splu

        self.matrix, self.free = matrix, free
        rates = np.asarray(abs(matrix).sum(axis=1)).ravel()
        rates = np.maximum(rates, 1e-3 * np.median(rates[rates > 0]) if rates.any() else 1.0)
        self._shift, self._scale = _SHIFT * rates[:, None], 1 / rates[:, None]
        system = diags(np.where(free, _SHIFT, 1.0)) - diags(1 / rates) @ matrix
        self._factors = splu(system.tocsc(), "MMD_AT_PLUS_A", 0.01, options={"SymmetricMode": True})
        # Two starts that differ at every scale end alike only if there is one state to end in.
        ramp = np.linspace(0, 1, len(free))[:, None] ** 2
        starts = (np.random.default_rng(0).random((len(free), 2)) + ramp * np.array([0, 3])) * free[
            :, None
        ]
        self.lasting, self.kept = self._settled(starts)

    def solve(self, forcing: np.ndarray) -> np.ndarray:
        """If a state is kept, the answer holds some arbitrary share of it."""
        u, last = np.zeros_like(forcing), np.inf
        for _ in range(_MOST_ROUNDS):
            change = self._inverse(self.matrix @ u + forcing)
            u += change
            size = (np.abs(change).max(0) / (np.abs(u).max(0) + 1e-300)).max()
            if size < 1e-9 or size > last / 2:
                break
            last = size
        return u

    def balanced(self, forcing: np.ndarray) -> np.ndarray:
        """Whether each column leaves the one kept state alone, rather than feeding it for ever."""
        weights = self.free[:, None] * 1.0
        for _ in range(3):
            weights = self._scale * self._factors.solve(self._shift * weights, "T")
        fed = weights * forcing
        return np.abs(fed.sum(0)) <= 1e-3 * np.abs(fed).sum(0)

    def attached(self, u: Array, residual: Array) -> Array:
        """Tensor `u`, with the gradient that keeps `residual`, which is L u + f, at zero."""
        torch, factors, scale = namespace(u), self._factors, self._scale

        def solved(gradient: Array) -> Array:
            if gradient is None:
                return None
            columns = to_numpy(gradient).reshape(len(gradient), -1).T
            return like((scale * factors.solve(columns, "T")).T.reshape(gradient.shape), gradient)

        if not (torch.is_grad_enabled() and residual.requires_grad):
            return u
        nothing = residual - residual.detach()
        nothing.register_hook(solved)
        return u + nothing

    def _inverse(self, rates: np.ndarray) -> np.ndarray:
        return self._factors.solve(self._scale * rates)

    def _settled(self, states: np.ndarray) -> tuple[int, np.ndarray]:
        for _ in range(_MOST_ROUNDS):
            before, states = states, self._inverse(self._shift * states)
            left = np.abs(states).max(0)
            if (left < 0.3 * np.abs(before).max(0)).all() and left.max() < _ALIKE:
                return 0, states[:, 0]
            shapes = [each / (np.abs(each).max(0) + 1e-300) for each in (states, before)]
            if (
                left.min() > 0.9 * np.abs(before).max(0).min()
                and abs(shapes[0] - shapes[1]).max() < 1e-10
            ):
                break
        return 1 + int(np.abs(np.diff(shapes[0])).max() > _ALIKE), shapes[0][:, 0]
