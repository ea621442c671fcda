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
        count = len(levels)
        calls, sources, chosen, ends = self._plan(choices)
        rows = send(np.concatenate([sources, ends]), levels.device)
        parameters = send(self.parameters[chosen], levels.device)[..., None, None, None]
        # Every step writes a new row, so that each call's results lie side by side.
        pool = levels.new_empty(count + len(sources), *levels.shape[1:])
        pool[:count] = levels
        for number, start, stop in calls:
            kernel, arity = self.kernels[number]
            pixels = pool.index_select(0, rows[start:stop])
            arguments = parameters[start:stop, :arity].unbind(1)
            pool[count + start : count + stop] = kernel(pixels, *arguments)
        return pool.index_select(0, rows[len(sources) :]).unflatten(0, choices.shape[1:])

    def _plan(
        self, choices: np.ndarray
    ) -> tuple[list[tuple[int, int, int]], np.ndarray, np.ndarray, np.ndarray]:
        """The calls (kernel, start, stop); each step's input row and choice; each chain's end."""
        depth, chains, count = choices.shape
        latest = np.tile(np.arange(count, dtype=np.int64), chains)
        calls, sources, chosen = [], [], []
        done = 0
        for layer in choices.reshape(depth, chains * count):
            numbers = self.kernel_numbers[layer]
            active = np.argsort(numbers, kind="stable")[np.count_nonzero(numbers == SKIP) :]
            sources.append(latest[active])
            chosen.append(layer[active])
            latest[active] = count + done + np.arange(len(active))
            for number, size in enumerate(np.bincount(numbers[active]).tolist()):
                if size:
                    calls.append((number, done, done + size))
                    done += size
        return calls, np.concatenate(sources), np.concatenate(chosen), latest
