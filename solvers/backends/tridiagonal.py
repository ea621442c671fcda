"""The NumPy back end's implicit step of diffusion along one axis."""

import numpy as np
from numpy import uint64

from .kernels import Flat

LINES = 16  # solved side by side, so that the recurrences are vectorised across them
# The work array holds a record for each cell of a line: these eight items for each of the lines.
# With fixed offsets, the compiler can see that they never overlap.
AMOUNT, LOWER, UPPER, PIVOT, VALUE, TOTAL, BEND, WRAP, RECORD = map(uint64, np.arange(9) * LINES)


def implicit_pass(
    first: int, last: int, u: np.ndarray, diffusivity: np.ndarray, dt: float,
    bands: np.ndarray, sign: float, offset: float, theta: float, gains: Flat,
) -> None:  # fmt: skip
    """Diffuses the lines from `first` to `last` of u[field, cell, line], in place.

    Each solve is a backward Euler step of θ × dt from the last one's result, by the Thomas
    algorithm. The answer gains what each changed, times its gain. An edge folds its image into
    the diagonal. A periodic line (sign 0) is solved as a mirrored one, and then corrected by the
    Sherman–Morrison formula.
    """
    n = u.shape[1]
    work = np.zeros(uint64(n + 2) * RECORD)  # with a ghost at each end
    head, tail = RECORD, uint64(n) * RECORD
    before, after = (tail, head) if sign == 0 else (head, tail)
    image = 1.0 if sign == 0 else sign
    for block in range(first, last, LINES):
        count, line = uint64(last - block if last - block < LINES else LINES), uint64(block)
        for i in range(uint64(n)):
            for j in range(count):
                work[head + i * RECORD + AMOUNT + j] = theta * dt * diffusivity[0, i, line + j]
        for i in range(n):
            m0, m1, k0, k1 = bands[0, i], bands[1, i], bands[2, i], bands[3, i]
            fold0, fold1 = image * (i == 0), image * (i == n - 1)
            mass = 1 - m0 - m1 + fold0 * m0 + fold1 * m1
            stiffness = k0 + k1 - fold0 * k0 - fold1 * k1
            keep0, keep1, push = 1.0 * (i > 0), 1.0 * (i < n - 1), fold0 - fold1
            row = uint64(i + 1) * RECORD
            for j in range(count):
                at = row + j
                below = keep0 * (m0 - k0 * work[at - RECORD + AMOUNT])
                above = keep1 * (m1 - k1 * work[at + RECORD + AMOUNT])
                pivot = 1 / (
                    mass + stiffness * work[at + AMOUNT] - below * work[at - RECORD + UPPER]
                )
                work[at + PIVOT] = pivot
                work[at + LOWER] = below * pivot
                work[at + UPPER] = above * pivot
                work[at + WRAP] = (push - below * work[at - RECORD + WRAP]) * pivot
        for i in range(uint64(n * (sign == 0))):
            for j in range(count):
                at = tail - i * RECORD + j
                work[at + WRAP] -= work[at + UPPER] * work[at + RECORD + WRAP]
        for field in range(uint64(u.shape[0])):
            for i in range(uint64(n)):
                for j in range(count):
                    at = head + i * RECORD + j
                    work[at + VALUE] = work[at + TOTAL] = u[field, i, line + j]
            for solve in range(len(gains)):
                gain = gains[solve]
                for j in range(count):
                    work[VALUE + j] = image * work[before + VALUE + j] + offset
                    work[tail + RECORD + VALUE + j] = image * work[after + VALUE + j] + offset
                for i in range(uint64(n)):
                    k0, k1 = bands[2, i], bands[3, i]
                    for j in range(count):
                        at = head + i * RECORD + j
                        here = work[at + VALUE]
                        bend = k0 * (work[at - RECORD + VALUE] - here)
                        bend += k1 * (work[at + RECORD + VALUE] - here)
                        bend *= work[at + PIVOT]
                        work[at + BEND] = bend - work[at + LOWER] * work[at - RECORD + BEND]
                for i in range(uint64(n)):
                    for j in range(count):
                        at = tail - i * RECORD + j
                        bend = work[at + BEND] - work[at + UPPER] * work[at + RECORD + BEND]
                        work[at + BEND] = bend
                        change = work[at + AMOUNT] * bend
                        work[at + VALUE] += change
                        work[at + TOTAL] += gain * change
                if sign == 0:
                    for j in range(count):
                        start = bands[0, 0] - bands[2, 0] * work[head + AMOUNT + j]
                        end = bands[0, 0] - bands[2, 0] * work[tail + AMOUNT + j]
                        mismatch = end * work[tail + BEND + j] - start * work[head + BEND + j]
                        response = end * work[tail + WRAP + j] - start * work[head + WRAP + j]
                        work[VALUE + j] = mismatch / (1 + response)
                    for i in range(uint64(n)):
                        for j in range(count):
                            at = head + i * RECORD + j
                            change = work[at + AMOUNT] * work[at + WRAP] * work[VALUE + j]
                            work[at + VALUE] -= change
                            work[at + TOTAL] -= gain * change
            for i in range(uint64(n)):
                for j in range(count):
                    u[field, i, line + j] = work[head + i * RECORD + TOTAL + j]
