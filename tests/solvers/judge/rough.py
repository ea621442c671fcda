"""Equations with jumps, spikes, pulses, walls and obstacles, which chains solve."""

import re
from dataclasses import replace
from functools import reduce
from math import prod

import numpy as np

from .chain import by_chain
from .problems import KINDS, Problem, Reference, points_per_cell


def _sides(dice, held, steady=False):
    kinds = ("reflecting", "reflecting", "outflow", held, held, *["open"] * (0 if steady else 3))
    first = dice.pick("periodic", *kinds)
    return first, first if first == "periodic" or dice.chance(0.4) else dice.pick(*kinds)


def _axis(dice, form, cells, held, steady=False):
    """A line with no source, whose held sides hold `held`."""
    a, level = dice.signed(), dice.size(0.7, 1.5) if steady else dice.noise()
    thin, usual = dice.size(0.1, 0.6) / cells, level or 0.3
    barrier = f"{a * usual**2 / thin:.4g}*{dice.spike('X', thin)}"
    smooth = ("0", f"{a}", f"{a}*sin(pi*X+{dice.between(0, 6)})", f"{a}*tanh(2*X+0.05)")
    velocity = dice.pick(*smooth, f"{a}+{dice.signed()}*{dice.jump('X')}", barrier)
    sigma = dice.pick(
        *[f"{level}"] * 3,
        f"{level}*(1+0.6*sin(pi*X))",
        f"{usual}*(1+{dice.pick(-0.3 if steady else -0.7, 1)}*{dice.jump('X')})",
        f"{usual}*(1+{dice.pick(-0.8, 4)}*{dice.spike('X', thin)})",
        f"{usual}" if steady else f"{min(usual, 0.8)}*abs(tanh(2*X+{dice.signed(0, 1)}))",
    )
    where = dice.pick("", "", f"*{dice.jump('X')}", "*exp(-4*X**2)")
    dice.breaks = (0.0, 1.0)
    if not steady and dice.chance(0.15):
        velocity += f"+{dice.pulse(dice.signed(0.2, 0.6))}{where}"
    elif not steady and dice.chance(0.15):
        sigma += f"+{dice.pulse(dice.size(0.1, 0.5), noise=True)}{where}"
    line = Problem(form, (cells,), [_sides(dice, held, steady)], [velocity], [sigma], steady=steady)
    line.known, line.breaks = dice.values("X", thin), dice.breaks
    if dice.chance(0.2):
        line.decay = dice.pick("0.7", dice.jump("X"), f"{0.3 / thin:.4g}*{dice.spike('X', thin)}")
    return line


def _feed(dice, problem, thin):
    """Adds sources and the sides' values, and makes sure that a steady state is one of a kind."""
    names, held = "XY"[: len(problem.shape)], any("held" in pair for pair in problem.sides)

    def pulsed(text):
        if problem.steady or not dice.chance(0.4 / len(names) ** 2):
            return text
        return f"{text}*{dice.pulse(0.3)}"

    def value(axis):
        along = f"(1+sin(3*{names[axis - 1]}))" if len(names) > 1 else "2"
        return dice.pick("0", "1") if dice.chance(0.5) else pulsed(along)

    for axis, pair in enumerate(problem.sides):
        problem.sides[axis] = tuple(value(axis) if side == "held" else side for side in pair)
    if dice.chance(0.6):
        problem.source = pulsed(dice.values(names, thin))
        problem.known = dice.pick(problem.known, "0")
    closed = all(side in KINDS[1:3] for pair in problem.sides for side in pair)
    keeps_mass = problem.form == "density" and closed and problem.source == problem.decay == "0"
    if problem.steady and not held and not keeps_mass:
        problem.decay += f"+{dice.size(0.3, 3)}"
    problem.breaks = dice.breaks
    return problem, by_chain(problem)


def line(dice):
    (cells,) = dice.shape(1)
    problem = _axis(dice, dice.form(), cells, "held", dice.chance(0.25))
    return _feed(dice, problem, dice.size(0.1, 0.6) / cells)


def product(dice):
    """Where each axis moves by itself and held sides absorb, the lines' answers multiply."""
    form, shape = dice.form(), dice.shape(dice.pick(*[2] * 8, 3))
    lines = [_axis(dice, form, cells, "0") for cells in shape]

    def parts(text_of):
        return [re.sub("X", name, text_of(each)) for name, each in zip("XYZ", lines, strict=False)]

    problem = replace(
        lines[0],
        shape=shape,
        sides=[each.sides[0] for each in lines],
        velocity=parts(lambda each: each.velocity[0]),
        sigma=parts(lambda each: each.sigma[0]),
        known="*".join(parts(lambda each: each.known)),
        decay="+".join(text for text in parts(lambda each: each.decay) if text != "0") or "0",
        breaks=tuple(sorted({time for each in lines for time in each.breaks})),
    )
    values, doubts, fines, masses = zip(*map(by_chain, lines), strict=True)
    stride = points_per_cell(shape[:1]) // points_per_cell(shape)
    fines = [_thinned(fine, stride) for fine in fines]
    most = [abs(u) + doubt for u, doubt in zip(values, doubts, strict=True)]
    u, most, fine = (reduce(np.multiply.outer, each) for each in (values, most, fines))
    return problem, Reference(u, most - abs(u), fine, prod(masses))


def _thinned(fine, stride):
    """Every `stride`-th value, or one beside it that sticks out from those on either hand."""
    kept = fine[::stride].copy()
    for i, between in enumerate(fine[:-1].reshape(-1, stride)):
        low, high = sorted((fine[i * stride], fine[(i + 1) * stride]))
        excess = np.maximum(between - high, low - between)
        if excess.max() > high - low:
            kept[i + (2 * excess.argmax() > stride)] = between[excess.argmax()]
    return kept


def plane(dice):
    """What does not separate: obstacles, slanted and curved jumps, and sources in the plane."""
    shape, steady = (dice.pick(24, 27, 32), dice.pick(24, 30)), dice.chance(0.3)
    a, b, level = dice.signed(), dice.signed(), dice.size(0.6 if steady else 0.25, 1)
    velocity = dice.pick(
        [f"{a}", f"{b / 2}"],
        [f"{-a}*tanh(Y)", f"{a}*tanh(X)"],
        [f"{a}*sin(pi*X)*cos(pi*Y)", f"{-a}*cos(pi*X)*sin(pi*Y)"],
        [f"{a}*{dice.jump('XY')}", f"{b / 2}"],
    )
    stepped, smooth = f"{level}*(1+0.6*{dice.jump('XY')})", f"{level}*(1+0.4*sin(pi*X)*cos(pi*Y))"
    sigma = dice.pick([f"{level}"] * 2, [f"{level}", f"{level / 2}"], [stepped] * 2, [smooth] * 2)
    sides = [_sides(dice, "held", steady) for _ in "XY"]
    problem = Problem(dice.form(), shape, sides, velocity, sigma, steady=steady)
    problem.known = dice.values("XY", 0.03)
    problem.decay = dice.pick("0", "0", "0", dice.jump("XY"))
    x, y = f"(X+{dice.signed(0, 0.3)})", f"(Y+{dice.signed(0, 0.3)})"
    disc = f"hypot({x},{y})<{dice.between(0.15, 0.45)}"
    block = f"(abs({x})<{dice.between(0.05, 0.3)})*(abs({y})<{dice.between(0.2, 0.55)})"
    problem.obstacles = dice.pick("0", disc, disc, block)
    return _feed(dice, problem, 0.03)
