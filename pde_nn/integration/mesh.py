"""The steps of a solve that chooses its own, at each level of fineness."""

import math
from itertools import pairwise

from pde_nn.integration.timeline import Timeline

MAX_CHOSEN_STEPS = 30_000
# f and g are looked at more often than this share of the span.
SHORTEST_PULSE = 0.02
# Just past the middle, so that 54 steps are each under that share.
FIRST_CUT = 17 / 32
_GOLDEN = (math.sqrt(5) - 1) / 2


class Mesh:
    """Steps that land on every output and jump. Each level cuts those of the last in two.

    The cuts are uneven, or two solves could mistake a fast wave for the same slow one. With noise
    only the first is, because a Brownian path is far cheaper to halve.

    Args:
        looks: How many times in a step, evenly, f is looked at.
    """

    def __init__(self, timeline: Timeline, looks: int, *, is_noisy: bool) -> None:
        density = FIRST_CUT / (SHORTEST_PULSE * looks * timeline.horizon)
        self._duration, self._unevenness = timeline.duration, 0 if is_noisy else 1 / 8
        coarsest = [0.0]
        for begin, end in pairwise(timeline.landmarks()):
            count = math.ceil((end - begin) * density)
            step = (end - begin) / count
            coarsest += [*(self._near(begin + k * step, step) for k in range(1, count)), end]
        cuts = [self._near(a + FIRST_CUT * (b - a), b - a) for a, b in pairwise(coarsest)]
        self._nodes = [coarsest, sorted({*coarsest, *cuts})]
        self.levels = max(int(math.log2(MAX_CHOSEN_STEPS / len(cuts))), 3)
        # A pulse's two edges could hide each other's errors, unless a comparison lies between.
        self._compared = 1 + math.ceil(math.log2(looks))

    def nodes(self, level: int) -> list[float]:
        while len(self._nodes) <= level:
            last = self._nodes[-1]
            shares = (
                0.5 + self._unevenness * (k * k * _GOLDEN % 1 - 0.5) for k in range(len(last))
            )
            steps = zip(pairwise(last), shares, strict=False)
            self._nodes.append(sorted({*last, *(a + share * (b - a) for (a, b), share in steps)}))
        return self._nodes[level]

    def step(self, level: int) -> float:
        """The mean length."""
        return self._duration / (len(self.nodes(level)) - 1)

    def compared(self, level: int) -> list[float]:
        """Where a solve of this level is compared with another."""
        return self.nodes(min(level, self._compared))

    def _near(self, clock: float, step: float) -> float:
        """A reading within 1% of a step, at which few halvings make a seeded path cheap."""
        unit = self._duration * 2.0 ** math.floor(math.log2(step / self._duration) - 7)
        return round(clock / unit) * unit
