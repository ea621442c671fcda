"""L-BFGS, along directions in which one unit is about one standard error."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import optimize, sparse
from torch import Tensor

Loss = Callable[[], float]
"""In nats. It adds its gradient to that of each parameter."""

CLOSE = 0.02  # standard errors from the optimum


class Directions(NamedTuple):
    """For the flattened `parameters`: a `root` of their covariance, and a Gaussian prior.

    No step may go below `lower` along a column of the root.
    """

    parameters: list[Tensor]
    root: Any
    precision: np.ndarray
    centre: np.ndarray
    lower: np.ndarray

    @classmethod
    def of(
        cls, parameters: list[Tensor], root: Any, precision: Any = 0, centre: Any = 0
    ) -> "Directions":
        prior = (np.broadcast_to(each, root.shape[0]) for each in (precision, centre))
        return cls(parameters, sparse.csr_array(root), *prior, np.full(root.shape[1], -np.inf))  # type: ignore[call-arg]

    def beside(self, other: "Directions") -> "Directions":
        root = sparse.block_diag([self.root, other.root], "csr")
        rest = map(np.concatenate, zip(self[2:], other[2:], strict=True))
        return Directions(self.parameters + other.parameters, root, *rest)

    @property
    def determined(self) -> float:
        """How many of them the data set, and not the prior."""
        return self.root.shape[1] - float((self.precision @ self.root.power(2)).sum())

    def penalty(self, values: np.ndarray) -> float:
        return float(self.precision @ (values - self.centre) ** 2 / 2)

    def penalised(self, loss: Loss, values: np.ndarray) -> tuple[float, np.ndarray]:
        """At those values, with its slope along each direction."""
        assign(self.parameters, values)
        for parameter in self.parameters:
            parameter.grad = torch.zeros_like(parameter)
        pull = self.precision * (values - self.centre)
        total = loss() + self.penalty(values)
        return total, self.root.T @ (flattened([p.grad for p in self.parameters]) + pull)


def flattened(tensors: Sequence[Any]) -> np.ndarray:
    return np.concatenate([[], *(each.detach().cpu().double().numpy().ravel() for each in tensors)])


@torch.no_grad()
def assign(tensors: Sequence[Tensor], values: np.ndarray) -> None:
    parts = torch.tensor(values).split([each.numel() for each in tensors])
    for each, part in zip(tensors, parts, strict=True):
        each.copy_(part.reshape(each.shape).to(each.dtype))


def minimise(loss: Loss, directions: Directions, iterations: int) -> tuple[float, float]:
    """The penalised loss, before and after."""
    start = flattened(directions.parameters)

    @cache
    def at(*move: float) -> tuple[float, np.ndarray]:
        return directions.penalised(loss, start + directions.root @ np.array(move))

    origin = np.zeros(len(directions.lower))
    first, slope = at(*origin)
    if not np.isfinite(first + slope.sum()):
        raise ValueError(
            "The loss or its gradient is not finite. Check that f and g are finite and "
            "differentiable near the data, at the parameters that they start with."
        )
    # L-BFGS starts with a step of length 1, and in these units that is Newton's.
    unit = max(float(np.linalg.norm(slope)), 1e-9)

    def scaled(move: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = at(*unit * move)
        is_fair = np.isfinite(slope).all() and value < first + unit**2
        return ((value - first) / unit**2, slope / unit) if is_fair else (1.0, 0 * move)

    options = {"maxiter": iterations, "maxfun": 2 * iterations, "maxcor": 30, "gtol": CLOSE / unit}
    bounds = optimize.Bounds(directions.lower / unit, np.inf)
    found = optimize.minimize(
        scaled, origin, method="L-BFGS-B", jac=True, bounds=bounds,
        options=options | {"ftol": CLOSE**2 / unit**2},
    )  # fmt: skip
    assign(directions.parameters, start + directions.root @ (unit * found.x))
    return first, first + unit**2 * found.fun


def measured_root(loss: Loss, directions: Directions) -> np.ndarray:
    """That of the inverse of the loss's curvature, by differences of its gradient."""
    start, columns = flattened(directions.parameters), directions.root.toarray().T
    ahead, behind = (
        np.array([directions.penalised(loss, start + way * column)[1] for column in columns])
        for way in (0.25, -0.25)
    )
    assign(directions.parameters, start)
    curvatures, axes = np.linalg.eigh((ahead - behind) + (ahead - behind).T)
    return columns.T @ axes / np.sqrt(np.abs(curvatures).clip(1e-9))
