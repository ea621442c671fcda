"""The mixed derivative of correlated noise."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Array, ahead, like, namespace
from ..grid.mesh import Mesh
from ..grid.sides import Held
from .differences import fitted_excess
from .rates import Rates
from .stencil import Stencil, shifted, unit
from .walls import Wall, held_cells


def central_slope(mesh: Mesh, axis: int) -> Stencil:
    """The mean of the slopes on a cell's two faces. A wall has none, and a held side holds 0."""
    after = mesh.linked[axis] * mesh.aperture(axis, 1) / 2
    before = ahead(after, -1, axis)
    weights = -before, before - after + held_cells(mesh, axis), after
    return Stencil((unit(axis, k, mesh.ndim), weight) for k, weight in enumerate(weights, -1))


def mixed_derivative(
    mesh: Mesh, pair: tuple[int, int], smooth: Sequence[np.ndarray], inner: Array
) -> Stencil:
    """∂ᵢ(c∂ⱼ) + ∂ⱼ(c∂ᵢ), for the `inner` c. If that is level, of fourth order among `smooth` faces.

    It is symmetric, which makes walls reflect along GGᵀn. It sees no wave as steeper than the
    second derivatives do, so a singular G stays stable.
    """
    axes = [axis - mesh.ndim for axis in pair]
    first, second = (central_slope(mesh, axis).like(inner) for axis in axes)
    plain = first.transposed() @ second.times(-inner)

    one = like(np.ones((1,) * mesh.ndim), inner)
    clear = [smooth[axis] & ahead(smooth[axis], -1, axis) for axis in axes]
    bend = Stencil(
        (unit(a, k, mesh.ndim), (3 * abs(k) - 2) * one) for a in axes for k in (-1, 0, 1)
    )
    amount = (
        -np.prod(np.broadcast_arrays(*(shifted(c, k) for c in clear for k in bend.weights)), 0) / 6
    )
    along, across = (Stencil((unit(a, k, mesh.ndim), k / 2 * one) for k in (-1, 1)) for a in axes)
    correction = bend @ (along @ across).times(like(amount, inner) * inner)
    return plain + plain.transposed() + correction + correction.transposed()


def along_walls(mesh: Mesh, rates: Rates, of_mass: bool) -> Rates:
    """The rates with what a wall's slanting push adds to them in the cells beside it.

    On a wall, the slope across it is the one that stops the flux: −(cross / diffusivity) times the
    slope along it. The drift and the diffusion across the half cell there act on that slope.
    """
    if not rates.cross:
        return rates
    drift, spread = list(rates.drift), list(rates.diffusivity)
    for pair, cross in rates.cross.items():
        for along, across in (pair, pair[::-1]):
            normal = rates.diffusivity[across]
            slant = cross / namespace(cross).where(normal > 0, normal, 1.0)
            for wall in Wall.of(mesh, across - mesh.ndim):
                if isinstance(wall.side, Held):
                    continue
                beside = like(wall.cells() & _is_clear(mesh, wall), cross)
                outward = wall.outward * rates.drift[across]
                outward = outward.clip(None, 0) if wall.side.lets_out(of_mass) else outward
                push = (
                    -wall.outward * beside * slant * (outward / 2 + fitted_excess(outward, normal))
                )
                drift[along] = drift[along] + push
                spread[along] = (spread[along] - beside * slant * cross / 2).clip(0, None)
    return replace(rates, drift=drift, diffusivity=spread)


def _is_clear(mesh: Mesh, wall: Wall) -> np.ndarray:
    """Whether paths can go straight in from a wall."""
    return ahead(mesh.linked[wall.axis], -wall.end, wall.axis)
