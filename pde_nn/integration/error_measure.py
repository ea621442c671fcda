"""The error of a solve, from its difference to a cruder one."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pde_nn.integration.equation import Equation
from pde_nn.integration.events import Path
from pde_nn.integration.state import padded
from pde_nn.integration.tolerance import WHOLE_RTOL, Tolerance

# A sample that hardly moves is judged by this share of how far the median one does.
LEAST_MOVEMENT = 0.1


@dataclass(frozen=True)
class ErrorMeasure:
    """Without noise: that of the worst element, beside how far it moves."""

    equation: Equation
    tolerance: Tolerance

    def excess(self, fine: Path, coarse: Path, rounding: Tensor | None = None) -> Tensor:
        """At each of the paths' times, where 1 is the most allowed.

        `rounding` is given once shorter steps no longer help: how far that could move each element.
        """
        is_finite = (fine.states - coarse.states).flatten(1).isfinite().all(dim=1)
        if not is_finite.all():
            return torch.where(is_finite, 0.0, torch.inf)
        layout, device = self.equation.layout, fine.states.device.type
        eps = torch.finfo(layout.dtype).eps
        largest = (fine.states - fine.states[0]).abs().max()
        slack = torch.full_like(fine.states[0], self.tolerance.atol)
        is_stalled = rounding is not None
        if rounding is not None:
            slack += rounding.clamp(max=16 * eps * largest)
        if torch.is_autocast_enabled(device):
            slack += torch.finfo(torch.get_autocast_dtype(device)).eps * largest
        epsilons = [torch.finfo(dtype).eps for dtype in layout.dtypes]
        epsilons.append(eps)  # for the KL term
        parts = zip(*self._parts(fine, coarse), self.equation.split(slack), epsilons, strict=False)
        found = [
            self._of_part(own, other, floor + precision * own.abs().amax(dim=0), is_stalled)
            for own, other, floor, precision in parts
            if own.numel()
        ]
        if fine.clocks is not None and coarse.clocks is not None:
            found.append(self._of_stopping(fine.clocks, coarse.clocks))
        return torch.stack(found).amax(dim=0).nan_to_num(torch.inf, torch.inf)

    def coarseness(self, path: Path, step: float, rate: float) -> float:
        """Above 1 if `step` is too long in a way that no comparison shows.

        A state at rest is right at any step, but its gradient moves at the Jacobian's `rate`.
        """
        rtol = self.tolerance.rtol or WHOLE_RTOL
        return step * rate / (1.5 * rtol ** (1 / 4))

    def _parts(self, fine: Path, coarse: Path) -> list[list[Tensor]]:
        return [self.equation.split(path.states) for path in (fine, coarse)]

    def _of_part(self, fine: Tensor, coarse: Tensor, slack: Tensor, is_stalled: bool) -> Tensor:
        # At a jump in f, the error can be twice the difference.
        ratios = _ratio(fine - coarse, self.tolerance.rtol / 2 * _movement(fine) + slack)
        return ratios.reshape(len(fine), -1).amax(dim=1)

    def _of_stopping(self, fine: Tensor, coarse: Tensor) -> Tensor:
        eps = torch.finfo(self.equation.layout.dtype).eps
        return self._of_part(fine, coarse, 16 * eps * fine[-1], is_stalled=False)


@dataclass(frozen=True)
class NoisyErrorMeasure(ErrorMeasure):
    """That of the mean and the spread along the first axis, and that of each path.

    Attributes:
        is_path_known: If so, errors of opposite sign do not cancel in the mean.
    """

    is_path_known: bool

    def coarseness(self, path: Path, step: float, rate: float) -> float:
        """Chance hides the error in a few times of stopping, so steps must be short beside them."""
        usual = super().coarseness(path, step, rate)
        if path.clocks is None or not step:
            return usual
        return max(
            usual, float(step / (self.tolerance.rtol**0.5 * path.clocks[-1].detach().mean()))
        )

    def _parts(self, fine: Path, coarse: Path) -> list[list[Tensor]]:
        own, others = super()._parts(fine, coarse)
        if fine.clocks is None or coarse.clocks is None:
            return [own, others]
        # Chance decides which of the two stops a sample first.
        apart = fine.clocks != coarse.clocks
        pairs = zip(own, others, strict=True)
        return [own, [a.where(padded(apart, a.ndim), b) for a, b in pairs]]

    def _of_part(self, fine: Tensor, coarse: Tensor, slack: Tensor, is_stalled: bool) -> Tensor:
        rtol, start = self.tolerance.rtol, fine[:1]
        fine, coarse, slack = map(_by_sample, (fine - start, coarse - start, slack[None]))
        gaps, floor = fine - coarse, slack.mean(dim=1)
        spread, other = (each.std(dim=1, correction=0) for each in (fine, coarse))
        shift = (gaps.abs() if self.is_path_known else gaps).mean(dim=1)
        # What varies by chance counts as it does in a variance: by its square. In the mean of a
        # few paths, it is told from a bias by falling more slowly than the step.
        chance = rtol**0.5
        if is_stalled and not self.is_path_known:
            rtol = max(rtol, chance / fine.shape[1] ** 0.5)
        ratios = [
            _ratio(shift, rtol * fine.square().mean(dim=1).amax(dim=0).sqrt() + floor),
            _ratio(spread - other, rtol * spread.amax(dim=0) + floor),
            _ratio(gaps, chance * _movement(fine) + slack).mean(dim=1),
        ]
        # Among many coordinates, chance alone makes the worst one large.
        return torch.stack(ratios).pow(4).mean(dim=2).amax(dim=0).pow(1 / 4)

    def _of_stopping(self, fine: Tensor, coarse: Tensor) -> Tensor:
        """The change in the mean time, less two standard errors."""
        gaps = (fine - coarse).reshape(len(fine), -1)
        chance = 2 * gaps.square().sum(dim=1).sqrt() / gaps.shape[1]
        bias = (gaps.mean(dim=1).abs() - chance).clamp(min=0)
        return _ratio(bias, self.tolerance.rtol / 2 * fine[-1].mean())


def _movement(states: Tensor) -> Tensor:
    """The farthest that each element gets from its start."""
    own = (states - states[0]).abs().amax(dim=0)
    return own.maximum(LEAST_MOVEMENT * own.median(dim=0).values) if own.ndim > 1 else own


def _by_sample(states: Tensor) -> Tensor:
    """As (times, samples, coordinates)."""
    return padded(states, max(states.ndim, 3)).flatten(2)


def _ratio(error: Tensor, allowed: Tensor) -> Tensor:
    return torch.where(error == 0, 0.0, error.abs() / allowed)
