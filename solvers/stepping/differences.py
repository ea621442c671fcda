"""The whole equation at one time, as differences on a mesh.

They are of sixth order, less the damping that makes the drift's fifth-order upwind. Near an edge
or a jump in σ, only a cell's two neighbours are used, with weights that are never negative.
"""

from collections import defaultdict

import numpy as np

from ..arrays import Array, largest, like, namespace, to_numpy
from ..backends.banded import Banded, Offset
from ..backends.stencil import Stencil
from ..grid.mesh import Axis, Mesh
from ..grid.resampling import widened
from .exponential import Spectrum

_REACH = 3
UPWIND = Stencil.centred(_REACH, dissipation_radius=_REACH)
_JUMP = 0.3  # of the larger σ of two cells


def spectrum(mesh: Mesh, drift: Array, diffusivity: Array) -> Spectrum:
    turning, damping, diffusing = (float(np.max(each)) for each in UPWIND.symbol)
    speed = np.abs(to_numpy(drift)).sum(axis=0)
    (x, y), (across, along) = to_numpy(diffusivity), (a.spacing / a.widths for a in mesh.axes)
    stiffness = x * across[:, None] ** 2 + y * along**2
    return Spectrum(turning * speed.max(), largest(2 * damping * speed + diffusing * stiffness))


def differences(mesh: Mesh, drift: Array, diffusivity: Array) -> Banded:
    """The operator Σᵢ driftᵢ ∂ᵢ + diffusivityᵢ ∂ᵢ², with lengths in cells."""
    weights: dict[Offset, Array] = defaultdict(float)
    constant = namespace(drift).zeros_like(drift[0])
    for index, axis in enumerate(mesh.axes):
        pair = [each[index].T if index else each[index] for each in (drift, diffusivity)]
        bands, held = _along(axis, *pair)
        for k, band in bands.items():
            weights[(0, k) if index else (k, 0)] = band.T if index else band
        if axis.is_dirichlet:
            held = held.T if index else held
            weights[0, 0], constant = weights[0, 0] - held, constant + float(axis.boundary) * held
    return Banded(weights, constant)


def _along(axis: Axis, drift: Array, diffusivity: Array) -> tuple[dict[int, Array], Array]:
    """The weights along the first dimension, and the rate at which a Dirichlet value comes in."""
    xp, n = namespace(drift), axis.size
    if axis.stretched:  # u″ in lengths has a part in the slope against the index
        widths = like(axis.widths[:, None] / axis.spacing, drift)
        diffusivity = diffusivity / widths**2
        drift = drift - diffusivity * like(_widening(axis)[:, None], drift) / widths
    smooth = like(~_near_jumps(to_numpy(diffusivity), axis), drift)
    bands, speed, wide = {}, abs(drift), smooth * diffusivity
    for k, (slope, bend, damping) in enumerate(
        zip(UPWIND.slope, UPWIND.curvature, UPWIND.dissipation or (), strict=True), 1
    ):
        even = bend * wide + damping * speed + (diffusivity - wide if k == 1 else 0)
        bands[k], bands[-k] = even + slope * drift, even - slope * drift
    held = xp.zeros_like(drift)
    if axis.boundary == "periodic":
        return bands, held
    rim = np.unique(np.array([*range(_REACH), *range(n - _REACH, n)]) % n)
    for k, band in bands.items():
        band[rim] = fitted_rate(k * drift[rim], diffusivity[rim]) if abs(k) == 1 else 0.0
    for cell, outward in ((0, -1), (-1, 1)):
        bands[outward][cell] = 0.0
        held[cell] = fitted_rate(outward * drift[cell], 2 * diffusivity[cell])  # half a cell away
    return bands, held


def fitted_rate(drift: Array, diffusivity: Array) -> Array:
    """How fast paths hop to the next cell, so that a steady boundary layer is exact.

    Scharfetter and Gummel, IEEE Trans. Electron Devices 16 (1969). `drift` is toward that cell.
    """
    xp = namespace(drift)
    speed = abs(drift)
    slow, fast = speed < 1e-3 * diffusivity, speed >= 60 * diffusivity
    half = xp.where(slow | fast, 1.0, speed) / (2 * xp.where(slow | fast, 1.0, diffusivity))
    spread = xp.where(
        slow, diffusivity, xp.where(fast, speed / 2, diffusivity * half / xp.tanh(half))
    )
    return spread + drift / 2


def _widening(axis: Axis) -> np.ndarray:
    """The second derivative of position against index, in cells."""
    weights = np.array([2, -25, 245, -245, 25, -2]) / 180
    return np.convolve(np.pad(axis.gaps, 2, "edge"), weights, "valid")


def _near_jumps(diffusivity: np.ndarray, axis: Axis) -> np.ndarray:
    after = np.roll(diffusivity, -1, 0)
    jumps = np.minimum(diffusivity, after) < (1 - _JUMP) ** 2 * np.maximum(diffusivity, after)
    jumps[-1] &= axis.boundary == "periodic"
    # Where σ passes smoothly through zero, its steps are as large on either side.
    steps = np.abs(np.sqrt(after) - np.sqrt(diffusivity))
    sudden = steps > 2 * np.minimum(np.roll(steps, 2, 0), np.roll(steps, -2, 0))
    jumps &= sudden
    if not jumps.any():
        return jumps
    return widened(np.pad(jumps, ((_REACH, _REACH), (0, 0)), "wrap"), _REACH)[_REACH:-_REACH]
