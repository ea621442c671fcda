"""What `PDEPlus.loss` must remember of a model between the batches of a user's own loop."""

from dataclasses import dataclass, field

import numpy as np
from torch import Tensor, nn

from pde_nn.data import Split
from pde_nn.methods.priors.jitter import MOST_LANDMARKS, ValidatedJitter
from pde_nn.models.catalogue import notes_on

FEWEST_SAMPLES = 4


@dataclass
class Memory:
    g_names: dict[tuple[bool, ...], frozenset[str]] = field(default_factory=dict)
    """By which of the parameters were trainable."""
    samples: dict[bytes, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    jitter: ValidatedJitter | None = None
    fitted: int = 0

    def prior(self, x: Tensor, y: Tensor) -> ValidatedJitter:
        """Fitted to the samples seen so far: anew when they double, or stop growing."""
        if self.fitted < MOST_LANDMARKS:
            known = len(self.samples)
            rows = x.detach().float().cpu().numpy().copy(), y.detach().cpu().numpy().copy()
            self.samples |= {row.tobytes(): (row, label) for row, label in zip(*rows, strict=True)}
            count = len(self.samples)
            if count < FEWEST_SAMPLES:
                raise ValueError(
                    f"The default prior cannot be fitted to {count} different sample(s). Give a "
                    f"batch of at least {FEWEST_SAMPLES}, or PDEPlus(prior=...)."
                )
            if count >= 2 * self.fitted or known == count > 1.1 * self.fitted:
                seen = Split(*map(np.stack, zip(*self.samples.values(), strict=True)))
                self.jitter, self.fitted = ValidatedJitter.fit(seen), count
        assert self.jitter is not None
        return self.jitter


def memory_of(model: nn.Module) -> Memory:
    return notes_on(model).setdefault("own loop", Memory())
