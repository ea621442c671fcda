"""What paths move through: an equation's coefficients and edges, as tensors on one device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pde_nn._hardware import choose_device
from pde_nn.solvers import Grid, Problem, confined


def widest_template(device: Any) -> Tensor:
    """An empty tensor on `device`, in double precision if it has that."""
    if not isinstance(device, str | int | torch.device | None) or str(device).startswith("meta"):
        raise ValueError(f"device={device!r} cannot hold paths. Leave device unset, or use 'cpu'.")
    chosen = choose_device("cpu" if device is None else device)  # type: ignore[arg-type]
    try:
        return torch.zeros(0, device=chosen, dtype=torch.float64)
    except (RuntimeError, TypeError):
        return torch.zeros(0, device=chosen, dtype=torch.float32)


class Medium:
    """Gives coefficients at (2, n) positions and a time s, as (components, n)."""

    def __init__(
        self, problem: Problem, grid: Grid | None, template: Tensor, probes: np.ndarray
    ) -> None:
        self.problem, self.template = problem, template
        self._dtype, self._device = template.dtype, template.device
        self.kinds = grid.boundary if grid else ("open", "open")
        self.ranges: Any = grid.ranges if grid else ((-np.inf, np.inf),) * 2
        self.walls = [axis for axis in range(2) if self.kinds[axis] not in ("open", "periodic")]
        problem.find_tensors(probes[0], probes[1], template)
        self._constants = {
            coefficient: self.tensor(coefficient.finite_sample(probes[0, :1], probes[1, :1], 0.0))
            for coefficient in problem.coefficients
            if coefficient.is_constant
        }
        self.noisy = not problem.sigma.is_constant or self.look(problem.sigma, probes, 0.0).any()

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=self._dtype, device=self._device)

    def look(self, coefficient: Any, place: np.ndarray, s: float) -> np.ndarray:
        """For probing, in NumPy. No path need ever come here, so what is undefined counts as 0."""
        x, y = confined(place, self.ranges, self.kinds)
        values = coefficient.sample(x, y, self.problem.time(s))
        return np.where(np.isfinite(values), values, 0.0)

    def sample(self, coefficient: Any, place: Tensor, s: float, strict: bool) -> Tensor:
        """If `strict`, an undefined value is refused wherever that takes no wait for the device."""
        if coefficient in self._constants:
            return self._constants[coefficient].expand(-1, place.shape[1])
        t = self.problem.time(s)
        if not place.is_cpu and all(map(_takes_tensors, coefficient.parts)):
            return self._on_device(coefficient, place, t)
        plain = place.cpu().numpy().astype(float, copy=False)
        if strict or np.abs(plain).max() < 1e100:
            ask = coefficient.finite_sample if strict else coefficient.sample
            return self.tensor(ask(*confined(plain, self.ranges, self.kinds), t))
        lost = ~(np.abs(plain) < 1e100).all(axis=0)  # an array cannot be asked for these
        x, y = confined(np.where(lost, 0.0, plain), self.ranges, self.kinds)
        return self.tensor(np.where(lost, np.nan, coefficient.sample(x, y, t)))

    def _on_device(self, coefficient: Any, place: Tensor, t: float) -> Tensor:
        """Calls torch functions directly: the coefficient itself would go by way of NumPy."""
        x, y = confined(place, self.ranges, self.kinds)  # type: ignore[arg-type]
        rows: list[Any] = []
        for part in coefficient.parts:
            if getattr(part, "input_like", None) is None:
                rows.extend(part(np.zeros(()), np.zeros(()), t))
                continue
            arguments = (a.to(part.input_like, copy=True) for a in (x, y, x.new_full((), t)))
            result = part._call(part.function, *arguments)
            rows.extend(result if part.stacked else [result])
        values = torch.stack([_filled(row, x) for row in rows])
        return values.expand(2, -1) if coefficient.per_axis else values


def _takes_tensors(part: Any) -> bool:
    return part.is_constant or getattr(part, "input_like", None) is not None


def _filled(value: Any, like: Tensor) -> Tensor:
    if not isinstance(value, Tensor) and np.ndim(value) == 0:
        return torch.full_like(like, float(value))
    return torch.as_tensor(value).to(like).expand_as(like)
