"""Seeds. All noise comes from torch's global generators, so checkpointing can replay it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from pde_nn.solvers import check_count

LARGEST_SEED = 2**63 - 1


def fresh_seed() -> int:
    return int(torch.randint(2**31, ()))


def derive_seed(*keys: int) -> int:
    """A seed that is unrelated to that of any other keys."""
    return int(np.random.SeedSequence([len(keys), *keys]).generate_state(1)[0])


@contextmanager
def seeded(seed: int | None, device: torch.device | None = None) -> Iterator[None]:
    """Seed the CPU and `device` inside the block only. `None` leaves the generators running."""
    if seed is None:
        yield
        return
    seed = check_count("seed", seed, 0, LARGEST_SEED)
    devices = [] if device is None or device.type in ("cpu", "meta") else [device]
    with torch.random.fork_rng(devices, device_type=devices[0].type if devices else "cpu"):
        torch.default_generator.manual_seed(seed)
        for accelerator in devices:
            state = torch.Generator(accelerator).manual_seed(seed).get_state()
            torch.get_device_module(accelerator).set_rng_state(state, accelerator)
        yield
