"""Reads the step's bias from the gap between paths and their shadows, which take longer steps."""

from dataclasses import dataclass, replace

import numpy as np

from pde_nn.integration.path_solver.medium import Medium
from pde_nn.integration.path_solver.survey import STRIDE, Survey
from pde_nn.integration.path_solver.tally import Tally


@dataclass(frozen=True)
class BiasModel:
    """The bias goes as the step to the power `order`."""

    order: float
    extrapolates: bool  # at a jump, subtracting the bias is far cheaper than refining it away
    erratic: bool  # at a jump in F or a rate, it also depends on where in a step a path crosses
    allowed: float = 0.5  # in sampling errors; more where refining gains little

    @classmethod
    def of(cls, medium: Medium, survey: Survey) -> "BiasModel":
        model = cls._of_motion(medium, survey)
        if medium.has_corners:  # at which the solution is singular
            erratic = model.erratic or survey.rate_jumps
            return cls(min(model.order, 2 / 3), model.extrapolates, erratic, allowed=1.0)
        if survey.rate_jumps:
            return replace(model, order=min(model.order, 1.0), erratic=True)
        if medium.weighted:  # a rate may have a kink
            order = 1.0 if medium.problem.conservative else 1.5
            return replace(model, order=min(model.order, order))
        return model

    @classmethod
    def _of_motion(cls, medium: Medium, survey: Survey) -> "BiasModel":
        if survey.sigma_jumps:
            return cls(0.5, True, survey.velocity_jumps)
        if survey.velocity_jumps:
            return cls(1.0, bool(medium.noisy), True)
        if medium.walls:
            return cls(1.0, False, False)
        order = 2.0 if medium.problem.sigma.is_constant else 1.5  # σ may have a kink
        return cls(order, False, False)

    @property
    def share(self) -> float:
        """How many of the paths need a shadow."""
        return 1.0 if self.extrapolates or self.erratic else 1 / 2 if self.order <= 1 else 1 / 8

    def per_gap(self, ratio: float = STRIDE) -> float:
        """The bias in short steps over the gap to steps `ratio` times as long."""
        return 1 / (ratio**self.order - 1)

    def bias(self, tally: Tally, per_gap: float, deviations: float = 1.0) -> np.ndarray:
        """Its size, from the part of the gap that so many `deviations` of noise do not explain."""
        noise = deviations**2 * tally.gap_variance / tally.shadows
        bias = per_gap * np.sqrt(np.maximum(tally.gap**2 - noise, 0))
        if not self.erratic:
            return bias
        # Noise spreads the crossings over the step, and averages this part away.
        scatter = np.maximum(tally.gap_variance + tally.gap**2 - tally.gap_size**2, 0)
        chance = (deviations - 1) * np.sqrt(scatter / tally.shadows)
        coherent = tally.gap_size - chance - 2 * np.sqrt(tally.variance)
        return np.maximum(bias, (1 + self.extrapolates) * coherent)

    def corrected(self, tally: Tally) -> tuple[np.ndarray, np.ndarray]:
        """The best value, and its sampling error."""
        weight = self.per_gap() if self.extrapolates else 0.0
        variance = (tally.variance + 2 * weight * tally.covariance) / tally.paths
        variance += weight**2 * tally.gap_variance / tally.shadows
        return tally.mean + weight * tally.gap, np.sqrt(np.maximum(variance, 0))

    def left(self, tally: Tally, deviations: float = 1.0) -> np.ndarray:
        """The bias of the best value. A part of any correction stays in doubt."""
        # At a jump in F, measured orders run from ½ to 2.
        doubt = 1 / 3 if self.order == 0.5 else 1.0
        return self.bias(tally, doubt * self.per_gap(), deviations)
