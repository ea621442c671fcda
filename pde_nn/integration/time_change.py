"""Times that differ between samples, or that gradients reach. Steps are laid out in numbers."""

from itertools import accumulate
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from pde_nn.integration.equation import Equation
from pde_nn.integration.replay import Rehearsal
from pde_nn.integration.shapes import returned_parts
from pde_nn.integration.state import Field, Layout, padded
from pde_nn.integration.timeline import UNIT_SPAN, Timeline, even_nodes, resolving


class TimeChange:
    """The solve runs in a time s of its own, and t is linear in s between `knots`.

    That scales a drift by dt/ds and the noise by its root, and leaves the law of the paths alone.
    So gradients of means with respect to `times` are unbiased, though a noisy path has none.

    Args:
        times: t at each knot, as (knots,) or (knots, batch).
        step: About how long a step is in t.
    """

    def __init__(self, knots: list[float], times: Tensor, layout: Layout, step: float) -> None:
        self._dtype = resolving(layout.dtype, float(times.detach().abs().max()), step)
        self._layout, self._times = layout, times.to(layout.device, layout.sum_dtype)
        self._knots = self._times.new_tensor(knots)
        self._rates = self._times.diff(dim=0) / padded(self._knots.diff(), times.ndim)
        self.falls = bool((times[-1] < times[0]).any())
        self._ndim = len(layout.shapes[0]) if times.ndim > 1 else 0

    def function(self, field: Field) -> Field:
        """`field` as a function of s."""
        return lambda s, h: field(self._at(s)[0], h)

    def drift(self, f: Field) -> Field:
        def changed(s: Tensor, h: Any) -> Any:
            t, rate = self._at(s)
            return self._scaled(f(t, h), rate, 0)

        return changed

    def diffusion(self, g: Field, *, is_matrix: bool) -> Field:
        def changed(s: Tensor, h: Any) -> Any:
            t, rate = self._at(s)
            root = torch.where(rate == 0, 0.0, (rate.abs() + (rate == 0)).sqrt())  # a finite slope
            return self._scaled(g(t, h), root, is_matrix)

        return changed

    def time(self, s: Tensor) -> Tensor:
        """Each sample's t, from its own s."""
        rows = s.reshape(*self._times.shape[1:], -1).movedim(-1, 0)
        pieces = torch.bucketize(rows.detach().contiguous(), self._knots[1:-1], right=True)
        times, rates = self._times.gather(0, pieces), self._rates.gather(0, pieces)
        t = times + (rows - self._knots[pieces]) * rates
        return t.movedim(0, -1).reshape(s.shape).to(self._dtype)

    def _at(self, s: Tensor) -> tuple[Tensor, Tensor]:
        """t and dt/ds."""
        piece = torch.bucketize(s.to(self._knots), self._knots[1:-1], right=True)[None]
        rate = self._rates[piece][0]
        t = self._times[piece][0] + (s - self._knots[piece][0]) * rate
        return padded(t, self._ndim).to(self._dtype), rate.to(self._layout.dtype)

    def _scaled(self, value: Any, scale: Tensor, more_axes: int) -> Any:
        layout = self._layout
        if isinstance(value, Real) or getattr(value, "ndim", None) == 0:
            value = layout.pack([value] * len(layout.shapes))
        parts = zip(returned_parts(layout, "f or g", value), layout.shapes, strict=True)
        return layout.pack([part * padded(scale, len(shape) + more_axes) for part, shape in parts])


def own_times(
    times: Any, span: Any, layout: Layout, steps: int | None, dt: float | None
) -> tuple[Timeline, TimeChange]:
    """One clock for samples with their own times, on which no sample's span lasts more than 1."""
    times, skipped = torch.as_tensor(times).cpu().double(), 0
    batch = layout.shapes[0][:1]
    if times.shape[1:] != batch or any(shape[:1] != batch for shape in layout.shapes):
        raise ValueError(
            f"times has shape {tuple(times.shape)} for a state of {layout.shapes}. "
            "Give (count, batch): a column for each sample along the state's first axis."
        )
    if span is not UNIT_SPAN:
        start = torch.as_tensor(span[0], dtype=times.dtype, device="cpu")
        times, skipped = torch.cat([start.expand(1, *batch), times]), 1
        for last in times[-1].detach().nan_to_num(start.item()).aminmax():
            Timeline(span, [last.item()], None, dtype=layout.dtype)  # refuses one beyond the span
    gaps = times.detach().diff(dim=0)
    is_sorted = gaps.isfinite().all(dim=0) & ((gaps >= 0).all(dim=0) | (gaps <= 0).all(dim=0))
    if len(times) < 2 or not is_sorted.all():
        sample = int(is_sorted.int().argmin())
        raise ValueError(
            f"Sample {sample} has the times {times[:, sample].tolist()}. Give each sample its "
            "start and at least one more, sorted; pad a short series by repeating its last time."
        )
    durations = gaps.abs().sum(dim=0)
    lengths = (gaps.abs() / durations).nan_to_num().amax(dim=1).clamp(min=1e-9)
    knots, longest = [0.0, *accumulate(lengths.tolist())], float(durations.max()) or 1.0
    step = even_nodes(longest, steps, dt)[1] / longest
    timeline = Timeline(
        (0, knots[-1]), knots[skipped:], knots, dt=step, dtype=layout.sum_dtype, horizon=1.0
    )
    timeline.origin = float(times.detach().min())
    return timeline, TimeChange(knots, times, layout, step * longest)


def stretching(timeline: Timeline, layout: Layout) -> TimeChange | None:
    """For a noisy solve: what carries gradients to the ends of its span, if any are asked for."""
    if not any(isinstance(each, Tensor) for each in [*timeline.ends, *(timeline.times or ())]):
        return None
    if timeline.times is not None or timeline.jumps:
        raise ValueError(
            "With noise and shared times, a gradient reaches only the ends of span, in a call "
            "without times= or jumps=. Detach the times, or give them as (count, batch)."
        )
    ends = [torch.as_tensor(each, dtype=torch.float64, device="cpu") for each in timeline.ends]
    return TimeChange([timeline.start, timeline.end], torch.stack(ends), layout, timeline.step)


def moved_with(time: Tensor, flat: Tensor, equation: Equation, dtype: Any, sign: int = 1) -> Tensor:
    """The same state of a noiseless flow, whose derivative in `time` is `sign` × f.

    It takes a midpoint step of length 0, which makes second derivatives right too.
    """
    t = time.to(flat.device, dtype)
    shift = sign * (t - t.detach())
    dt = -shift if equation.falling else shift
    # Running backward from h0, the step begins at the moving time, and ends at the fixed one.
    begin = t.detach() if sign > 0 else t
    with Rehearsal():
        middle = flat + dt / 2 * equation.drift(begin, equation.state(flat))
        return flat + dt * equation.drift(begin + shift / 2, equation.state(middle))
