"""Runs a different chain of operations on every image, with one call a kernel and a depth.

The host plans the work from its own draws, so it never has to read from the device.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .batches import send
from .operations import Step

SKIP = -1


class Menu:
    """The steps that chains are made of, each known by its place in `steps`."""

    def __init__(self, steps: Sequence[Step | None]) -> None:
        arities = {step.kernel: len(step.parameters) for step in steps if step}
        self.kernels = list(arities.items())
        # One spare row, at index SKIP, does nothing.
        self.kernel_numbers = np.full(len(steps) + 1, SKIP, np.int8)
        self.parameters = np.zeros((len(steps), max(arities.values(), default=0)), np.float32)
        for place, step in enumerate(steps):
            if step:
                self.kernel_numbers[place] = list(arities).index(step.kernel)
                self.parameters[place, : len(step.parameters)] = step.parameters

    def run(self, levels: Tensor, choices: np.ndarray) -> Tensor:
        """Applies `choices` (depth, chains, n) of steps to `levels`, giving (chains, n, …)."""
        depth, chains, count = choices.shape
        layers, sources, ends = self._plan(choices.reshape(depth, chains * count), count)
        chosen = np.concatenate(layers)
        rows = send(np.concatenate([sources, ends]), levels.device)
        parameters = send(self.parameters[chosen], levels.device)[..., None, None, None]

        # The pool holds the images, then a row for each step, so a kernel's rows lie side by side.
        pool = levels.new_empty(count + len(chosen), *levels.shape[1:])
        pool[:count] = levels
        results, done = pool[count:], 0
        for layer in filter(len, layers):
            span = slice(done, done + len(layer))
            torch.index_select(pool[: count + done], 0, rows[span], out=results[span])
            sizes = np.bincount(self.kernel_numbers[layer], minlength=len(self.kernels))
            for (kernel, arity), size in zip(self.kernels, sizes.tolist(), strict=True):
                if size:
                    span = slice(done, done + size)
                    kernel(results[span], *parameters[span, :arity].unbind(1))
                    done += size
        return pool.index_select(0, rows[done:]).unflatten(0, (chains, count))

    def _plan(
        self, choices: np.ndarray, count: int
    ) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
        """Each depth's steps, sorted by kernel; the row each step reads; each chain's last row."""
        latest = np.resize(np.arange(count, dtype=np.int64), choices.shape[1])
        layers, sources, filled = [], [], count
        for steps in choices:
            numbers = self.kernel_numbers[steps]
            active = np.argsort(numbers, kind="stable")[np.count_nonzero(numbers == SKIP) :]
            layers.append(steps[active])
            sources.append(latest[active])
            latest[active] = filled + np.arange(len(active))
            filled += len(active)
        return layers, np.concatenate(sources), latest
