"""Predictions as means over paths."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, overload

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from pde_nn._random import seeded
from pde_nn.data import Samples, samples_for
from pde_nn.evaluation.resolution import enough_steps
from pde_nn.fitting.forecast import forecast
from pde_nn.fitting.layer import FittedSDE
from pde_nn.integration import MAX_STEPS, SDELayer
from pde_nn.models import Network, VectorFlow, as_input, device_of, evaluating
from pde_nn.models.catalogue import for_prediction
from pde_nn.solvers import check_count, require
from pde_nn.tasks import Task

VECTOR_PATHS, FIRST_PATHS, FORECAST_PATHS = 64, 16, 1024
# A sample needs no more paths once its standard error is this share of the target's own deviation.
PRECISION = 0.03
MAX_PATHS, MAX_DRAWS = 1_000_000, 100_000_000
# A forward pass holds about this many input values, or this many rows if that is fewer.
VALUES_AT_ONCE, ROWS_AT_ONCE = 400_000, 4096


@dataclass(frozen=True)
class Sampling:
    """How a model's paths are drawn. With 0 paths, its noise is off."""

    paths: int
    steps: int | None
    method: str | None = None
    seed: int | None = None
    stops_early: bool = False
    """Whether a sample whose answer is precise after `FIRST_PATHS` takes no more."""

    @classmethod
    def of(
        cls,
        model: Network,
        samples: Samples,
        paths: int | None,
        steps: int | None,
        method: str | None = None,
        seed: int | None = None,
    ) -> "Sampling":
        """What the user asked for, with the model's defaults."""
        stops_early = paths is None and not model.usual_paths() and len(samples.shape) == 2
        if paths is None:
            paths = VECTOR_PATHS if stops_early else model.usual_paths()
        paths = check_count("paths", paths, 0, MAX_PATHS) * model.is_noisy
        for name, value in {"steps": steps, "method": method}.items():
            if value is not None and not model.integrates():
                raise ValueError(
                    f"{name}={value!r} is for continuous models; this one has a fixed depth."
                )
        if steps is None and method is not None and isinstance(model, VectorFlow):
            steps = enough_steps(model, samples, method=method, diffusion=paths > 0)
        steps = (
            model.usual_steps() if steps is None else check_count("steps", steps, most=MAX_STEPS)
        )
        return cls(paths, steps, method, seed, stops_early and paths > 0)

    @property
    def solve(self) -> dict[str, Any]:
        """The keywords for the model."""
        return {"steps": self.steps} | ({} if self.method is None else {"method": self.method})


@overload
def predict(
    model: nn.Module, x: Any, *, return_spread: Literal[False] = False, **options: Any
) -> np.ndarray: ...
@overload
def predict(
    model: nn.Module, x: Any, *, return_spread: Literal[True], **options: Any
) -> tuple[np.ndarray, np.ndarray]: ...
def predict(  # type: ignore[misc]
    model: nn.Module,
    x: Any,
    *,
    paths: int | None = None,
    steps: int | None = None,
    method: str | None = None,
    seed: int | None = None,
    return_spread: bool = False,
    progress: bool = False,
    dt: Any = None,
    times: Any = None,
    inputs: Any = None,
) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
    """Class probabilities, of shape (n, classes); or in regression the mean, shaped as y was.

    Args:
        model: Any classifier, or a model that `train` fitted; it runs on the device where it lies.
        x: Vectors (n, features), uint8 images (n, height, width, channels), or float images
            (n, channels, height, width) in [0, 1]. A model from `train` also takes the path of an
            image, a folder or a table, or a list of images' paths.
        paths: How many noisy paths to average; 0 turns diffusion off. By default a vector takes
            16, and 64 if its answer has not settled by then. Images take 0, though `rse` and
            `enresnet` keep their noise on.
        steps: Steps a stage, for a continuous model. The model for vectors measures at the end of
            its training how many it needs.
        method: For a continuous model, a method of `integrate` in place of its own steps.
            The model for vectors then measures near `x` how many this method needs.
        seed: Fixes the noise. `None` draws it from torch's global generator.
        return_spread: Also return each probability's standard deviation across the paths; or in
            regression that of the predictive law.
        progress: Show a progress bar.
        dt: With `times` and `inputs`, as for `sample`: the mean forecast of an `SDELayer`.
    """
    if is_of_series(model, dt, times, method=method):
        paths = FORECAST_PATHS if paths is None else paths
        draws = forecast(model, x, dt, times, inputs, paths, steps, seed)  # type: ignore[arg-type]
        return (draws.mean(axis=0), draws.std(axis=0)) if return_spread else draws.mean(axis=0)
    network = for_prediction(model)
    samples = samples_for(x, network.schema)
    sampling = Sampling.of(network, samples, paths, steps, method, seed)
    if return_spread and sampling.paths < 2 and network.is_noisy:
        raise ValueError(
            f"A spread needs several paths, but paths={sampling.paths}. Give paths=16, say."
        )
    found = path_statistics(network, samples, sampling, progress)
    mean, spread = map(network.task.shaped, found)
    return (mean, spread) if return_spread else mean


