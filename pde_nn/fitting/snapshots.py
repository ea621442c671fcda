"""An SDE from populations that were seen at a few times, with no paths between them."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pde_nn._random import seeded
from pde_nn.fitting.builtin import Polynomials
from pde_nn.fitting.fields import Fields
from pde_nn.fitting.layer import FittedSDE
from pde_nn.fitting.optimiser import Directions, Loss, assign, flattened, minimise
from pde_nn.fitting.own import MOST_ROWS, OwnModel
from pde_nn.fitting.series import MOST_VALUES, Reading, read_states
from pde_nn.integration import SDELayer
from pde_nn.models.inputs import evaluating
from pde_nn.solvers import Grid, Point, TransportEquation, is_number, require, solve

FEWEST_STATES, ROUNDS, ITERATIONS = 20, 4, 10
CELLS = {1: 80, 2: 48}  # in three dimensions a grid that is fine enough takes minutes
FRAMES = 5  # of F and G, from one snapshot to the next
PRICE = 2.0  # nats for a direction: twice Akaike's, since both populations are samples
MARGIN = 0.1  # of the states' range, on each side
STRAYS = 1e-3  # of a population, which may lie anywhere
MOST_PATHS, STEPS = 4000, 16


class Snapshots(NamedTuple):
    times: list[float]
    states: list[np.ndarray]
    columns: tuple[str, ...] | None

    def pairs(self) -> Iterator[tuple[tuple[float, float], tuple[np.ndarray, np.ndarray]]]:
        return zip(pairwise(self.times), pairwise(self.states), strict=True)


def read_snapshots(given: Any) -> Snapshots:
    """Rows with a missing value are left out."""
    fits = isinstance(given, Mapping) and len(given) > 1 and all(map(is_number, given))
    remedy = "Give a dict from two times or more to their states, such as {0: x0, 0.5: x1}."
    require(fits, "snapshots", list(given) if isinstance(given, Mapping) else type(given), remedy)
    populations, columns = [], None
    for time in sorted(given):
        states, found = read_states(given[time], f"the snapshot at {time}", columns)
        states, columns = states[np.isfinite(states).all(axis=1)], columns or found
        populations.append(states)
        if (
            states.shape[1] != populations[0].shape[1]
            or not FEWEST_STATES <= len(states) <= MOST_VALUES // 10
        ):
            raise ValueError(
                f"The snapshot at {time} has shape {states.shape}. Give each from {FEWEST_STATES} "
                f"to {MOST_VALUES // 10:,} complete rows, with the same coordinates."
            )
    for axis in np.flatnonzero(np.ptp(np.concatenate(populations), axis=0) == 0):
        raise ValueError(f"Coordinate {axis} is the same in all snapshots. Leave it out.")
    return Snapshots(sorted(map(float, given)), populations, columns)


def fit_snapshots(data: Snapshots, own: SDELayer | None, device: torch.device) -> FittedSDE:
    """Each population is carried on to the next time, and held against the one seen there."""
    every, duration = np.concatenate(data.states), float(np.diff(data.times).mean())
    sigma = every.std(axis=0) / duration**0.5 / 2
    # The polynomials fill the grid, since the kink where they level off would be dear to solve.
    model = OwnModel(own) if own else Polynomials(_window(every), sigma, constant=True)
    layer = FittedSDE(model.model, every.shape[1], reading=Reading(data.columns))
    layer.box += torch.tensor(np.quantile(every, [0, 1], axis=0))
    fields = Fields(layer.placed(device), every)
    misfit = _on_a_grid if every.shape[1] in CELLS else _along_paths

    def loss() -> float:
        total = 0.0
        for pair in data.pairs():
            (part := misfit(fields, *pair)).backward()
            total += part.item()
        return total

    with evaluating(layer), torch.enable_grad():
        if isinstance(model, Polynomials):
            _while_worth_it(loss, model.cubics(every, duration))
        else:
            for _ in range(ROUNDS):
                before, after = minimise(loss, _directions(model, fields, data), ITERATIONS)
                if before - after < 1:
                    break
    layer.fastest_rate = STEPS / 4 / duration
    model.finish(layer, fields.tensor(every), fields.tensor([]))
    return layer


def _while_worth_it(loss: Loss, nested: Iterable[Directions]) -> None:
    """Keeps more directions only if they gain their `PRICE`."""
    count = 0
    for directions in nested:
        fitted, added = flattened(directions.parameters), len(directions.lower) - count
        before, after = minimise(loss, directions, ITERATIONS if count else 2 * ITERATIONS)
        if count and before - after < PRICE * added:
            assign(directions.parameters, fitted)
        else:
            count += added


def _directions(model: OwnModel, fields: Fields, data: Snapshots) -> Directions:
    every = np.concatenate(data.states)
    seen_at = np.repeat(data.times, list(map(len, data.states)))
    states, times = (
        fields.tensor(each[:: len(every) // MOST_ROWS + 1]) for each in (every, seen_at)
    )
    points = ((states - fields.centre) / fields.scale)[:, None]
    durations = torch.full_like(times, np.diff(data.times).mean())
    values = fields(times, points, points.new_empty(len(points), 0))
    return model.along(values, durations, torch.ones_like(states), len(states) / len(every))


def _window(states: np.ndarray) -> np.ndarray:
    """Its least and its greatest corner."""
    return np.quantile(states, [0, 1], axis=0) + MARGIN * np.ptp(states, axis=0) * [[-1], [1]]


def _on_a_grid(fields: Fields, span: tuple[float, float], states: tuple[np.ndarray, ...]) -> Tensor:
    """The negative log-likelihood of the later states, under the density of the earlier ones."""
    ranges: Any = list(map(tuple, _window(np.concatenate(states)).T))
    grid = Grid(*ranges, shape=CELLS[len(ranges)], boundary="reflecting")  # type: ignore[misc]
    start = Point(states[0], 1 / len(states[0]))
    equation = TransportEquation(
        *_on_cells(fields, grid, span), density=start, end_time=span[1] - span[0]
    )
    solution = solve(equation, grid, device=fields.device, rtol=1, progress=False)
    density = solution(states[1]).clamp(min=0) * np.prod(np.diff(grid.ranges))
    return -(density + STRAYS).log().sum()


def _on_cells(fields: Fields, grid: Grid, span: tuple[float, float]) -> tuple[Any, Any]:
    """F and G by components, each with a first axis of times if it changes."""
    centres = fields.tensor(np.stack(grid.mesh(), axis=-1)).flatten(0, -2)
    times = fields.tensor(np.linspace(*span, FRAMES))
    points = ((centres - fields.centre) / fields.scale).expand(FRAMES, -1, -1)
    drift, sigma, _ = fields(times, points, points.new_empty(FRAMES, 0))

    def laid(values: Tensor) -> Tensor:
        values = values.unflatten(1, grid.shape)
        return values[0] if (values == values[0]).all() else values

    velocity = tuple(map(laid, (drift * fields.scale).unbind(2)))
    if sigma.ndim == 3:
        return velocity, tuple(map(laid, (sigma * fields.scale).abs().unbind(2)))
    factor = fields.scale[:, None] * torch.linalg.cholesky(sigma @ sigma.mT)
    rows = tuple(tuple(map(laid, row.unbind(2))) for row in factor.unbind(2))
    return velocity, rows if len(rows) > 1 else rows[0]


def _along_paths(
    fields: Fields, span: tuple[float, float], states: tuple[np.ndarray, ...]
) -> Tensor:
    """Wasserstein's distance along each axis and some other lines, as a loss for Gaussians.

    The noise is the same in each call.
    """
    like, generator = next(fields.layer.parameters()), np.random.default_rng(0)
    count, d = min(len(states[1]), MOST_PATHS), len(fields.centre)
    start, end = (
        fields.tensor(np.resize(generator.permutation(each), (count, d))) for each in states
    )
    with seeded(0, fields.device):
        moved = fields.layer(start.to(like), span=span, steps=STEPS, check_finite=False).to(end)
    lines = fields.tensor(np.c_[np.eye(d), generator.normal(size=(d, 4 * d)) / d**0.5])
    moved, end = (
        ((each - fields.centre) / fields.scale @ lines).sort(dim=0).values for each in (moved, end)
    )
    gaps = (moved - end).square()
    return (gaps[:, :d].sum() + gaps[:, d:].sum() / 4) * len(states[1]) / count / 2
