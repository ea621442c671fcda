"""A smooth answer is chosen first, and then the source that makes it solve the equation."""

import numpy as np
import sympy

from .problems import KINDS, Problem, Reference, at_centres, evaluate, lattice


def source_for(problem, answer):
    u, decay = sympy.sympify([answer, problem.decay], locals={"S": (time := sympy.Symbol("S"))})
    flow, rows = sympy.sympify([problem.velocity, problem.sigma], locals={"S": time})
    noise = sympy.Matrix(rows) if isinstance(rows[0], list) else sympy.diag(*rows)
    spread = noise if problem.fickian else noise * noise.T / 2
    axes = sympy.symbols("X Y Z")[: len(flow)]
    density, source = problem.form == "density", u.diff(time) + decay * u
    for i, x in enumerate(axes):
        carried = (flow[i] * u).diff(x) if density else flow[i] * u.diff(x)
        source += -carried if problem.form == "terminal" else carried
        for j, y in enumerate(axes):
            d = spread[i, j]
            if problem.fickian:
                source -= (d * u.diff(x)).diff(y)
            else:
                source -= (d * u).diff(x).diff(y) if density else d * u.diff(x).diff(y)
    return str(source.xreplace({n: sympy.Float(n, 11) for n in source.atoms(sympy.Float)}))


def manufactured(dice):
    axes, form, steady = dice.pick(1, 1, *[2] * 8, 3), dice.form(), dice.chance(0.25)
    names, matrix = "XYZ"[:axes], axes > 1 and dice.chance(0.5)
    kinds = [dice.pick("periodic", "walls", "walls", "free", "free") for _ in names]
    if matrix:  # a shear can suit the answer to oblique walls along one axis only
        kinds[1:] = [kind.replace("walls", "free") for kind in kinds[1:]]

    def wave(axis, shear=0.0, odd=False):
        """It is periodic on a periodic axis, and level or 0 on walls."""
        x = f"({names[axis]}-{shear:.10g}*X)" if shear else names[axis]
        if kinds[axis] == "walls":
            return f"{'sin' if odd else 'cos'}({dice.pick(1, 2, 3)}*pi*({x}+1)/2)"
        number = f"{dice.pick(1, 2)}*pi" if kinds[axis] == "periodic" else dice.between(1, 6)
        return f"sin({number}*{x}+{dice.between(0, 6)})"

    def varied(size, *options):
        when = "1" if steady else f"(1+0.6*sin({dice.between(2, 12)}*S))"
        where = f"(1+0.6*{wave(dice.pick(*range(axes)))})"
        return f"{size}*{dice.pick('1', when, where, *options)}"

    velocity = [varied(dice.signed()) for _ in names]
    for i in range(axes):  # no flux may cross a wall
        if (kinds[i] == "walls" and form == "density") or dice.chance(0.3):
            velocity[i] += f"*{wave(i, odd=True)}"
    level, shears = dice.noise(), [0.0] * axes
    sigma = [varied(dice.pick(level, level, dice.noise()), wave(i)) for i in range(axes)]
    if matrix:
        rows = np.array(dice.matrix(axes))
        sigma = [[f"{(level or 0.3) * g:.10g}" for g in row] for row in rows]
        if kinds[0] == "walls":
            shears[1:] = rows[1:] @ rows[0] / (rows[0] @ rows[0])
        else:
            sigma[-1][0] = varied(sigma[-1][0])

    first, second = ("*".join(map(wave, range(axes), shears)) for _ in range(2))
    step = f"tanh((S-{dice.between(0.2, 0.8)})/{dice.size(1e-4, 0.1)})"  # a pulse in the source
    change = "1" if steady else dice.pick(f"cos({dice.between(1, 8)}*S)", "exp(-S)", step)
    answer = f"2+{first}*{change}+{dice.signed(0.2, 0.8)}*{second}"
    ends = {"walls": ("reflecting", "reflecting", "outflow", answer), "free": ("open", answer)}
    sides = [tuple(dice.pick(*ends.get(kind, KINDS[1:2])) for _ in "lr") for kind in kinds]
    decay = varied(dice.size(1, 4)) if steady or dice.chance(0.4) else "0"
    known = "1" if steady else answer.replace("S", "0")
    problem = Problem(form, dice.shape(axes), sides, velocity, sigma, known, "0", decay)
    problem.steady, problem.source = steady, source_for(problem, answer)
    if not matrix:  # only its square matters, but a deviation cannot be negative
        problem.sigma = [f"abs({each})" for each in sigma]
    fine = evaluate(answer, np.ix_(*lattice(problem.shape)), 1.0)
    return problem, Reference(at_centres(fine), np.zeros(problem.shape), fine)
