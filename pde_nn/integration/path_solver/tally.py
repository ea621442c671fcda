"""Walks many paths from each point, in chunks, and keeps their moments."""

from dataclasses import dataclass

import numpy as np
import torch

from pde_nn.integration.path_solver.medium import Medium
from pde_nn.integration.path_solver.walker import Noise, Shadow, Shadowing, Walker, walk
from pde_nn.solvers import to_numpy

_CHUNK = 2**15  # paths at once: on a CPU, few enough for its cache
_DEVICE_CHUNK = 2**20
_HEAVY = 8.0  # a weight from which on rare paths may matter more than their number shows


@dataclass(frozen=True)
class Tally:
    """Each is (fields, points). A gap is a path's value less that of its shadow, in long steps."""

    mean: np.ndarray
    variance: np.ndarray
    gap: np.ndarray
    gap_variance: np.ndarray
    covariance: np.ndarray  # of value and gap
    gap_size: np.ndarray  # the mean of |gap|
    lost: np.ndarray  # the share of shadows that went astray
    lopsided: np.ndarray  # whether a few heavy paths make the value, or none was found that does
    drained: np.ndarray  # the share of paths whose weight walls took away
    paths: int
    shadows: int


class Sampler:
    """`crossed[axis, side]` says whether any path has left through that open edge."""

    def __init__(self, medium: Medium, noise: Noise) -> None:
        self.medium, self.noise = medium, noise
        self.crossed = np.zeros((2, 2), bool)
        self.reached = np.full((2, 2), np.inf) * [1, -1]  # the box round all paths

    def tally(
        self, starts: np.ndarray, paths: int, times: np.ndarray, shadowing: Shadowing | None = None
    ) -> Tally:
        share = shadowing.share if shadowing else 0.0
        chunk = _CHUNK if self.medium.template.is_cpu else _DEVICE_CHUNK
        counts = [min(chunk, paths - done) for done in range(0, paths, chunk)]
        followed = [min(count, max(16, round(share * count))) for count in counts]
        together, groups = max(1, chunk // paths), []
        for first in range(0, starts.shape[1], together):
            group, shift, sums = starts[:, first : first + together], None, np.zeros(())
            extremes, drained = [], np.zeros(())
            for count, shadows in zip(counts, followed, strict=True):
                values, gaps, strain = self._walk(group, count, times, shadowing, shadows)
                heaviest = np.broadcast_to(strain[0].max(axis=0), values[:, 0].shape)
                extremes.append([values.max(axis=1), -values.min(axis=1), heaviest])
                drained = drained + strain[1].sum(axis=0) + 0 * heaviest
                shift = values[:, :1] if shift is None else shift  # keeps squares from cancelling
                values, lost = values - shift, ~(np.abs(gaps) < 1e100)
                gaps, paired = np.where(lost, 0.0, gaps), values[:, :shadows]
                terms = values, values**2, gaps, gaps**2, paired, paired * gaps, np.abs(gaps), lost
                sums = sums + np.array([term.sum(axis=1) for term in terms])
            assert shift is not None
            groups.append([shift[:, 0], drained, *np.max(extremes, axis=0), *sums])
        shift, drained, top, bottom, heaviest, total, squares, *shadowed = np.concatenate(
            groups, -1
        )
        mean, scatter = shift + total / paths, np.maximum(squares - total**2 / paths, 0)
        farthest = np.maximum(top - mean, mean + bottom)
        few = (farthest**2 > max(0.2, 10 / paths) * scatter) & (farthest > np.abs(mean))
        none = (top == 0) & (bottom == 0)
        uneven = (few | none) & (heaviest > _HEAVY) | few & (drained > paths / 2)
        gap, gap_squares, paired, products, size, lost = np.array(shadowed) / sum(followed)
        return Tally(
            mean=mean,
            variance=scatter / (paths - 1),
            gap=gap,
            gap_variance=np.maximum(gap_squares - gap**2, 0),
            covariance=products - paired * gap,
            gap_size=size,
            lost=lost,
            lopsided=uneven & bool(self.medium.noisy),
            drained=drained / paths,
            paths=paths,
            shadows=sum(followed),
        )

    @torch.no_grad()
    def _walk(
        self,
        group: np.ndarray,
        count: int,
        times: np.ndarray,
        shadowing: Shadowing | None,
        shadows: int,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Values and gaps, each (fields, paths, points), and the strain on the paths' weights."""
        medium, points = self.medium, group.shape[1]
        walker = Walker(medium, self.noise, medium.tensor(group).repeat(1, count))
        shadow = Shadow(walker, shadowing, points, shadows) if shadowing else None
        walk(walker, times, shadow)
        if walker.found_land():
            return self._walk(group, count, times, shadowing, shadows)
        values = _checked_values(walker)
        self.reached[:, 0] = np.minimum(self.reached[:, 0], to_numpy(walker.lowest))
        self.reached[:, 1] = np.maximum(self.reached[:, 1], to_numpy(walker.highest))
        low, high = np.transpose(medium.ranges)
        past = np.column_stack([to_numpy(walker.lowest) < low, to_numpy(walker.highest) > high])
        self.crossed |= past & medium.open_sides
        paired = values[:, : shadows * points]
        with np.errstate(all="ignore"):
            gaps = paired - (to_numpy(shadow.values()) if shadow else paired)
        strain = walker.account.strain().reshape(2, count, points)
        return values.reshape(-1, count, points), gaps.reshape(-1, shadows, points), strain


def _checked_values(walker: Walker) -> np.ndarray:
    """On a device, nothing has been checked yet."""
    known, ends = walker.problem.start, walker.ends()
    found, values = to_numpy(ends), to_numpy(walker.account.worth(ends))
    sound = np.abs(values) < 1e150 if walker.medium.weighted else np.isfinite(values)
    wrong = ~sound & ~np.isfinite(found)
    if known.nonnegative and not (known.arrays or known.measured):  # whose cubics may undershoot
        wrong |= found < -1e-12 * max(found.max(), 1)
    if wrong.any():
        x, y = to_numpy(walker.place)
        known.refuse(found, wrong, x, y, walker.problem.time(0))
    if not sound.all():
        raise FloatingPointError(
            "The worth of a path overflowed or is undefined. Keep the source, the decay and the "
            "held values finite, shorten end_time, or use solve."
        )
    return values
