"""Gradients with respect to a call's times. The steps themselves are laid out in plain numbers."""

from typing import Any

from torch import Tensor

from pde_nn.integration.equation import Equation
from pde_nn.integration.replay import running_statistics_kept
from pde_nn.integration.state import Field
from pde_nn.integration.timeline import Timeline


def check_time_gradients(timeline: Timeline, *, noisy: bool) -> None:
    if _any_tensor(timeline.jumps):
        raise ValueError("No gradient reaches jumps, but one is asked for. Detach them.")
    fixed_times = timeline.times is not None or timeline.jumps
    if noisy and fixed_times and _any_tensor([*timeline.ends, *(timeline.times or ())]):
        raise ValueError(
            "With noise, a gradient reaches only the ends of span, in a call without times= or "
            "jumps=. Detach the times, or chain one call for each interval."
        )


def output_times(timeline: Timeline) -> list[Any]:
    """The time of each state returned: a tensor where it needs a gradient."""
    if timeline.times is not None:
        return timeline.times
    start, end = timeline.ends
    if not timeline.is_path:
        return [end]
    return [start + (end - start) * clock / timeline.duration for clock in timeline.outputs]


def moved_with(time: Any, flat: Tensor, equation: Equation, sign: int = 1) -> Tensor:
    """The same state of a noiseless flow, whose derivative in `time` is `sign` × f.

    It takes a midpoint step of length 0, which makes second derivatives right too.
    """
    if not isinstance(time, Tensor):
        return flat
    t, layout = time.to(flat), equation.layout
    shift = sign * (t - t.detach())
    dt = -shift if equation.falling else shift
    # Running backward from h0, the step begins at the moving time, and ends at the fixed one.
    begin = t.detach() if sign > 0 else t
    with running_statistics_kept():
        middle = flat + dt / 2 * equation.drift(begin, layout.restore(flat))
        return flat + dt * equation.drift(begin + shift / 2, layout.restore(middle))


def stretched(field: Any, timeline: Timeline, power: float) -> Any:
    """`field` after a change of time that carries the span's ends, and leaves its values alone.

    A noisy path has no derivative in time, but its law has. Stretching time scales a drift by the
    power 1 of the stretch and the noise by ½, which gives unbiased gradients of means.
    """
    if field is None or not _any_tensor(timeline.ends):
        return field
    start, end = timeline.ends
    shift, length = start - timeline.start, end - start
    function: Field = field if callable(field) else lambda t, h: field

    def scaled(t: Tensor, h: Any) -> Any:
        stretch = (length / length.detach()).to(t)
        moved = t + (t - timeline.start) * (stretch - 1) + shift
        value, scale = function(moved.to(t), h), stretch**power
        if isinstance(value, tuple | list):
            return [scale * part for part in value]
        return scale * value

    return scaled


def _any_tensor(instants: Any) -> bool:
    return any(isinstance(each, Tensor) for each in instants)
