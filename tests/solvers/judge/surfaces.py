"""Fick's form, fluxes, sides with parts, curved obstacles and points, in closed form."""

import numpy as np
import sympy

from .manufactured import source_for
from .problems import Exchange, Problem, Reference, at_centres, evaluate, lattice

TIME = sympy.Symbol("S")


def _parsed(texts):
    return sympy.sympify(texts, locals={"S": TIME})


def _text(expression):
    floats = {n: sympy.Float(n, 11) for n in expression.atoms(sympy.Float)}
    return str(expression.xreplace(floats))


def _exact(problem, answer, mass=None):
    points = np.ix_(*lattice(problem.shape))
    with np.errstate(all="ignore"):
        fine = evaluate(answer, points, 1.0)
    fine = np.where(evaluate(problem.obstacles, points, 1.0) > 0, np.nan, fine)
    return problem, Reference(at_centres(fine), np.zeros(problem.shape), fine, mass)


def _exchange(dice, problem, answer, level):
    """The `Exchange` that `answer` obeys on a surface where `level` rises out of the domain."""
    u, flow, noise, level = _parsed([answer, problem.velocity, problem.sigma, level])
    axes = sympy.symbols("X Y Z")[: len(flow)]
    slopes = [level.diff(x) for x in axes]
    length = sum(each**2 for each in slopes) ** 0.5
    inflow, density = -_carried(problem, u) * level.diff(TIME), problem.form == "density"
    for x, slope, drift, each in zip(axes, slopes, flow, noise, strict=True):
        spread = each if problem.fickian else each**2 / 2
        inflow += slope * (
            (spread * u).diff(x) if density and not problem.fickian else spread * u.diff(x)
        )
        inflow -= slope * drift * _carried(problem, u)
    rate, outside = dice.pick(0, dice.size(0.3, 10)), dice.between(0, 3)
    inflow = inflow / length - rate * (outside - u)
    normal = [_text(each / length) for each in slopes]
    return Exchange(_text(inflow), f"{rate}", f"{outside}" if rate else "0", normal)


def _carried(problem, u):
    """What a flow or a moving surface carries across: nothing, for values."""
    return u if problem.form == "density" else 0


def curved(dice):
    """A smooth answer, with the source and the fluxes that make it one."""
    axes, form, steady = dice.pick(1, 1, *[2] * 7, 3), dice.form(), dice.chance(0.35)
    names, fickian = "XYZ"[:axes], dice.chance(0.6)

    def wave():
        return f"sin({dice.between(1, 3)}*{dice.slant(names)})"

    change = "1" if steady else f"cos({dice.between(1, 5)}*S)"
    answer = f"2+{wave()}*{change}+{dice.signed(0.2, 0.8)}*{wave()}"
    size = dice.size(0.03, 1) if fickian else dice.size(0.25, 1.4)
    spreads = [
        f"{size * dice.pick(1, 1, 0.5):g}" + dice.pick("", f"*(1+0.5*{wave()})") for _ in names
    ]
    velocity = [dice.pick("0", f"{dice.signed()}", f"{dice.signed()}*{wave()}") for _ in names]
    problem = Problem(form, dice.shape(axes), [], velocity, spreads, steady=steady, fickian=fickian)
    problem.known = "1" if steady else answer.replace("S", "0")
    problem.decay = f"{dice.size(1.5, 4)}" if steady else "0"
    problem.source = source_for(problem, answer)

    def side(level):
        flux = _exchange(dice, problem, answer, level)
        parts = {f"{dice.slant(names)}>0": answer, "1": flux}
        return dice.pick(answer, flux, flux, parts if axes > 1 else flux)

    problem.sides = [(side(f"-{x}"), side(x)) for x in names]
    if dice.chance(0.75):
        speed = "" if steady or axes == 3 or dice.chance(0.6) else f"+{dice.signed(0.1, 0.4)}*S"
        squares = "+".join(
            f"{dice.pick(1, 1, 2)}*({x}+{dice.signed(0, 0.3)}{speed})**2" for x in names
        )
        level = dice.pick(f"{dice.size(0.04, 0.3)}-({squares})", f"{squares}-{dice.size(0.4, 1)}")
        problem.obstacles, problem.surface = f"{level}>0", side(level)
    return _exact(problem, answer)


def layered(dice):
    """A steady flux through slanting layers, some far thinner than a cell."""
    axes = dice.pick(1, 1, 1, 2, 2, 2, 2, 3)
    names = "XYZ"[:axes]
    depth = dice.pick(names[-1], dice.slant(names))
    resistivity, answer = "1", f"{depth}+5"
    for _ in range(dice.pick(1, 2, 3)):
        start, width = dice.signed(0, 0.7), dice.size(1e-4 if axes == 1 else 0.05, 0.8)
        extra = dice.size(0.03, 0.5) / width if width < 0.05 else dice.size(0.3, 30)
        resistivity += f"+{extra:.6g}*({depth}>{start})*({depth}<{start + width:.6g})"
        end = f"{start + width:.6g}"
        ramp = f"(abs({depth}-({start}))-abs({depth}-({end}))+{end}-({start}))/2"
        answer += f"+{extra:.6g}*{ramp}"
    sides, spreads = [(answer, answer)] * axes, [f"1/({resistivity})"] * axes
    problem = Problem(dice.form(), dice.shape(axes), sides, ["0"] * axes, spreads, "1")
    problem.steady = problem.fickian = True
    return _exact(problem, answer)


def released(dice):
    """From a point, by an absorbing plane that may move. Its image cancels it there."""
    axes = dice.pick(1, 1, 2, 2, 2, 2, 3)
    names, spread = "XYZ"[:axes], dice.size(0.01, 0.3)
    start, flow = ([dice.signed(0, most) for _ in names] for most in (0.4, 0.5))
    normal = np.array([dice.signed(0.3, 1) for _ in names])
    normal, gap, speed = (
        normal / np.linalg.norm(normal),
        dice.between(0.1, 0.6),
        dice.pick(0, dice.signed(0, 0.4)),
    )

    def bump(centre):
        squares = "+".join(
            f"({x}-({c + f:.10g}))**2" for x, c, f in zip(names, centre, flow, strict=True)
        )
        return f"exp(-({squares})/{4 * spread:.10g})/{(4 * np.pi * spread) ** (axes / 2):.10g}"

    weight = np.exp((normal @ flow - speed) * gap / spread)
    answer = f"{bump(start)}-{weight:.10g}*{bump(start + 2 * gap * normal)}"
    depth = "+".join(f"{n:.10g}*({x}-({c}))" for n, x, c in zip(normal, names, start, strict=True))
    velocity, sides = list(map(str, flow)), [("open", "open")] * axes
    problem = Problem(
        "density", dice.shape(axes), sides, velocity, [f"{spread}"] * axes, fickian=True
    )
    problem.obstacles, problem.surface = f"{depth}>{gap}" + f"+{speed}*S" * bool(speed), "0"
    problem.point = start
    return _exact(problem, answer)
