"""A density as a mean over paths that run back in time.

Written out, ∂p/∂t = D:∇²p + (2∇·D − F)·∇p − (∇·F − ∇²:D) p. So those paths have the further drift
2∇·D, and their weight decays at the rate ∇·F − ∇²:D. At a wall with the outward normal n, no flux
means n·D∇p = n·(F − ∇·D) p, so the weight grows by n·(F − ∇·D) / (n·Dn) for each unit of push.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pde_nn.integration.path_solver.medium import Medium
from pde_nn.integration.path_solver.walls import Contact
from pde_nn.solvers import Coefficient

_ESCAPE = 10.0  # e-foldings of distance in the whole duration, past which a path may be escaping
_RAY = [1.5**k for k in range(10)]  # where it is headed, in its present distances
_NEGLIGIBLE = 1e-12


class _Stencil(NamedTuple):
    """Three points along an axis, `width` apart, moved by `shift` to keep clear of walls."""

    shift: Tensor
    width: Tensor


class Reversal:
    """Derivatives are differences over part of a step. So they see a kink in σ as the paths do,
    and their error shows in the gap to longer steps.
    """

    def __init__(self, medium: Medium, starts: Tensor, strict: bool) -> None:
        self.medium, self.problem, self.strict = medium, medium.problem, strict
        self._units = torch.eye(2).to(starts)[: medium.ndim, :, None]
        self._centre = starts.mean(1, keepdim=True)
        self._usual = {
            each: np.abs(medium.look(each, medium.probes, medium.problem.duration / 2)).max()
            for each in (self.problem.start, self.problem.source)
            if each
        }

    def terms(self, place: Tensor, s: float, dt: float) -> tuple[Tensor, Tensor]:
        """The further drift, and the rate of decay."""
        drift, decay = torch.zeros_like(place), torch.zeros_like(place[0])
        if self.problem.velocity.is_constant and self.problem.sigma.is_constant:
            return drift, decay
        stencils = self._stencils(place, s, dt)
        if not self.problem.velocity.is_constant:
            for axis, (shift, width) in enumerate(stencils):
                ahead, behind = (
                    self._velocity(place + self._units[axis] * (shift + way * width), s)[axis]
                    for way in (1, -1)
                )
                decay += (ahead - behind) / (2 * width)
        if not self.problem.sigma.is_constant:
            drift, bend = self._spreading(place, s, stencils)
            decay -= bend
        return drift, decay

    def growth(self, contact: Contact, s: float, dt: float, outlet: Tensor) -> Tensor:
        """The logarithm of what a wall does to weights. At an `outlet`, the flow passes out."""
        point, axis = contact.point, contact.axis
        pressing = contact.outward * self._velocity(point, s)[axis]
        pressing = torch.where(outlet, pressing.clamp(max=0), pressing)
        if not self.problem.sigma.is_constant:
            drift, _ = self._spreading(point, s, self._stencils(point, s, dt))
            pressing = pressing - contact.outward * drift[axis] / 2
        diffusivity = self.medium.covariance(point, s, self.strict)[axis] / 2
        growth = pressing * contact.depth / diffusivity.clamp(min=1e-30)
        # Without noise across it, a wall that paths run into is one that the flow leaves empty.
        return growth.masked_fill((growth > 1e6) | ~contact.met, 0)

    def escaped(self, before: Tensor, after: Tensor, s: float, dt: float) -> Tensor:
        """Whether each path is bound for infinity, where there is no mass to bring back.

        A flow that confines mass as −x³ does throws them there in a finite time.
        """
        was, now = ((place - self._centre).norm(dim=0) for place in (before, after))
        gone = now > was * (1 + _ESCAPE * dt / self.problem.duration)
        least = torch.full_like(now, _ESCAPE / self.problem.duration)

        def ahead(coefficient: Coefficient, offset: Tensor) -> Tensor:
            values = self.medium.sample(coefficient, self._centre + offset, s, strict=False)
            return values.nan_to_num(0, 0, 0)

        for factor in _RAY:
            if not len(paths := self.medium.sieve(gone)):
                break
            offset = factor * (after[:, paths] - self._centre)
            rate = -(ahead(self.problem.velocity, offset) * offset).sum(0) / offset.square().sum(0)
            going = gone[paths] & (rate > least[paths])
            for each, usual in self._usual.items():
                going &= ahead(each, offset).abs().amax(0) <= _NEGLIGIBLE * usual
            gone[paths], least[paths] = going, 1.1 * rate
        return gone

    def _velocity(self, place: Tensor, s: float) -> Tensor:
        return self.medium.sample(self.problem.velocity, place, s, self.strict)

    def _stencils(self, place: Tensor, s: float, dt: float) -> list[_Stencil]:
        medium = self.medium
        widths = 0.3 * math.sqrt(dt) * medium.covariance(place, s, self.strict)[:2].sqrt()
        widths += dt / 2 * self._velocity(place, s).abs()
        widths += math.sqrt(medium.rounding) * (place.abs() + medium.extent)
        stencils = []
        for axis, width in enumerate(widths[: medium.ndim]):
            low, high = medium.room(place, axis)
            width = width.minimum((high - low) / 2)
            shift = place[axis].clamp(low + width, high - width) - place[axis]
            stencils.append(_Stencil(shift, width))
        return stencils

    def _spreading(
        self, place: Tensor, s: float, stencils: list[_Stencil]
    ) -> tuple[Tensor, Tensor]:
        """2∇·D and ∇²:D."""
        drift, total = torch.zeros_like(place), torch.zeros_like(place[0])

        def at(offset: Tensor) -> Tensor:
            return self.medium.covariance(place + offset, s, self.strict)

        for axis, (shift, width) in enumerate(stencils):
            ahead, middle, behind = (
                at(self._units[axis] * (shift + way * width)) for way in (1, 0, -1)
            )
            bend = (ahead + behind - 2 * middle) / width**2
            slope = (ahead - behind) / (2 * width) - shift * bend
            drift[axis] += slope[axis]
            drift[1 - axis] += slope[2]
            total += bend[axis] / 2
        if self.problem.sigma.is_matrix:
            x, y = stencils
            for a, b in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
                corner = at(torch.stack([x.shift + a * x.width, y.shift + b * y.width]))
                total += a * b * corner[2] / (4 * x.width * y.width)
        return drift, total
