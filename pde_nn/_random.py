"""Seeds. All noise comes from torch's global generators, so checkpointing can replay it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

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
    seed = seed if seed < 2**32 else derive_seed(seed)  # the CPU's generator reads only 32 bits
    with _forked(device):
        torch.default_generator.manual_seed(seed)
        for accelerator in _accelerators(device):
            state = torch.Generator(accelerator).manual_seed(seed).get_state()
            torch.get_device_module(accelerator).set_rng_state(state, accelerator)
        yield


class RandomState:
    """Where the generators of the CPU and of `device` stand."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._on_host = device, torch.get_rng_state()
        self._others = {
            a: torch.get_device_module(a).get_rng_state(a) for a in _accelerators(device)
        }

    def restore(self) -> None:
        torch.set_rng_state(self._on_host)
        for accelerator, state in self._others.items():
            torch.get_device_module(accelerator).set_rng_state(state, accelerator)

    def has_moved(self) -> bool:
        """Whether anything has been drawn since."""
        now = RandomState(self._device)
        before, after = ([each._on_host, *each._others.values()] for each in (self, now))
        return not all(map(torch.equal, before, after))

    @contextmanager
    def again(self) -> Iterator[None]:
        """Draw from there once more, inside the block only."""
        with _forked(self._device):
            self.restore()
            yield


def _accelerators(device: torch.device | None) -> list[torch.device]:
    return [] if device is None or device.type in ("cpu", "meta") else [device]


def _forked(device: torch.device | None) -> AbstractContextManager[None]:
    devices = _accelerators(device)
    return torch.random.fork_rng(devices, device_type=devices[0].type if devices else "cpu")
