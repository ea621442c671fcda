"""What makes it wrong to take drift and diffusion in turn, at the usual length of step."""

import math
from itertools import pairwise

import numpy as np

from ..arrays import largest, to_numpy
from ..equation.rates import Rates, Sampler
from ..equation.timeline import INSTANT
from ..grid.mesh import Mesh
from .diffusion import SHARP

_STEEP = 0.8  # the ratio of two neighbours' diffusivities, below which σ is as good as jumping
_GLANCING = 1e-3  # of the largest speed
_OUTRUN = 0.1  # dt·drift² / diffusivity on the quiet side, below which the error is under 1e-3


def step_across_jumps(mesh: Mesh, rates: Rates) -> float:
    """The longest split step that is right where the flow crosses a jump in σ.

    A longer one changes what crosses by a share that finer grids keep. It must be short enough
    for the cells to follow the jump, or for diffusion to outrun the flow on both sides.
    """
    drift, diffusivity, longest = to_numpy(rates.drift), to_numpy(rates.diffusivity), math.inf
    for index, axis in enumerate(mesh.axes):
        speed, here = (each[1].T if index else each[0] for each in (drift, diffusivity))
        after = np.roll(here, -1, 0)
        steep = np.minimum(here, after) < _STEEP * np.maximum(here, after)
        steep[-1] &= axis.boundary == "periodic"
        i, j = np.divmod(np.flatnonzero(steep), steep.shape[1])
        low, high = np.sort([here[i, j], after[i, j]], 0) / axis.gaps[1:][i] ** 2
        across = (speed[i, j] + speed[(i + 1) % axis.size, j]) / 2
        with np.errstate(all="ignore"):
            resolved = SHARP / 2 / (np.sqrt(high) - np.sqrt(low)) ** 2
            outrun = np.where(
                abs(across) > _GLANCING * rates.speed, _OUTRUN * low / across**2, np.inf
            )
        longest = np.maximum(resolved, outrun).min(initial=longest)
    return float(longest)


def total_stiffness(sampler: Sampler, edges: np.ndarray) -> float:
    """∫ stiffness ds, if σ may spend it in a short pulse. Otherwise infinite."""
    problem = sampler.problem
    if len(edges) == 2 or problem.time_samples or not problem.sigma.depends_on_time:
        return math.inf
    with np.errstate(over="ignore"):
        total = sum(
            (end - start) * largest(sampler.diffusivity((start + end) / 2).sum(0))
            for start, end in pairwise(edges.tolist())
            if end - start > INSTANT * problem.duration
        )
    return total or math.inf
