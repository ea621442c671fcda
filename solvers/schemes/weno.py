"""Fifth-order WENO-Z differences, with RK4."""

from collections.abc import Iterable

import numpy as np
from numpy import uint64

from ..arrays import Array, is_tensor, namespace
from ..backends.jit import compiled, inlined
from ..backends.kernels import Flat, Layout, Rows, even_pass, row_start
from ..backends.stencil import Stencil, Terms, shifts
from .method_of_lines import MethodOfLines

_LEAST_ROUGHNESS = 1e-10


class WenoStencil(Stencil):
    is_linear = False
    recompute_from = 1024

    def departures(self, rises: Array) -> Array:
        if is_tensor(rises):
            return _tensor_departures(rises)
        compiled(_departures)(rises.reshape(4, -1), (out := np.empty(rises.shape[1:])).reshape(-1))
        return out

    def apply_to_rows(self, rows: Rows, terms: Terms, scales: Flat) -> None:
        compiled(weno_pass)(*rows, terms.drift, scales)
        if terms.diffusivity is not None:
            compiled(even_pass)(*rows, terms.diffusivity, self.curvature)

    def apply_to_lines(self, padded: Array, terms: Terms, scales: Array) -> Array:
        drift, diffusivity = terms
        rises = padded.diff() / scales
        bends = rises.diff()
        thirds = bends.diff()
        rate = drift * _upwind_slopes(rises, bends, thirds, drift > 0)
        if diffusivity is not None:
            fourths = thirds.diff()
            # The sixth-order curvature, as δ² − δ⁴/12 + δ⁶/90.
            curvature = bends[..., 2:-2].add(fourths[..., 1:-1], alpha=-1 / 12)
            rate = rate.addcmul(diffusivity, curvature.add(fourths.diff(2), alpha=1 / 90))
        return rate * scales


class Weno5(MethodOfLines):
    name, order = "weno5", 5
    stencil = coupling = WenoStencil.centred(3, dissipation_radius=3)
    buffer_cells = 16
    safety = 0.6  # under a cell a step: longer ones are stable, but leave a tail behind a front
    values_per_thread = 25_000
    limited = True
    image_peclet = 0.6  # from there, upwinding takes too much from the images at an inlet


def _upwind_slopes(rises: Array, bends: Array, thirds: Array, from_ahead: Array) -> Array:
    """`weno_face` for tensors, from the first three differences along their last axis.

    A GPU is bound by the count of operations. So a cell's two faces share their weights, and each
    is the middle stencil's value and a correction, which is a mean of third differences.
    """
    b, c = rises[..., 1:-2], rises[..., 2:-1]
    slopes = bends[..., :-2].add(b, alpha=2), b + c, bends[..., 2:].sub(c, alpha=2)
    left, middle, right = _weights(shifts(_floors(bends), 1).values(), slopes)
    before, after = left * thirds[..., :-1], right * thirds[..., 1:]

    def face(b: Array, c: Array, far: Array, near: Array, up: Array, down: Array) -> Array:
        """Three times `weno_face`. Weights and corrections are in order from upwind."""
        total = up.add(middle, alpha=6).add_(down, alpha=3)
        return c.add(b, alpha=0.5).addcdiv_(far.add(near, alpha=1.5), total, value=-1)

    behind = b[..., 1:-1].add(face(b, c, before, after, left, right)[..., :-1].diff(), alpha=1 / 3)
    ahead = c[..., 1:-1].sub(face(c, b, after, before, right, left)[..., 1:].diff(), alpha=1 / 3)
    return ahead.where(from_ahead, behind)


def _tensor_departures(rises: Array) -> Array:
    b, c, bends = rises[1], rises[2], rises.diff(dim=0)
    left, middle, right = _weights(_floors(bends), (bends[0] + 2 * b, b + c, bends[2] - 2 * c))
    (far, near), total = bends.diff(dim=0), left + 6 * middle + 3 * right
    return (far * (0.1 - left / total) + near * (0.15 - 1.5 * right / total)) / 3


def _floors(bends: Array) -> Array:
    return bends.square().mul_(13 / 3).add_(_LEAST_ROUGHNESS)


def _weights(floors: Iterable[Array], slopes: Iterable[Array]) -> Array:
    """The three stencils' weights, each in proportion to its ideal one."""
    roughness = [each.addcmul(slope, slope) for each, slope in zip(floors, slopes, strict=True)]
    ratios = (roughness[0] - roughness[2]) / namespace(roughness[0]).stack(roughness)
    # 1 + ratio², scaled before it is squared, which could overflow float32.
    size = ratios.detach().abs().amax(0).clamp_(min=1)
    scaled = ratios / size
    return size.pow(-2).addcmul(scaled, scaled).unbind()


