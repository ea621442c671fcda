"""Random equations, and the judge that holds a default `solve` of one against paths.

Formulas are drawn in X, Y and S, which run over [−1, 1]² and [0, 1], and are then put in the
window's own units. Data is scaled so that answers are of size 1.
"""

import re
import time
import warnings
from dataclasses import dataclass, field

import numpy as np

from pde_nn import Grid, TransportEquation, feynman_kac, solve
from pde_nn.solvers import Formula

DEVIATIONS = 4.0  # of the paths' error
VAGUE = 0.15  # a paths' error so large that agreeing with it shows nothing
EXACT = 0.002  # an error that nobody need explain
CELL = 0.01  # what cells may cost where the answer is level, if it then falls
FALL = 0.6  # of an error, what may be left on cells a third as wide; first order leaves 0.33
LAYER = 0.05  # what a layer thinner than a cell may cost, if it falls at first order or faster


@dataclass(frozen=True)
class Case:
    equation: dict  # the arguments of TransportEquation
    grid: tuple  # those of Grid
    cells: tuple  # the (i, j) of each cell that is read
    height: float = 1.0  # of the data
    seed: int = 0

    @property
    def points(self):
        grid = Grid(*self.grid)
        return np.array([(grid.x[i], grid.y[j]) for i, j in self.cells])

    def __str__(self):
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.equation.items())
        return f"equation = TransportEquation({arguments})\ngrid = Grid{self.grid!r}"


@dataclass
class Verdict:
    outcome: str  # "right", "warned" or "wrong"
    why: str = ""
    scheme: str = ""
    seconds: float = 0.0
    notes: list = field(default_factory=list)


class _Dice:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def between(self, low, high):
        return round(float(self.rng.uniform(low, high)), 2)

    def signed(self, low, high):
        return self.pick(1, -1) * self.between(low, high)

    def size(self, low, high):
        return float(f"{np.exp(self.rng.uniform(np.log(low), np.log(high))):.2g}")


def draw(seed):
    dice = _Dice(seed)
    half = np.array([1.0, dice.pick(1, 1, 0.5, 2)]) * dice.pick(1, 1, 1, 0.05, 3, 200)
    centre = half * [dice.pick(0, 0, 1, -4), dice.pick(0, 0, 0, 1)]
    end_time = dice.pick(1.0, 1.0, 0.01, 0.25, 4.0, 100.0)
    shape = dice.pick((48, 48), (48, 48), (64, 64), (40, 56), (63, 37), (32, 32))
    kinds = ("open", "open", "periodic", "reflecting", 0.0, 1.0)
    boundary = (kind := dice.pick(*kinds), dice.pick(kind, dice.pick(*kinds)))
    forward = dice.pick(True, False)
    line = dice.pick(0.0, dice.between(-0.6, 0.6))  # the X at which coefficients jump or vanish
    velocity, (sigma, level) = _velocity(dice, line), _sigma(dice, line)
    if dice.pick(True, False, False):
        velocity, sigma = _with_pulse(dice, velocity, sigma)

    # Read where trouble gathers: downstream of the data's feature, by the line, and at the edge.
    inner = [[int(dice.between(0.15, 0.85) * n) for n in shape] for _ in range(3)]
    beside = int((line + 1) / 2 * shape[0]) + dice.pick(-3, -2, 1, 2)
    rim = [dice.pick(0, 1, n - 2, n - 1, other) for n, other in zip(shape, inner[2], strict=True)]
    cells = tuple(inner[0]), (beside, inner[1][1]), tuple(rim)
    start = (np.array(cells[0]) + 0.5) / shape * 2 - 1
    data, height = _data(dice, _carried(velocity, start, forward, boundary), level, line)

    def in_units(text, scale=1.0):
        for name, offset, width in zip("xyt", (*centre, 0), (*half, end_time), strict=True):
            moved = f"({name}{-offset:+g})" if offset else name
            symbol = {"x": "X", "y": "Y", "t": "S"}[name]
            text = text.replace(symbol, moved if width == 1 else f"({moved}/{width:g})")
        text = text.replace("--", "+").replace("+-", "-")
        return text if scale == 1 or text == "0" else f"{scale:.6g}*({text})"

    equation = {
        "velocity": ", ".join(map(in_units, velocity, half / end_time)),
        "sigma": ", ".join(map(in_units, sigma, half / end_time**0.5)),
        "initial" if forward else "terminal": in_units(data),
        "end_time": end_time,
    }
    ranges = [(float(f"{c - h:g}"), float(f"{c + h:g}")) for c, h in zip(centre, half, strict=True)]
    return Case(equation, (*ranges, shape, boundary), cells, height, seed)


