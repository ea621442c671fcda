"""The data of a run, and the share of it that is held out."""

from dataclasses import dataclass, replace
from typing import Any

from pde_nn._random import derive_seed
from pde_nn.checkpoints import old_formats
from pde_nn.data import Data, Schema, hold_out, load_dataset
from pde_nn.data.dataset import map_splits
from pde_nn.data.images import decode_if_small
from pde_nn.data.splits import SPARE_VALIDATION, with_groups
from pde_nn.models import Network
from pde_nn.models.catalogue import reading_size
from pde_nn.solvers import check_number
from pde_nn.tasks import task_of

SPLIT_STREAM, IN_BLOCKS = 1, "in blocks"
ENOUGH_TO_SELECT = 1000  # samples, of which a tenth can rank epochs
SPARE_MARGIN = 2.0
FEWEST_GROUPS = 10  # that are held out, if that leaves three quarters


@dataclass(frozen=True)
class Splits:
    """An earlier epoch is kept only if it is better by a `margin` of so many standard errors."""

    data: Data
    margin: float
    seed: int
    held_out: str = IN_BLOCKS


def load(source: Any, model: object, stored: dict[str, Any] | None, **options: Any) -> Data:
    """A trained model reads data as it first did. So does a run from before today's defaults."""
    like = model.schema if isinstance(model, Network) else None
    if stored and old_formats.is_old(stored) and not like:
        like = Schema.from_description(stored["model"]["schema"])
        data = load_dataset(source, like=like, **options)
        data = map_splits(data, lambda split: replace(split, x=decode_if_small(split.x)))
    else:
        if not like and options.get("size") is None:
            options["size"] = reading_size(model, source)
        data = load_dataset(source, like=like, **options)
    task_of(data.schema).check(data.train.y)
    return data


def split(data: Data, share: float | None, seed: int, stored: dict[str, Any] | None) -> Splits:
    # A split that the user did not ask for is small, so it only guards against harm.
    margin = SPARE_MARGIN if share is None and data.validation is None else 0.0
    if stored and old_formats.is_old(stored):
        data = old_formats.split_as_begun(stored, data)
        return Splits(data, margin, stored["validation_seed"], stored["held_out"])
    if share is not None:
        share, data = check_number("validation", share, most=0.5), replace(data, validation=None)
    # Users draw their vectors from the same small seeds, and that stream would sort the rows.
    seed, data = derive_seed(seed, SPLIT_STREAM), with_groups(data)
    return Splits(
        hold_out(data, _usual_share(data) if share is None else share, seed), margin, seed
    )


def _usual_share(data: Data) -> float:
    """A small classification spares none if its test split can give the score."""
    count = len(data.train)
    if count < ENOUGH_TO_SELECT and data.test and not data.targets:
        return 0.0
    of_rows = min(max(60 / count, 0.1), 0.15, SPARE_VALIDATION / count)
    return max(of_rows, min(FEWEST_GROUPS / data.train.group_count, 0.25))
