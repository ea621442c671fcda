"""Picks out the few paths that need more work, where that takes no wait for a device."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Sieve:
    """Counting the chosen paths reads values back. Unless it `may_read`, it passes them all."""

    may_read: bool

    def __call__(self, chosen: Tensor) -> Tensor:
        """Indices that include every chosen path. The caller masks the others."""
        if self.may_read:
            return chosen.nonzero()[:, 0]
        return torch.arange(len(chosen), device=chosen.device)