@inlined
def weno_face(a: float, b: float, c: float, d: float) -> float:
    """How far the value on a cell's downwind face lies above the cell's own, by WENO-Z.

    a to d are the differences of five cells in a row, from upwind to downwind, with the cell in
    the middle, scaled so that the field's range is about 1. Borges et al., J. Comput. Phys. 227
    (2008), with the power 2.
    """
    left_bend, middle_bend, right_bend = b - a, c - b, d - c
    left_slope, middle_slope, right_slope = left_bend + 2 * b, b + c, right_bend - 2 * c
    left = left_bend * left_bend * (13 / 3) + (left_slope * left_slope + _LEAST_ROUGHNESS)
    middle = middle_bend * middle_bend * (13 / 3) + (middle_slope * middle_slope + _LEAST_ROUGHNESS)
    right = right_bend * right_bend * (13 / 3) + (right_slope * right_slope + _LEAST_ROUGHNESS)
    contrast = (left - right) * (left - right)
    left, middle, right = left * left, middle * middle, right * right
    # Each weight is ideal × (1 + contrast / roughness), over a common denominator.
    left, middle, right = (
        (left + contrast) * (middle * right),
        6 * (middle + contrast) * (left * right),
        3 * (right + contrast) * (left * middle),
    )
    total = left * (5 * b - 2 * a) + middle * (b + 2 * c) + right * (4 * c - d)
    return total / (6 * (left + middle + right))


def _departures(rises: np.ndarray, out: Flat) -> None:
    for j in range(len(out)):
        a, b, c, d = rises[0, j], rises[1, j], rises[2, j], rises[3, j]
        out[j] = weno_face(a, b, c, d) - (11 * b + 24 * c - 2 * a - 3 * d) / 60


@inlined
def _face(u: Flat, at: uint64, step: uint64, ahead: bool, size: float) -> float:
    """u on the face between `at` and the next cell, if values come from `ahead` or from behind."""
    two, scale = step + step, 1 / size
    m2, m1, here = u[at - two], u[at - step], u[at]
    p1, p2, p3 = u[at + step], u[at + two], u[at + two + step]
    a, b, c, d, e = (p3, p2, p1, here, m1) if ahead else (m2, m1, here, p1, p2)
    rise = weno_face((b - a) * scale, (c - b) * scale, (d - c) * scale, (e - d) * scale)
    return c + size * rise


def weno_pass(
    first: int, last: int, out: Flat, base: Flat, u: Flat, weight: float, layout: Layout,
    drift: Flat, scales: Flat,
) -> None:  # fmt: skip
    """The drift's part, by WENO.

    A cell takes both its faces from the side that its own drift names. It computes the far one,
    and borrows the near one from its neighbour, unless the drift turns between them.
    """
    fields, nx, ny, _, length = layout
    count, faces = uint64(ny), np.zeros(3 * ny + 1)
    for field in range(fields):
        size = scales[field]
        for i in range(first, last):
            start = row_start(layout, field, i)
            for j in range(count):
                out[start + j] = base[start + j]
            for axis in range(2):
                cells = uint64((axis * nx + i) * ny)
                step = uint64(1 if axis else length)
                far = uint64(2 * ny + 1 if axis else i % 2 * ny)
                near = uint64(2 * ny if axis else (1 - i % 2) * ny)
                # The first `alone` cells have no neighbour to borrow from.
                alone = uint64(1 if axis else ny * (i == first))
                neighbours = cells - uint64(1 if axis else ny)
                for j in range(count):
                    faces[far + j] = _face(u, start + j, step, drift[cells + j] > 0, size)
                turns = 0
                for j in range(alone, count):
                    turned = (drift[cells + j] > 0) != (drift[neighbours + j] > 0)
                    rate = weight * drift[cells + j] * (faces[far + j] - faces[near + j])
                    out[start + j] += 0.0 if turned else rate
                    turns += turned
                for j in range(count if turns else alone):
                    ahead = drift[cells + j] > 0
                    if j < alone or ahead != (drift[neighbours + j] > 0):
                        own = _face(u, start + j - step, step, ahead, size)
                        out[start + j] += weight * drift[cells + j] * (faces[far + j] - own)
