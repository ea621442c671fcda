"""Poses a problem as a user would: as code, in units of its own."""

import re
from dataclasses import dataclass
from math import prod

import numpy as np

from .problems import FUNCTIONS, KINDS, Exchange, evaluate

SIDES = (("left", "right"), ("bottom", "top"), ("back", "front"))
LONGEST = 1900  # of a formula; anything longer becomes a function


@dataclass(frozen=True)
class Units:
    halves: tuple  # of the window
    centres: tuple
    end_time: float = 1.0
    gain: float = 1.0  # of the values
    offset: float = 0.0
    functions: bool = False  # NumPy functions in place of formulas

    @classmethod
    def drawn(cls, dice, problem):
        size = dice.pick(1, 1, 1, 1e-6, 0.05, 3, 200, 1e6)
        halves = [float(f"{size * dice.pick(1, 1, 1, 1, 0.5, 2, 100):g}") for _ in problem.shape]
        centres = [float(f"{half * dice.pick(0, 0, 0, 1, 1, -4, 1000):g}") for half in halves]
        end_time = dice.pick(1.0, 1.0, 1.0, 1e-6, 0.25, 4.0, 86400.0)
        gain, offset = dice.pick(1, 1, 1, 1e-9, 0.01, 40, 1e8), 0
        if problem.form != "density":
            gain, offset = gain * dice.pick(1, 1, -1), gain * dice.pick(0, 0, 0, -1, 5, 300)
        return cls(tuple(halves), tuple(centres), end_time, gain, offset, dice.chance(0.2))

    def code(self, problem):
        """Defines `equation` and `grid`."""
        names, time = "xyz"[: len(problem.shape)], self.end_time
        elapsed = "t" if time == 1 else f"(t/{time:g})"
        symbols = {"S": f"(1-{elapsed})" if problem.form == "terminal" else elapsed}
        for x, half, centre in zip(names, self.halves, self.centres, strict=True):
            moved = f"({x}{-centre:+g})" if centre else x
            symbols[x.upper()] = moved if half == 1 else f"({moved}/{half:g})"

        def written(text):
            return re.sub("[XYZS]", lambda name: symbols[name[0]], text).replace("+-", "-")

        def posed(text, gain=1.0, offset=0.0):
            if not re.search("[XYZS]", text):
                return f"{gain * evaluate(text, ()) + offset:.12g}"
            text = written(text)
            text = text if gain == 1 else f"{gain:.12g}*({text})"
            text = f"{text}{offset:+.12g}" if offset else text
            if len(text) < LONGEST and not self.functions:
                return repr(text.replace("**", "^"))
            arguments = ", ".join([*names, *set(re.findall(r"\bt\b", text))])
            return f"lambda {arguments}: " + re.sub(
                rf"\b({'|'.join(FUNCTIONS)}|pi)\b", r"np.\1", text
            )

        def each_axis(rows, unit, power=1):
            parts = [
                posed(row, half**power / unit)
                if isinstance(row, str)
                else grouped([posed(text, half / unit) for text in row])
                for row, half in zip(rows, self.halves, strict=True)
            ]
            return grouped(parts)

        def grouped(parts):
            return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"

        def side(kind):
            if isinstance(kind, dict):
                return "{" + ", ".join(f"{written(k)!r}: {side(kind[k])}" for k in kind) + "}"
            if not isinstance(kind, Exchange):
                return repr(kind) if kind in KINDS else posed(kind, self.gain, self.offset)
            stretch = "+".join(
                f"(({n})/{h:g})**2" for n, h in zip(kind.normal, self.halves, strict=True)
            )
            inflow = posed(f"({kind.inflow})/({stretch})**0.5", self.gain / time)
            if kind.exchange == "0":
                return f"Flux({inflow})"
            rate = posed(f"{kind.exchange}/({stretch})**0.5", 1 / time)
            outside = posed(kind.outside, self.gain, self.offset)
            return f"Flux({inflow}, exchange={rate}, outside={outside})"

        known = posed(problem.known, self.gain, self.offset)
        if problem.point:
            place = np.multiply(problem.point, self.halves) + self.centres
            known = f"Point({place.tolist()}, mass={self.gain * prod(self.halves):.12g})"
        source = problem.source
        if self.offset and problem.decay != "0":  # the offset must not decay
            source = f"{source}+{self.offset / self.gain:.12g}*({problem.decay})"
        terms = [
            f"velocity={each_axis(problem.velocity, time)}",
            f"diffusivity={each_axis(problem.sigma, time, 2)}"
            if problem.fickian
            else f"sigma={each_axis(problem.sigma, time**0.5)}",
            f"{problem.form}={known}",
            *[f"source={posed(source, self.gain / time)}"] * (source != "0"),
            *[f"decay={posed(problem.decay, 1 / time)}"] * (problem.decay != "0"),
            f"end_time={time}",
        ]
        sides = [
            f"{name!r}: {side(kind)}"
            for pair in zip(SIDES, problem.sides, strict=False)
            for name, kind in zip(*pair, strict=True)
        ]
        sides += [f"'obstacles': {side(problem.surface)}"] if problem.surface else []
        window = zip(names, self.centres, self.halves, strict=True)
        grid = [f"{x}_range=({c - h:.12g}, {c + h:.12g})" for x, c, h in window]
        grid += [f"shape={grouped([str(n) for n in problem.shape])}"]
        grid += [f"boundary={{{', '.join(sides)}}}"]
        if problem.obstacles != "0":
            region = f"obstacles={posed(problem.obstacles)}"
            cells = f"obstacles=Grid({', '.join(grid[:-1])}, {region}).blocked"
            grid += [region if problem.surface else cells]
        calls = {"equation = TransportEquation": terms, "grid = Grid": grid}
        return "".join(f"{call}(\n    " + ",\n    ".join(x) + ",\n)\n" for call, x in calls.items())
