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
        self._doubled: dict[float, list[list[np.ndarray]]] = {}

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

    def work(self, dt: float, norm: float, fields: int, integrates: bool) -> tuple[float, float]:
        """That of making the matrices for such a step, and that of taking it."""
        if _key(dt) in self._steps or _key(dt / 2) in self._steps:
            products = 1.0 * (_key(dt) not in self._steps)
        else:
            products = 8 + math.log2(1 + dt * norm) if dt * norm < _STIFFEST else math.inf
        doublings = _doublings(dt, norm) if integrates and products < math.inf else 0
        products += doublings * (_key(dt) not in self._doubled)
        making = products * sum(n**3 for n in self.shape)
        taking = (1 + doublings) * fields * math.prod(self.shape) * sum(self.shape)
        return making / FLOPS, taking / FLOPS

    def __call__(self, u: np.ndarray, dt: float) -> np.ndarray:
        if _key(dt) not in self._steps:
            halves = self._steps.get(_key(dt / 2))
            self._steps = dict(list(self._steps.items())[-3:])
            self._steps[_key(dt)] = _squared(halves) if halves else self._exponentials(dt)
        return self._applied(self._steps[_key(dt)], u)

    def integral(self, u: np.ndarray, dt: float, norm: float) -> np.ndarray:
        """Over a step. That over twice a time is the same again, a time later."""
        shortest = dt / 2 ** (count := _doublings(dt, norm))
        if _key(dt) not in self._doubled:
            steps = [self._exponentials(shortest / 2)]
            self._doubled = {_key(dt): steps}
            for _ in range(count):
                steps.append(_squared(steps[-1]))
        half, *others = self._doubled[_key(dt)]
        middle = self._applied(half, u)
        total = shortest / 6 * (u + 4 * middle + self._applied(half, middle))
        for each in others:
            total = total + self._applied(each, total)
        return total

    def _exponentials(self, dt: float) -> list[np.ndarray]:
        from scipy.linalg import expm

        return [_flushed(expm(dt * each)) for each in self._matrices]

    def _applied(self, steps: list[np.ndarray], u: np.ndarray) -> np.ndarray:
        *others, last = steps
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


def _doublings(dt: float, norm: float) -> int:
    """From a time so short that Simpson's rule is exact to 1e-11."""
    return 6 + math.ceil(math.log2(1 + dt * norm))


def _squared(steps: list[np.ndarray]) -> list[np.ndarray]:
    return [_flushed(each @ each) for each in steps]


def _flushed(matrix: np.ndarray) -> np.ndarray:
    """Numbers on their way to underflow are very slow to multiply."""
    return np.where(np.abs(matrix) > 1e-100, matrix, 0)


def _key(dt: float) -> float:
    return float(f"{dt:.12g}")
