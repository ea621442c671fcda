"""The flux through a face from the four nearest cells, for beside walls and jumps.

It is of second order at any ratio of drift to noise, and exact in a steady boundary layer. That is
the flux of Scharfetter and Gummel (IEEE Trans. Electron Devices 16, 1969), plus the part that the
upwind cell's own gain adds (ten Thije Boonkkamp and Anthonissen, J. Sci. Comput. 46, 2011).
"""

import numpy as np

from ..arrays import Array, like, namespace
from ..grid.interpolation import minmod
from .faces import Faces


class FittedFluxes:
    """For the faces that `marked` picks out. Arrays are (3, count): the face before, it, the next.

    The flux is of a density if `conservative`; otherwise of values, under one cell's coefficients.
    `lean` scales the part that the upwind cell's gain adds: at 0 the flux is monotone.
    """

    def __init__(
        self, faces: Faces, marked: np.ndarray, conservative: bool, template: Array, lean: float
    ) -> None:
        self._lean = lean
        self.face, self.line = face, line = np.divmod(np.flatnonzero(marked), marked.shape[1])
        self.cells = np.array([faces.cells(k)[face] for k in range(-3, 3)])

        def picked(masks: list[np.ndarray]) -> np.ndarray:
            return np.array([np.broadcast_to(each, marked.shape)[face, line] for each in masks])

        def at_edge(sides: list[bool]) -> np.ndarray:
            return picked([faces.at_edge(k, sides) for k in (-1, 0, 1)])

        self.free = free = picked([faces.is_free(k) for k in range(-3, 3)])
        left, right, kinds = free[1:4], free[2:5], faces.axis.sides
        wall = left ^ right
        held = wall & at_edge(faces.held)
        # Past a passing face values stay level. Through an outlet, mass only leaves.
        passing = wall & (at_edge([kind == "open" for kind in kinds]) if conservative else ~held)
        outlet = wall & at_edge([kind == "outflow" for kind in kinds]) & conservative
        inner = left & right
        masks = inner | held, held, passing, outlet, inner | held | passing | outlet, wall
        self._fitted, self._held, self._passing, self._outlet, self._crossed, self._wall = (
            like(each, template) for each in masks
        )
        self._free = like(free, template)

    def of_values(self, speed: Array, diffusivity: Array) -> Array:
        """The weights of the cells f − 2 to f + 1, under (count,) coefficients."""
        ones = namespace(speed).ones_like(self._wall)
        return self._weights(speed * ones, speed * ones, diffusivity * ones)

    def of_density(self, speed: Array, diffusivity: Array) -> Array:
        """The same, under the coefficients of all cells. The flux is speed × p − (D p)′."""
        speed, diffusivity = (each[self.cells, self.line] for each in (speed, diffusivity))
        before, after = self._either_side(speed)
        bends, free = speed[:-2] - 2 * speed[1:-1] + speed[2:], self._free
        bend = minmod((bends[:-1] + bends[1:]) / 2, 2 * minmod(bends[:-1], bends[1:]))
        # The mean between the centres, to fourth order, makes a stationary law as accurate.
        mean = (before + after) / 2 - bend / 12 * free[:3] * free[1:4] * free[2:5] * free[3:]
        low, high = (each.clip(0, None) for each in self._either_side(diffusivity))
        return self._weights(mean, mean - self._fitted * (high - low), _logarithmic_mean(low, high))

    def _either_side(self, values: Array) -> tuple[Array, Array]:
        """Beyond a wall, they are carried on in a straight line."""
        free, (far_left, left, right, far_right) = self._free, (values[k : k + 3] for k in range(4))
        return (
            free[1:4] * left + (1 - free[1:4]) * (right + free[3:] * (right - far_right)),
            free[2:5] * right + (1 - free[2:5]) * (left + free[:3] * (left - far_left)),
        )

    def _weights(self, carrying: Array, speed: Array, diffusivity: Array) -> Array:
        xp, left, right = namespace(speed), self._free[1:4], self._free[2:5]
        spread = _spread(speed, diffusivity * (1 + self._held))  # an edge is half a cell away
        # Each flux is forth × u[left] − back × u[right].
        forth, back = (
            self._fitted * (spread + sign * speed / 2)
            + side
            * (self._passing * sign * carrying + self._outlet * (sign * carrying).clip(0, None))
            for sign, side in ((1, left), (-1, right))
        )
        speed = speed * self._crossed
        own = xp.where(speed[1] == 0, 1.0, speed[1])
        lag = (_spread(speed[1], diffusivity[1]) - diffusivity[1]) / abs(own)  # from 0 to ½
        gain, upwind = 1.0, []
        for k, sign, side in ((0, 1, left[1]), (2, -1, right[1])):
            used = side * (sign * speed[1] > 0) * (sign * speed[k] > 0)
            upwind.append(self._lean * used * lag / (1 - lag * self._wall[k]))
            gain = gain + upwind[-1] * (speed[k] / own).clip(0, 3)
        before, after = upwind
        return xp.stack(
            [
                -before * forth[0],
                gain * forth[1] + before * back[0],
                -gain * back[1] - after * forth[2],
                after * back[2],
            ]
        )


def _spread(speed: Array, diffusivity: Array) -> Array:
    """The diffusivity with which central differences are exact in a steady layer."""
    xp, speed = namespace(speed), abs(speed)
    slow, fast = speed < 1e-4 * diffusivity, speed >= 60 * diffusivity
    half = xp.where(slow | fast, 1.0, speed) / (2 * xp.where(slow | fast, 1.0, diffusivity))
    return xp.where(
        slow, diffusivity, xp.where(fast, speed / 2, diffusivity * half / xp.tanh(half))
    )


def _logarithmic_mean(a: Array, b: Array) -> Array:
    """With it, D × p is level across a face that has no drift and no flux, even at a jump."""
    xp = namespace(a)
    close, empty = abs(a - b) <= 1e-2 * (a + b), xp.minimum(a, b) <= 1e-30 * (a + b)
    apart = ~(close | empty)
    low, high = xp.where(apart, a, 1.0), xp.where(apart, b, 2.0)
    nearly = (a + b) / 2 - (a - b) ** 2 / (6 * xp.where(empty, 1.0, a + b))
    return xp.where(empty, 0 * a, xp.where(close, nearly, (high - low) / xp.log(high / low)))
