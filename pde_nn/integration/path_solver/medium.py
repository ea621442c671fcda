"""What paths move through: an equation's coefficients and edges, as tensors on one device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pde_nn._hardware import choose_device
from pde_nn.integration.path_solver.coast import Coast
from pde_nn.integration.path_solver.sieve import Sieve
from pde_nn.solvers import Coefficient, Grid, Problem, confined, plane, sides

INSET = 1e-8  # of the duration: a step looks this far inside its ends, where a jump may lie


def widest_template(device: Any) -> Tensor:
    """An empty tensor on `device`, in double precision if it has that."""
    if not isinstance(device, str | int | torch.device | None) or str(device).startswith("meta"):
        raise ValueError(f"device={device!r} cannot hold paths. Leave device unset, or use 'cpu'.")
    chosen = choose_device("cpu" if device is None else device)  # type: ignore[arg-type]
    try:
        return torch.zeros(0, device=chosen, dtype=torch.float64)
    except (RuntimeError, TypeError):
        return torch.zeros(0, device=chosen, dtype=torch.float32)


class Entries(Coefficient):
    """A matrix G's four entries, by rows."""

    def __init__(self, sigma: Coefficient) -> None:
        vars(self).update(vars(sigma))


class Medium:
    """Gives coefficients at (2, n) positions and a time s, as (components, n). On a line y is 0."""

    def __init__(
        self, problem: Problem, grid: Grid | None, template: Tensor, probes: np.ndarray
    ) -> None:
        self.problem, self.template = problem, template
        self._dtype, self._device = template.dtype, template.device
        self.ndim, self.probes, grid = problem.ndim or 2, probes, grid and plane(grid)
        self.kinds = grid.boundary if grid else ("open", "open")
        self.ranges: Any = grid.ranges if grid else ((-np.inf, np.inf),) * 2
        self.sides = sides(grid) if grid else [("open", "open")] * 2
        self.open_sides = np.array(self.sides, object) == "open"
        self.extent = float(np.ptp(self.ranges[: self.ndim], axis=1).min()) if grid else 1.0
        endless = self.open_sides | (np.array(self.sides, object) == "periodic")
        self.bounds = np.where(endless, [-np.inf, np.inf], self.ranges)
        self.edges = self.tensor(self.bounds)
        self.coast = None
        if grid and grid.obstacles is not None:
            self.coast = Coast(grid, torch.finfo(self._dtype).eps)
            self.coast.cover(probes)
        self.has_corners = self.coast is not None and self.ndim == 2
        self.walls = [axis for axis in range(self.ndim) if self.coast or not endless[axis].all()]
        problem.find_tensors(probes[0], probes[1], template)
        self.general = bool(problem.extras)
        self.weighted = bool(problem.conservative or problem.source or problem.decay)
        # Run backward, a flow that confines mass can throw paths to infinity.
        self.escapable = (
            problem.conservative and self.open_sides.any() and not problem.velocity.is_constant
        )
        # A coefficient that is evaluated on the CPU makes every step wait as it is.
        stepwise = [c for c in problem.coefficients if self.escapable or c is not problem.start]
        self.sieve = Sieve(template.is_cpu or not all(map(_takes_tensors, stepwise)))
        self.sigma = Entries(problem.sigma) if problem.sigma.is_matrix else problem.sigma
        inputs = [getattr(p, "input_like", None) for c in problem.coefficients for p in c.parts]
        self.rounding = max(torch.finfo(a.dtype).eps for a in (template, *inputs) if a is not None)
        self._constants = {
            coefficient: self.tensor(coefficient.finite_sample(probes[0, :1], probes[1, :1], 0.0))
            for coefficient in {*problem.coefficients, self.sigma}
            if coefficient.is_constant
        }
        self.noisy = not problem.sigma.is_constant or self.look(problem.sigma, probes, 0.0).any()
        self.fields = self._count_fields()

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=self._dtype, device=self._device)

    def look(self, coefficient: Any, place: np.ndarray, s: float) -> np.ndarray:
        """For probing, in NumPy. No path need ever come here, so what is undefined counts as 0."""
        x, y = self._confined(place)
        values = coefficient.sample(x, y, self.problem.time(s))
        return np.where(np.isfinite(values), values, 0.0)

    def sample(self, coefficient: Any, place: Tensor, s: float, strict: bool) -> Tensor:
        """If `strict`, an undefined value is refused wherever that takes no wait for the device."""
        if coefficient in self._constants:
            return self._constants[coefficient].expand(-1, place.shape[1])
        t = self.problem.time(s)
        if not place.is_cpu and _takes_tensors(coefficient):
            return self._on_device(coefficient, place, t)
        plain = place.cpu().numpy().astype(float, copy=False)
        if strict or np.abs(plain).max() < 1e100:
            ask = coefficient.finite_sample if strict else coefficient.sample
            return self.tensor(ask(*self._confined(plain), t))
        lost = ~(np.abs(plain) < 1e100).all(axis=0)  # an array cannot be asked for these
        x, y = self._confined(np.where(lost, 0.0, plain))
        return self.tensor(np.where(lost, np.nan, coefficient.sample(x, y, t)))

    def covariance(self, place: Tensor, s: float, strict: bool) -> Tensor:
        """The entries xx, yy and xy of GGᵀ."""
        sigma = self.sample(self.sigma, place, s, strict)
        if len(sigma) == 2:
            return torch.cat([sigma.square(), torch.zeros_like(sigma[:1])])
        a, b, c, d = sigma
        return torch.stack([a * a + b * b, c * c + d * d, a * c + b * d])

    def room(self, place: Tensor, axis: int) -> tuple[Tensor, Tensor]:
        """The nearest walls below and above each place along `axis`; infinite where none is."""
        low, high = self.edges[axis, :, None].expand(2, place.shape[1])
        if self.coast is None:
            return low, high
        below, above = self.coast.room(place, axis)
        return low.maximum(below), high.minimum(above)

    def _confined(self, place: Any) -> Any:
        """The x and y at which coefficients are asked for, as arrays or tensors like `place`."""
        rows = confined(place, self.ranges, self.kinds)
        if self.coast is None:
            return rows
        if isinstance(place, Tensor):
            freed: Any = self.coast.freed(torch.stack(rows), self.sieve)
        else:
            freed = self.coast.freed(torch.from_numpy(np.array(rows)), Sieve(True)).numpy()
        return confined(freed, self.ranges, self.kinds)

    def _count_fields(self) -> int:
        problem = self.problem
        fields = _components(problem.start)
        for each in filter(None, (problem.source, *problem.held.values())):
            if (count := _components(each)) not in (1, fields):
                raise ValueError(
                    f"{each.name} has {count} components, but there are {fields} field(s). "
                    "Give one for all, or one for each."
                )
        return fields

    def _on_device(self, coefficient: Any, place: Tensor, t: float) -> Tensor:
        """Calls torch functions directly: the coefficient itself would go by way of NumPy."""
        x, y = self._confined(place)
        rows: list[Any] = []
        for part in coefficient.parts:
            if getattr(part, "input_like", None) is None:
                rows.extend(part(np.zeros(()), np.zeros(()), t))
                continue
            arguments = (a.to(part.input_like, copy=True) for a in (x, y, x.new_full((), t)))
            result = part._call(part.function, *arguments)
            if isinstance(coefficient, Entries) and part.count == 4 and len(result) == 2:
                result = [*result[0], *result[1]]
            rows.extend(result if part.stacked else [result])
        values = torch.stack([_filled(row, x) for row in rows])
        if not coefficient.per_axis or len(values) > 1:
            return values
        return torch.cat([values, values if self.ndim == 2 else torch.zeros_like(values)])


def _components(coefficient: Coefficient) -> int:
    """Known once its functions have been tried."""
    return sum(part.count for part in coefficient.parts)


def _takes_tensors(coefficient: Any) -> bool:
    parts = coefficient.parts
    return all(p.is_constant or getattr(p, "input_like", None) is not None for p in parts)


def _filled(value: Any, like: Tensor) -> Tensor:
    if not isinstance(value, Tensor) and np.ndim(value) == 0:
        return torch.full_like(like, float(value))
    return torch.as_tensor(value).to(like).expand_as(like)
