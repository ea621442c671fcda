"""Which Brownian path a call follows, and where that path lies between two steps."""

import math
import struct

import torch
from torch import Tensor

from pde_nn._random import LARGEST_SEED, derive_seed
from pde_nn.solvers import check_count

_BITS = 16  # significant bits kept of a time's place within its step


def seed_from(seed: int | None, start: float) -> int | None:
    """The seed of a path from time `start`, so that chained calls do not repeat their noise."""
    if seed is None or start == 0:
        return seed
    words = struct.pack("<Qd", check_count("seed", seed, 0, LARGEST_SEED), start)
    return derive_seed(*struct.unpack("<4I", words))


class Bridge:
    """W within a step, given the step's increment, by Lévy's construction.

    Each midpoint's draw is seeded by its place, so W(t) depends on no other time that is asked
    for, and torch's generators do not move.
    """

    def __init__(self, device: torch.device) -> None:
        if torch.compiler.is_compiling():
            raise ValueError(
                "integrate cannot be compiled or exported whole with noise and times that lie "
                "between steps. Choose steps so that one ends at each time."
            )
        self._device = torch.device("cpu") if device.type == "meta" else device
        self._generator = torch.Generator(self._device)
        devices = [] if self._device.type == "cpu" else [self._device]
        with torch.random.fork_rng(devices, device_type=self._device.type):
            self._key = int(torch.randint(2**62, (), device=self._device))

    def __call__(self, begin: float, dt: float, elapsed: float, increment: Tensor) -> Tensor:
        """W(begin + elapsed) − W(begin), in the step of length `dt` from the clock's `begin`."""
        mantissa, exponent = math.frexp(elapsed / dt)
        place = math.ldexp(round(mantissa * 2**_BITS), exponent - _BITS)
        value, draw, interval = place * increment, torch.empty_like(increment), 1
        while 0 < place < 1:
            self._generator.manual_seed(hash((self._key, begin, interval)))
            draw.normal_(generator=self._generator)
            value.add_(draw, alpha=min(place, 1 - place) * math.sqrt(dt))
            half, place = divmod(2 * place, 1)
            interval, dt = 2 * interval + int(half), dt / 2
        return value