def sample(
    model: nn.Module,
    x: Any,
    *,
    paths: int = 64,
    steps: int | None = None,
    method: str | None = None,
    seed: int | None = None,
    dt: Any = None,
    times: Any = None,
    inputs: Any = None,
) -> np.ndarray:
    """Draws from the predictive law, one along each noisy path: (paths, n, …).

    They are targets in regression, and class numbers otherwise. The model for vectors gives
    neighbouring paths opposite noise. The rest is as for `predict`.

    For an `SDELayer`, `x` is a history, and the draws are (paths, len(times), d) measurements that
    may follow it. They carry the uncertainty of the last state, and that of a fit.

    Args:
        dt: The time between the history's rows; or each row's time, or the name of that column.
        times: Those to forecast, counted from the last row. By default, one row ahead.
        inputs: A row for each of the history's, and on at that spacing to the last time.
    """
    if is_of_series(model, dt, times, method=method):
        return forecast(model, x, dt, times, inputs, paths, steps, seed)  # type: ignore[arg-type]
    network = for_prediction(model)
    samples = samples_for(x, network.schema)
    check_count("paths", paths, most=max(MAX_DRAWS // len(samples), 1))
    sampling = Sampling.of(network, samples, paths, steps, method, seed)

    def draws(chunks: Iterable[Tensor], batch: slice) -> Tensor:
        # Without noise, one pass serves all the paths.
        return network.task.draw(_by_sample(chunks, batch).expand(-1, paths, -1))

    found = over_paths(network, samples, sampling, draws)
    return network.task.shaped(found.swapaxes(0, 1))


def is_of_series(model: nn.Module, dt: Any, times: Any, **not_for_series: Any) -> bool:
    asked = dt is not None or times is not None
    if asked and not isinstance(model, SDELayer):
        raise ValueError(
            f"dt and times are for an SDELayer, not a {type(model).__name__}. Leave them out."
        )
    found = asked or isinstance(model, FittedSDE)
    for name, value in not_for_series.items():
        require(value is None or not found, name, value, "It has no use on a series. Leave it out.")
    return found


def path_statistics(
    model: Network, samples: Samples, sampling: Sampling, progress: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of the answers."""
    task, paths = model.task, sampling.paths

    def moments(chunks: Iterable[Tensor], _: slice) -> Tensor:
        sums = torch.zeros((), dtype=torch.float64)
        for outputs in chunks:
            answers = task.answer(outputs)
            own = torch.as_tensor(task.variance(outputs)).expand_as(answers)
            sums = sums + torch.stack([answers, answers.square(), own], dim=-1).sum(dim=0)
        return sums / max(paths, 1)

    found = over_paths(model, samples, sampling, moments, progress)
    mean, square, own = np.moveaxis(found, -1, 0)
    variance = (square - mean**2).clip(0) * paths / max(paths - 1, 1)
    return mean.copy(), np.sqrt(variance + own)


def path_outputs(model: Network, samples: Samples, sampling: Sampling) -> Tensor:
    """As (samples, paths, outputs)."""
    return torch.from_numpy(over_paths(model, samples, sampling, _by_sample))


def _by_sample(chunks: Iterable[Tensor], _: slice) -> Tensor:
    return torch.cat(list(chunks)).transpose(0, 1)


def over_paths(
    model: Network,
    samples: Samples,
    sampling: Sampling,
    reduce: Callable[[Iterable[Tensor], slice], Tensor],
    progress: bool = False,
) -> np.ndarray:
    """What `reduce` makes of each batch's outputs, which come a few paths at a time."""
    device, paths = device_of(model), max(sampling.paths, 1)
    dtype = next(model.parameters(), torch.empty(0)).dtype
    budget = VALUES_AT_ONCE * (1 if device.type == "cpu" else 16)
    rows = min(max(budget // int(np.prod(model.working_shape(samples.shape[1:]))), 1), ROWS_AT_ONCE)
    first_paths = FIRST_PATHS if sampling.stops_early else paths
    size = max(rows // first_paths, 1)

    def outputs(x: Tensor, count: int) -> Iterator[Tensor]:
        # An even number at a time, so that no pair of paths is parted.
        at_once = max(rows // len(x) // 2 * 2, 1)
        for done in range(0, count, at_once):
            if sampling.paths:
                found = model.on_paths(x, min(count - done, at_once), **sampling.solve)
            else:
                found = model(x, diffusion=False, **sampling.solve).reshape(1, len(x), -1)
            yield found.cpu().double()

    def with_early_stops(x: Tensor) -> Iterator[Tensor]:
        yield (first := torch.cat(list(outputs(x, first_paths))))
        # A sample that stops repeats its paths, so that all have one count.
        rest = first.repeat(paths // first_paths - 1, 1, 1)
        if (imprecise := _imprecise(model.task, first)).any():
            rest[:, imprecise] = torch.cat(list(outputs(x[imprecise.to(device)], len(rest))))
        yield rest

    def chunks(batch: slice) -> Iterator[Tensor]:
        x = as_input(samples[batch], device).to(dtype)
        for found in with_early_stops(x) if sampling.stops_early else outputs(x, paths):
            # A logit of −∞ rules its class out, and does no harm.
            if len(bad := (~found.amax(dim=2).isfinite()).any(dim=0).nonzero()):
                raise FloatingPointError(
                    f"The model's answer is not finite for sample {batch.start + int(bad[0])}. "
                    "Check its scale against the training data, and the weights for NaN."
                )
            yield found

    batches = [slice(start, start + size) for start in range(0, len(samples), size)]
    bar = tqdm(batches, "predicting", leave=False, delay=0.5, disable=None if progress else True)
    with evaluating(model), seeded(sampling.seed, device):
        return torch.cat([reduce(chunks(batch), batch) for batch in bar]).numpy()


def _imprecise(task: Task, outputs: Tensor) -> Tensor:
    """For each sample. Pairs of paths are independent, though the two of a pair may not be."""
    pairs = task.answer(outputs).unflatten(0, (-1, 2)).mean(dim=1)
    squared_error = pairs.var(dim=0).sum(dim=1) / len(pairs)
    return squared_error > PRECISION**2 * task.target_variance(outputs).mean(dim=0).sum(dim=1)