def _velocity(dice, line):
    a, b, c = (dice.signed(0.3, 1.5) for _ in range(3))
    return dice.pick(
        ("0", "0"),
        (f"{a}", f"{b}"),
        (f"{-2 * a}*Y", f"{2 * a}*X"),
        (f"{a}*X+{b}*Y", f"{c}*X"),
        (f"{a}*sin(pi*X)*cos(pi*Y)", f"{-a}*cos(pi*X)*sin(pi*Y)"),
        (f"{a}*sin(pi*Y)", f"{b}*cos(pi*X)"),
        ("X-X^3", f"{-abs(b)}*Y"),
        (f"{a}*Y*cos({dice.between(2, 12)}*S)", f"{b}*S"),
        (f"{abs(a)}+{abs(b)}*(X>{line})", f"{c}"),
        (f"{b}", f"{a}*sign(X-{line})"),
        (f"{a}*sign(X-{line})", "0"),
    )


def _sigma(dice, line):
    """A pair of formulas, and their usual size, or 0 if some paths feel no noise."""
    usual, tiny, large = dice.size(0.1, 0.7), dice.size(0.001, 0.03), dice.size(1, 3)
    smooth = f"{usual}*(1+0.6*sin(pi*X)*cos(pi*Y))"
    return dice.pick(
        (("0", "0"), 0),
        ((f"{tiny}",) * 2, 0),
        ((f"{usual}",) * 2, usual),
        ((f"{usual}",) * 2, usual),
        ((f"{large}",) * 2, large),
        (dice.pick((f"{usual}", "0"), ("0", f"{usual}"), (f"{large}", f"{tiny}")), 0),
        ((smooth, smooth), usual),
        ((smooth, f"{usual}*(1+0.8*sin({dice.between(2, 12)}*S))"), usual),
        ((f"{dice.size(0.3, 2)}*abs(X-{line})", dice.pick("0", f"{usual}")), 0),
        ((f"{dice.size(0.05, 0.3)}+{usual}*(X>{line})",) * 2, 0),
        ((f"{usual}*(hypot(X-{line},Y)<{dice.between(0.4, 0.9)})",) * 2, 0),
    )


def _with_pulse(dice, velocity, sigma):
    when, width, axis = dice.between(0.1, 0.85), dice.size(0.005, 0.05), dice.pick(0, 1)
    shape = dice.pick(f"({when}<S<{when + width:.4g})", f"exp(-((S-{when})/{width / 2:g})^2)")
    where = dice.pick("", "", "*(abs(X)>1.05)", "*(abs(Y)>1.05)", "*exp(-4*(X^2+Y^2))")
    velocity, sigma = list(velocity), list(sigma)
    if dice.pick(True, False):
        velocity[axis] += f"+{dice.signed(0.2, 0.7) / width:.3g}*{shape}{where}"
    else:
        sigma[axis] += f"+{dice.between(0.2, 0.7) / width**0.5:.3g}*{shape}{where}"
    return velocity, sigma


def _carried(velocity, place, forward, boundary):
    """Roughly where the flow takes a path from `place`."""
    text = re.sub("[XYS]", lambda name: "xyt"["XYS".index(name[0])], ", ".join(velocity))
    flow, kinds = Formula(text), np.array(boundary, object)
    for s in (np.arange(100) + 0.5) / 100:
        place = place + np.array(flow(*place, 1 - s if forward else s)) / (-100 if forward else 100)
        inside = np.where(kinds == "periodic", (place + 1) % 2 - 1, place.clip(-1, 1))
        place = np.where(kinds == "open", place, inside)
    return place


