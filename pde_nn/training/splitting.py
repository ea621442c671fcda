"""The data of a run, and the share of it that is held out."""

from dataclasses import replace
from typing import Any

from pde_nn._random import derive_seed
from pde_nn.data import Data, hold_out, load_dataset
from pde_nn.data.splits import SPARE_VALIDATION
from pde_nn.models import Network
from pde_nn.models.catalogue import reading_size
from pde_nn.solvers import check_number
from pde_nn.tasks import task_of
from pde_nn.training.first_release import reading_as_begun

SPLIT_STREAM = 1


def prepare_data(
    source: Any, model: object, seed: int, task: str | None, stored: dict[str, Any] | None
) -> Data:
    options = reading_as_begun(stored, task)
    if isinstance(model, Network) and model.schema:
        options["like"] = model.schema
    return load_dataset(source, seed=seed, size=reading_size(model, source), **options)


def split_seed(data: Data, seed: int) -> int:
    """Users draw their vectors from the same small seeds, and that stream would sort the rows."""
    return seed if data.is_images else derive_seed(seed, SPLIT_STREAM)


def with_validation(data: Data, validation: float | None, seed: int) -> Data:
    count = len(data.train)
    if validation is None:
        share = min(task_of(data.schema).spare_share(count), SPARE_VALIDATION / count)
    else:
        share, data = (
            check_number("validation", validation, most=0.5),
            replace(data, validation=None),
        )
    return hold_out(data, share, seed)
