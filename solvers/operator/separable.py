"""The exact step of an operator whose axes do not interact: a small dense matrix for each.

Its cost does not grow with the speed or the stiffness.
"""

import math
from functools import cached_property

import numpy as np

from ..arrays import is_tensor, slimmed
from .banded import Banded

FLOPS = 25  # multiplications of a matrix product, in a unit of work
_STIFFEST = 1e10  # a step's norm, in proportion to which squaring spreads rounding


class Separable:
    """For each axis, its `bands` by offset and its part of the gain."""

    def __init__(
        self, shape: tuple[int, ...], bands: list[dict[int, np.ndarray]], gains: list[np.ndarray]
    ) -> None:
        self.shape, self._bands, self._gains = shape, bands, gains
        self._steps: dict[float, list[np.ndarray]] = {}

    @classmethod
    def of(cls, banded: Banded) -> "Separable | None":
        if is_tensor(banded.gains):
            return None
        bands: list[dict[int, np.ndarray]] = [{} for _ in banded.shape]
        for offset, weight in banded.bands.items():
            axis, *others = np.flatnonzero(offset).tolist()
            if others or (weight := slimmed(weight)).size != weight.shape[axis]:
                return None
            bands[axis][offset[axis]] = weight.ravel()
        gains, rest = list[np.ndarray](), banded.gains
        for axis in range(rest.ndim):
            line = rest[tuple(slice(None if k == axis else 1) for k in range(rest.ndim))]
            gains, rest = [*gains, line.ravel()], rest - line
        is_sum = np.abs(rest).max() <= 1e-13 * np.abs(banded.gains).max()
        return cls(banded.shape, bands, gains) if is_sum else None

    def work(self, dt: float, norm: float, fields: int) -> tuple[float, float]:
        """That of making the matrices for such a step, and that of taking it."""
        if _key(dt) in self._steps or _key(dt / 2) in self._steps:
            products = 1.0 * (_key(dt) not in self._steps)
        else:
            products = 8 + math.log2(1 + dt * norm) if dt * norm < _STIFFEST else math.inf
        making = products * sum(n**3 for n in self.shape)
        return making / FLOPS, fields * math.prod(self.shape) * sum(self.shape) / FLOPS

    def __call__(self, u: np.ndarray, dt: float) -> np.ndarray:
        from scipy.linalg import expm

        if _key(dt) not in self._steps:
            if halves := self._steps.get(_key(dt / 2)):
                steps = [each @ each for each in halves]
            else:
                steps = [expm(dt * each) for each in self._matrices]
            self._steps = dict(list(self._steps.items())[-3:])
            # Numbers on their way to underflow are very slow to multiply.
            self._steps[_key(dt)] = [np.where(np.abs(each) > 1e-100, each, 0) for each in steps]
        *others, last = self._steps[_key(dt)]
        values = u.reshape(-1, len(last)) @ last.T
        for axis, step in enumerate(others):
            values = step @ values.reshape(-1, len(step), math.prod(self.shape[axis + 1 :]))
        return values.reshape(u.shape)

    @cached_property
    def _matrices(self) -> list[np.ndarray]:
        """A constant can move from one to another. They share it evenly, lest one overflow."""
        found = [self._matrix(axis) for axis in range(len(self.shape))]
        growths = [min(each.sum(0).max(), each.sum(1).max()) for each in found]
        shifts = np.mean(growths) - np.array(growths)
        return [each + k * np.eye(len(each)) for each, k in zip(found, shifts, strict=True)]

    def _matrix(self, axis: int) -> np.ndarray:
        cells = np.arange(self.shape[axis])
        matrix = np.diag(self._gains[axis] + np.zeros(len(cells)))
        for offset, weight in self._bands[axis].items():
            matrix[cells, (cells + offset) % len(cells)] += weight
            matrix[cells, cells] -= weight
        return matrix


def _key(dt: float) -> float:
    return float(f"{dt:.12g}")
