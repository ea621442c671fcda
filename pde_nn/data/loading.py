"""`load_dataset`: one door to every source."""

import os
from pathlib import Path
from typing import Any

from pde_nn._checks import check_count, check_name
from pde_nn.data.cifar import CIFAR10
from pde_nn.data.dataset import Data
from pde_nn.data.mnist import read_digits
from pde_nn.data.objects import read_object
from pde_nn.data.options import Options
from pde_nn.data.splits import keep_first
from pde_nn.data.toy import TOY_SETS, make_toy_set


def load_dataset(
    source: Any,
    *,
    seed: int | None = None,
    label: str | None = None,
    size: int | None = None,
    limit: int | None = None,
) -> Data:
    """Loads a data set by name or from Python objects."""
    if isinstance(source, Data):
        data = source
    elif not isinstance(source, str):
        data = read_object(source, Options(label=label))
    elif check_name("data set", source, [*TOY_SETS, "digits", "cifar10"]) == "digits":
        data = read_digits()
    elif source == "cifar10":
        data = CIFAR10.read(Path(os.environ["PDE_NN_DATA"], "cifar-10-batches-bin"))
    else:
        data = make_toy_set(source, seed)
    return data if limit is None else keep_first(data, check_count("limit", limit))
