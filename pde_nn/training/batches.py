"""An epoch's batches, as this rank's share of each."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pde_nn._random import derive_seed
from pde_nn.data import Split
from pde_nn.data.splits import by_weight
from pde_nn.models import as_input
from pde_nn.training.machine import Machine

RESIDENT_BYTES = 2**31


class Batches:
    """All batches are full. The samples that an epoch leaves over differ from epoch to epoch."""

    def __init__(self, split: Split, size: int, seed: int, machine: Machine) -> None:
        self.split, self.size, self.seed, device = split, size, seed, machine.device
        self.device, self.ranks, self.workers = device, machine.ranks, machine.workers
        self.y = torch.tensor(split.y, device=device)
        fits = isinstance(split.x, np.ndarray) and split.x.nbytes <= RESIDENT_BYTES
        self.resident = None
        if fits and device.type != "cpu":
            self.resident = torch.tensor(split.x, device=device)

    def __len__(self) -> int:
        return len(self.split) // self.size

    def rows(self, epoch: int) -> np.ndarray:
        rng = np.random.default_rng(derive_seed(self.seed, epoch))
        order = rng.permutation(len(self.split))
        if self.split.weights is not None:
            order = rng.permutation(order[by_weight(self.split.weights[order], rng.random())])
        shares = order[: len(self) * self.size].reshape(len(self), self.ranks.count, -1)
        return shares[:, self.ranks.index]

    def epoch(self, epoch: int) -> Iterator[tuple[Tensor, Tensor]]:
        rows = self.rows(epoch)
        indices = torch.tensor(rows, device=self.device)
        samples: Any
        if self.resident is not None:
            samples = (self.resident[batch] for batch in indices)
        elif self.workers:
            samples = torch.utils.data.DataLoader(
                self.split.x,  # type: ignore[arg-type]
                batch_size=None,
                sampler=list(rows),
                num_workers=self.workers,
                pin_memory=self.device.type == "cuda",
                generator=torch.Generator().manual_seed(
                    derive_seed(self.seed, epoch, self.ranks.index, 0)
                ),
            )
        else:
            samples = (self.split.x[batch] for batch in rows)
        for x, batch in zip(samples, indices, strict=True):
            yield as_input(x, self.device), self.y[batch]
