"""Lines on which σ falls to zero, as 2|x| does. Noise alone never takes a path across one."""

import numpy as np

_SLACK = 1.15


def beside_barriers(diffusivity: np.ndarray) -> np.ndarray:
    """Marks, for each axis of (2, nx, ny), the two cells between which its σ reaches zero.

    Differences taken at those cells would reach across the line.
    """
    marks = np.zeros(diffusivity.shape, bool)
    for values, marked in ((diffusivity[0], marks[0]), (diffusivity[1].T, marks[1].T)):
        if len(values) < 6 or values.min() > 0.3 * values.max():
            continue
        root = np.sqrt(values)
        rises = np.diff(root, axis=0)
        # How far each side's σ would need to go on falling, in cells.
        falls = np.minimum(-rises[:-4], -rises[1:-3]), np.minimum(rises[3:-1], rises[4:])
        with np.errstate(over="ignore"):
            reach = root[2:-3] / falls[0].clip(1e-300) + root[3:-2] / falls[1].clip(1e-300)
        closed = (reach < _SLACK) & (np.maximum(*falls) > 0)
        marked[2:-3] |= closed
        marked[3:-2] |= closed
    return marks
