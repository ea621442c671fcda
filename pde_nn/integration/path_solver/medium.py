"""What paths move through: an equation's coefficients and sides, as tensors on one device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pde_nn._hardware import choose_device, widest_float
from pde_nn.integration.path_solver.coast import Coast
from pde_nn.solvers import Coefficient, Diffusivity, Problem, confined, to_numpy

FAR = 1e150  # a place or a worth beyond this is as good as infinite


def widest_template(device: Any) -> Tensor:
    """An empty tensor on `device`, in double precision if it has that."""
    if not isinstance(device, str | int | torch.device | None) or str(device).startswith("meta"):
        raise ValueError(f"device={device!r} cannot hold paths. Leave device unset, or use 'cpu'.")
    chosen = choose_device("cpu" if device is None else device)  # type: ignore[arg-type]
    return torch.zeros(0, device=chosen, dtype=widest_float(chosen))


def deviations(sigma: Tensor) -> Tensor:
    """Of the noise along each axis, from `Medium.sigma`."""
    return sigma.square().sum(1).sqrt() if sigma.ndim == 3 else sigma.abs()


class Medium:
    """Gives coefficients at (axis, n) places and a time s, as (components, n)."""

    def __init__(
        self, problem: Problem, starts: np.ndarray, template: Tensor, seed: int | None = None
    ) -> None:
        self.problem, self.grid, self.template = problem, problem.grid, template
        grid, self.ndim = problem.grid, len(starts)
        cells = np.ix_(*(window.centres for window in grid.windows)) if grid else starts
        problem.prepare(list(cells), template)
        self.generator = (
            None if seed is None else torch.Generator(template.device).manual_seed(seed)
        )
        self.limits = np.tile([-np.inf, np.inf], (self.ndim, 1))
        if grid:
            endless = [[side.is_open or side.wraps for side in pair] for pair in grid.sides]
            self.limits = np.where(endless, self.limits, grid.ranges)
        self.edges = self.tensor(self.limits)
        self.has_obstacles = bool(grid and grid.solid)
        self.walls = np.flatnonzero(np.isfinite(self.limits).any(1) | self.has_obstacles).tolist()
        self._constants = {
            each: self.tensor(self.look(each, starts[:, :1], 0.0))
            for each in problem.coefficients
            if each.is_constant
        }
        self._direct = set(filter(_takes_tensors, problem.coefficients))
        # A coefficient that is evaluated on the CPU makes every step wait as it is.
        self._may_wait = template.is_cpu or not self._direct >= set(problem.coefficients[:-1])
        inputs = [getattr(p, "input_like", None) for c in problem.coefficients for p in c.parts]
        self.rounding = max(torch.finfo(a.dtype).eps for a in (template, *inputs) if a is not None)
        self.noisy = problem.is_noisy
        self.has_flux = any(slot.role in ("inflow", "exchange") for slot in problem.on_sides)
        terms = problem.conservative, problem.source, problem.decay, problem.is_fickian
        self.weighted = any(terms) or self.has_flux

    def coast(self, s: float) -> Coast:
        assert self.grid
        return Coast(self.grid, self.problem.time(s))

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=self.template.dtype, device=self.template.device)

    def normal(self, *shape: int) -> Tensor:
        return self._empty(shape).normal_(generator=self.generator).to(self.template)

    def uniform(self, *shape: int) -> Tensor:
        return self._empty(shape).uniform_(generator=self.generator).to(self.template)

    def picked(self, chosen: Tensor) -> Tensor:
        """Indices that include every chosen path: all paths, if counting would make a GPU wait."""
        if self._may_wait:
            return chosen.nonzero()[:, 0]
        return torch.arange(len(chosen), device=chosen.device)

    def look(self, coefficient: Coefficient, place: np.ndarray, s: float) -> np.ndarray:
        """In NumPy, and unchecked."""
        if place.min() > -FAR and place.max() < FAR:
            values = coefficient.sample(self._confined(place), self.problem.time(s))
            if self.has_obstacles and not (finite := np.isfinite(values)).all():
                values[~finite & self.coast(s).blocked(place)] = 0  # a step may look inland
            return values
        lost = ~(np.abs(place) < FAR).all(0)  # an array cannot be asked for these
        return np.where(lost, np.nan, self.look(coefficient, np.where(lost, 0.0, place), s))

    def sample(self, coefficient: Coefficient, place: Tensor, s: float, strict: bool) -> Tensor:
        """If `strict`, an undefined value is refused wherever that takes no wait for the device."""
        if coefficient in self._constants:
            return self._constants[coefficient].expand(-1, place.shape[1])
        t = self.problem.time(s)
        if coefficient in self._direct and not (place.is_cpu or self.has_obstacles):
            rows = coefficient.components(self._confined(place), t)
            return torch.stack([_filled(row, place[0]) for row in rows])
        plain = place.cpu().numpy().astype(float, copy=False)
        values = self.look(coefficient, plain, s)
        if strict and (wrong := np.isnan(values)).any():
            coefficient.refuse(values, wrong & (np.abs(plain) < FAR).all(0), list(plain), t)
        return self.tensor(values)

    def sigma(self, place: Tensor, s: float, strict: bool) -> Tensor:
        """G as (axis, axis, n), or its diagonal as (axis, n)."""
        values = self.sample(self.problem.sigma, place, s, strict)
        is_root = not isinstance(self.problem.sigma, Diffusivity)
        if not self.problem.sigma.is_matrix:
            return (values if is_root else (2 * values).clamp(min=0).sqrt()).expand(self.ndim, -1)
        values = values.reshape(self.ndim, self.ndim, -1)
        return values if is_root else _root(2 * values, self.rounding)

    def covariance(self, place: Tensor, s: float, axis: int) -> Tensor:
        """One row of GGᵀ, as (axis, n)."""
        sigma = self.sigma(place, s, strict=False)
        if sigma.ndim == 3:
            return (sigma * sigma[axis]).sum(1)
        row = torch.zeros_like(place)
        row[axis] = sigma[axis].square()
        return row

    def room(self, place: Tensor, axis: int, reach: Sequence[Tensor], s: float) -> list[Tensor]:
        """The nearest walls below and above each place along `axis`; infinite where none is.

        Obstacles are sought only as far as the two ends of the `reach`.
        """
        sides = list(self.edges[axis, :, None].expand(2, place.shape[1]))
        for end, stop in enumerate(reach if self.has_obstacles else ()):
            inside = to_numpy(stop.clamp(*self.edges[axis]))
            met = self.tensor(self.coast(s).first_met(to_numpy(place), axis, inside))
            sides[end] = sides[end].where(met.isnan(), met)
        return sides

    def _confined(self, place: Any) -> list[Any]:
        """Where coefficients are asked for, as arrays or tensors like `place`."""
        return list(place) if self.grid is None else confined(place, self.grid)

    def _empty(self, shape: tuple[int, ...]) -> Tensor:
        """Single precision is plenty for noise, and quicker to draw."""
        return self.template.new_empty(shape, dtype=torch.float32)


def _root(covariance: Tensor, rounding: float) -> Tensor:
    """A G for each (axis, axis, n) GGᵀ, which may be singular."""
    matrices = covariance.movedim(-1, 0).clone()
    diagonal = matrices.diagonal(0, 1, 2)
    diagonal += 10 * rounding * diagonal + 1e-30
    return torch.linalg.cholesky_ex(matrices).L.movedim(0, -1)


def _takes_tensors(coefficient: Coefficient) -> bool:
    return all(
        part.is_constant
        or (getattr(part, "input_like", None) is not None and part.on_cells(0.0) is None)
        for part in coefficient.parts
    )


def _filled(value: Any, like: Tensor) -> Tensor:
    if not isinstance(value, Tensor) and np.ndim(value) == 0:
        return torch.full_like(like, float(value))
    return torch.as_tensor(value).to(like).expand_as(like)