def _data(dice, near, level, line):
    """A formula with a feature by `near`, and its height."""
    x, y = (round(float(along) + dice.between(-0.2, 0.2), 2) for along in near)
    if 0 < level < 0.4 and dice.pick(True, False):  # a cell or less, until noise spreads it
        height = round(dice.size(40, 150))
        width = level / height**0.5
        bump = f"exp(-((X-{x})^2+(Y-{y})^2)/{2 * width**2:.3g})"
        return f"{height}*{dice.pick(bump, f'(hypot(X-{x},Y-{y})<{1.4 * width:.3g})')}", height
    smooth = (
        "cos(pi*X)*cos(pi*Y)",
        f"sin({dice.between(1, 4)}*X+{dice.signed(1, 4)}*Y)",
        f"exp(-((X-{x})^2+(Y-{y})^2)/{dice.size(0.05, 0.5)})",
        f"tanh(3*(X-{x}))*cos(2*Y)",
    )
    jumping = (
        f"X>{dice.pick(x, line)}",
        f"hypot(X-{x},Y-{y})<{dice.between(0.3, 0.6)}",
        f"(X>{x})*(Y<{y})",
    )
    return dice.pick(*smooth, *jumping), 1.0


def along_paths(case, cells, paths):
    """Values, errors and steps at the `cells`-th points, as plain lists for a cache to keep."""
    equation, points = TransportEquation(**case.equation), case.points[cells]
    with warnings.catch_warnings(action="ignore"):  # a bias that is warned of is counted too
        found = feynman_kac(equation, points, paths, seed=case.seed + paths, grid=Grid(*case.grid))
    return found.value.tolist(), found.standard_error.tolist(), found.steps


def first_look(case, estimate=along_paths):
    """Values, errors, paths and steps. There are more paths where they are cheap."""
    cells, paths = list(range(len(case.cells))), 2000
    value, error, steps = estimate(case, cells, paths)
    if steps <= 64:
        value, error, _ = estimate(case, cells, paths := 8000)
    return np.array(value), np.array(error), paths, steps


def judge(case, estimate=along_paths):
    """Right means within the paths' error, or within what cells explain and falling with them."""
    equation, grid = TransportEquation(**case.equation), Grid(*case.grid)
    with warnings.catch_warnings(record=True, action="always") as caught:
        began = time.process_time()
        solution = solve(equation, grid)
    verdict = Verdict("right", scheme=solution.scheme, seconds=time.process_time() - began)
    verdict.notes = [str(each.message) for each in caught if each.category is UserWarning]
    if verdict.notes:
        verdict.outcome = "warned"
        return verdict
    values, errors, paths, steps = first_look(case, estimate)
    looks, fine = [paths, 4 * paths, *([16 * paths] if steps <= 48 else [])], None
    for k, (i, j) in enumerate(case.cells):
        got, right, error = solution.u[i, j], values[k], errors[k]
        for more in looks:  # until the paths can tell
            if more > paths:
                (right,), (error,), _ = estimate(case, [k], more)
            error += case.height / more  # a feature that no path met leaves no scatter
            miss = abs(got - right)
            if miss > EXACT + 10 * error or (miss <= EXACT + 2 * error and error < VAGUE):
                break
        if miss <= (noise := EXACT + DEVIATIONS * error):
            continue
        if fine is None:  # thirds keep the cells' centres
            finer = Grid(*grid.ranges, tuple(3 * n for n in grid.shape), grid.boundary)
            with warnings.catch_warnings(action="ignore"):
                fine = solve(equation, finer).u
        centre = 3 * i + 1, 3 * j + 1
        left = abs(fine[centre] - right)
        if miss <= LAYER and left <= miss / 3 + EXACT + error:
            continue
        if not miss <= noise + CELL + _blur(fine, centre, 3):
            fault = "more than cells explain"
        elif not left <= noise + max(FALL * (miss - noise), _blur(fine, centre, 1) / 2):
            fault = "it does not fall with the cells"
        else:
            continue
        verdict.outcome = "wrong"
        verdict.why += (
            f"u[{i}, {j}] at {case.points[k].round(6).tolist()} is {got:.4f} ({fine[centre]:.4f} "
            f"on cells a third as wide), but paths give {right:.4f} ± {error:.4f}: {fault}\n"
        )
    return verdict


def _blur(u, centre, cell):
    """What moving the answer by half a `cell` could change, and a tenth of that at three cells."""

    def change(reach):
        i, j = (slice(max(index - reach, 0), index + reach + 1) for index in centre)
        return np.abs(u[i, j] - u[centre]).max()

    return max(change(cell) / 2, change(3 * cell) / 20)
