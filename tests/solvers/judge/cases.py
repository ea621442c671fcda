"""A case for each seed: the code that poses it, and what its answer must be."""

from dataclasses import dataclass, field
from math import prod

import numpy as np

from .flows import flow, gaussian, stationary
from .fronts import forgiven
from .manufactured import manufactured
from .problems import HALO, Dice, evaluate, lattice, points_per_cell
from .rough import line, plane, product
from .surfaces import curved, layered, released
from .units import Units

# Any 30 seeds in a row hold each family in this proportion.
FAMILIES = (
    *(manufactured, gaussian, product, line, plane, flow) * 3,
    *(manufactured, gaussian, product) * 2,
    stationary,
    *(curved, curved, curved, layered, released),
)
DOUBT = 0.003  # of the scale, the error that a reference may have
FLAT = 1e-3  # a range under this share of the size
FLOOR = 1e-5  # of the known values' size, the least scale


@dataclass
class Case:
    code: str
    steady: bool
    u: np.ndarray  # NaN in obstacles
    scale: float  # what errors are a share of
    forgiven: np.ndarray
    doubt: float  # the reference's own error, as a share
    faint: bool  # the answer is below the floor, or so level that it would test nothing
    mass: float | None  # of a density with a thin front, if it is known
    family: str = ""
    redrawn: list = field(default_factory=list)  # why each earlier try was dropped


def _mass(fine, shape, stride):
    m = points_per_cell(shape)
    window = np.nan_to_num(fine[(slice(HALO * m, -HALO * m, stride),) * fine.ndim])
    for cells in shape:
        window = np.trapezoid(window, dx=2 * stride / (cells * m), axis=0)
    return float(window)


def make_case(problem, reference, units):
    points, fine = np.ix_(*lattice(problem.shape)), reference.fine
    u = np.where(problem.blocked(), np.nan, units.gain * reference.u + units.offset)
    known = abs(units.gain * evaluate(problem.known, points) + units.offset).max()
    if np.isnan(u).all():
        return Case("", False, u, 0, u, 0, True, None)
    known = abs(units.gain) if problem.point else known
    spread, size = np.nanmax(u) - np.nanmin(u), np.nanmax(abs(u))
    floor = max(FLOOR * known, 1e-12 * abs(units.gain))
    scale = max(size if spread < FLAT * size else spread, floor)

    by_open_side = False
    for x, cells, pair in zip(points, problem.shape, problem.sides, strict=True):
        for way, side in zip((-1, 1), pair, strict=True):
            if side == "open":
                by_open_side = by_open_side | (abs(way * x - 1) < 4 / cells)
            elif side != "periodic":
                fine = np.where(way * x > 1 + 1e-9, np.nan, fine)
    allowed = forgiven(units.gain * fine, 1e-3 * scale)
    doubt = np.max((abs(units.gain) * reference.doubt - allowed)[~np.isnan(u)]) / scale

    mass = reference.mass
    if problem.form == "density" and mass is None:
        mass, *others = (_mass(fine, problem.shape, stride) for stride in (1, 2, 4))
        rough = max(others, key=lambda other: abs(other - mass))
        if abs(mass - others[0]) > 0.2 * mass:  # the lattice may have missed a spike
            doubt = np.inf
        mass = mass if abs(mass - rough) < DOUBT * mass else None
    # Spreading may carry mass over an open side, so there must be next to none there.
    astride = np.nansum(fine * by_open_side) > 1e-3 * np.nansum(fine)
    if mass and problem.form == "density" and allowed.max() > 0.1 * scale and not astride:
        mass *= units.gain * prod(units.halves)
    else:
        mass = None
    code, faint = units.code(problem), scale == floor or spread < 1e-9 * size
    return Case(code, problem.steady, u, scale, allowed, float(max(doubt, 0)), faint, mass)


def draw(seed):
    family, redrawn = FAMILIES[seed % len(FAMILIES)], []
    while True:
        dice = Dice(seed, len(redrawn))
        with np.errstate(under="ignore"):
            problem, reference = family(dice)
            case = make_case(problem, reference, Units.drawn(dice, problem))
        if case.doubt <= DOUBT and not case.faint:
            case.family, case.redrawn = family.__name__, redrawn
            return case
        redrawn.append("faint" if case.faint else "unsure")
