"""The paper's training for PACS, where a second domain stands in for the prior."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pde_nn.data import Data, load_dataset
from pde_nn.data.lazy import MEMORY_BYTES
from pde_nn.data.published.photographs import PACS_DOMAINS
from pde_nn.methods.base import check_images, transformed
from pde_nn.methods.paper import PDEPlusPaper
from pde_nn.models import Network, as_input


@dataclass(frozen=True, kw_only=True)
class PDEPlusGuided(PDEPlusPaper):
    """`pde+paper`, where xᵃ is an image of the same class from `guide`, and the task sees x alone.

    This is not single-source training: it reads the guide's images and labels.

    The authors pair the images once, and repeat them until each class is as large in both domains.
    Here a partner is drawn afresh at every step, so σ cannot learn the pairs by heart. An epoch is
    the source's own images: from art painting, a sixth fewer than theirs.

    Attributes:
        guide: A PACS domain such as `"cartoon"`, or the name or path of any data set with the
            same classes.
    """

    guide: str
    _examples: "_Examples | None" = field(default=None, repr=False, compare=False)

    def for_data(self, data: Data) -> Self:
        check_images(self, data)
        source = f"pacs/{self.guide}" if self.guide in PACS_DOMAINS else self.guide
        if source == data.name:
            raise ValueError(f"guide={self.guide!r} is the training domain. Name another.")
        examples = _Examples.of(load_dataset(source, like=data), self.guide)
        return replace(super().for_data(data), _examples=examples)

    def losses(self, model: Network, x: Tensor, y: Tensor) -> Iterator[tuple[str, Tensor]]:
        assert self._examples is not None, "for_data reads the guide"
        assert self.prior is not None
        x = transformed("prior", self.prior, self.view(x))
        if model.noise.learns:
            moved = transformed("prior", self.prior, self.view(self._examples.like(y)))
            yield "coverage", self.coverage_loss(model, x, moved)
        yield "task", self.task_loss(model, x, y)


@dataclass
class _Examples:
    """Images in order of class, with where each class starts and how many it has."""

    images: Tensor
    starts: Tensor
    counts: Tensor

    @classmethod
    def of(cls, data: Data, name: str) -> "_Examples":
        counts = np.bincount(data.train.y, minlength=len(data.classes))
        if not counts.all():
            raise ValueError(
                f"The guide {name!r} has no image of class {data.classes[counts.argmin()]!r}. "
                "Give one that has every class."
            )
        if (size := np.prod(data.train.x.shape)) > MEMORY_BYTES:
            raise ValueError(
                f"The guide {name!r} takes {size / 2**30:.1f} GiB, past the limit of "
                f"{MEMORY_BYTES / 2**30:g}. Give fewer or smaller images."
            )
        images = data.train.x[np.argsort(data.train.y, kind="stable")]
        return cls(*map(torch.as_tensor, (images, counts.cumsum() - counts, counts)))

    def like(self, y: Tensor) -> Tensor:
        """One image at random for each of these classes."""
        self.images, self.starts, self.counts = (
            part.to(y.device) for part in (self.images, self.starts, self.counts)
        )
        rows = self.starts[y] + torch.randint_like(y, 2**62) % self.counts[y]
        return as_input(self.images[rows], y.device)
