"""What the continuous models for vectors share. Their state is the scaled input itself."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from pde_nn.data import Schema
from pde_nn.models.continuous import ContinuousNetwork
from pde_nn.models.scaling import Standardise


class VectorFlow(ContinuousNetwork):
    """One stage. Its state is the scaled features, and `extra` coordinates that start at 0."""

    def __init__(
        self,
        schema: Schema,
        scaling: Standardise,
        drift: nn.Module,
        head: nn.Module,
        training_steps: Sequence[int],
        steps: int,
        extra: int = 0,
    ) -> None:
        (self.features,), self.extra = schema.shape, extra
        entry = nn.Sequential(scaling, nn.ZeroPad1d((0, extra))) if extra else scaling
        super().__init__(schema, [entry], [drift], head, training_steps, steps)

    @property
    def scaling(self) -> Standardise:
        return next(part for part in self.entries.modules() if isinstance(part, Standardise))

    @property
    def state_size(self) -> int:
        return self.features + self.extra

    def along(self, x: Tensor, noise: Tensor, **solve: Any) -> Tensor:
        """The outputs (paths, n, …) under normal draws (steps, paths, n or 1, state size)."""
        steps, paths = noise.shape[:2]
        draws = iter(noise)

        def bm(begin: float, end: float, return_U: bool = False) -> Any:
            increment = ((end - begin) ** 0.5 * next(draws)).expand(-1, len(x), -1).flatten(0, 1)
            return (increment, (end - begin) / 2 * increment) if return_U else increment

        outputs = self(x.repeat(paths, 1), steps=steps, bm=bm, **{"diffusion": True} | solve)
        return outputs.unflatten(0, (paths, -1))
