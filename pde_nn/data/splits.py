"""Dividing the training samples: a held-out part, or only the first few."""

from dataclasses import replace

import numpy as np

from pde_nn.data.dataset import Data, Split
from pde_nn.data.features import learn_features
from pde_nn.data.lazy import take
from pde_nn.solvers import check_number

SPARE_VALIDATION = 5000


def hold_out(data: Data, fraction: float, seed: int) -> Data:
    """Moves `fraction` of each class from `train` to `validation`, reading no lazy sample.

    Every class keeps a training sample. Data that has a validation split already, or nothing to
    spare, comes back as it is. These draws are what released seeds and stored runs rely on.
    """
    if check_number("fraction", fraction, 0, 1) == 1:
        raise ValueError("fraction=1 would leave nothing to train on. Give less, such as 0.1.")
    if data.validation is not None or fraction == 0:
        return data
    y = _strata(data)
    rng = np.random.default_rng(seed)
    rank, counts = _rank_in_class(y, rng), np.bincount(y)[y]
    spare = np.flatnonzero(rank < counts - 1)
    # Classes take turns in proportion to their sizes, so that no rounding error builds up.
    turn = (rank + 0.5) / counts
    order = spare[np.lexsort((rng.random(len(spare)), turn[spare]))]
    chosen = np.sort(order[: max(1, round(fraction * len(y)))])
    if not len(chosen):
        return data
    kept = np.delete(np.arange(len(y)), chosen)
    return learn_features(
        replace(data, train=take(data.train, kept), validation=take(data.train, chosen))
    )


def keep_first(data: Data, limit: int) -> Data:
    """Keeps `limit` training samples; if enough are left over, the last become `validation`."""
    y = _strata(data)
    if limit >= len(y):
        return data
    if _is_ordered_by_class(y):
        rng = np.random.default_rng(0)
        order = np.argsort(_rank_in_class(y, rng), kind="stable")
        unused = rng.permutation(order[limit:])
    else:
        order = np.arange(len(y))
        unused = order[limit:]
    kept, last = np.sort(order[:limit]), np.sort(unused[-SPARE_VALIDATION:])
    enough = len(last) >= min(limit / 10, SPARE_VALIDATION) and np.isin(y[kept], y[last]).all()
    if data.validation is None and enough:
        data = replace(data, validation=take(data.train, last))
    return learn_features(replace(data, train=take(data.train, kept)))


def some_samples(split: Split, most: int) -> Split:
    """A fixed random share, read into memory in its own order."""
    rows = np.sort(np.random.default_rng(0).permutation(len(split))[:most])
    return Split(split.x[rows], split.y[rows])


def _strata(data: Data) -> np.ndarray:
    """The classes; or in regression, which fifth of the first target a sample lies in."""
    y = data.train.y
    if y.dtype.kind != "f":
        return y
    return np.argsort(np.argsort(y.reshape(len(y), -1)[:, 0], kind="stable")) * 5 // len(y)


def _rank_in_class(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each sample's place in a shuffle of its own class."""
    order = np.lexsort((rng.random(len(y)), y))
    rank = np.empty(len(y), np.int64)
    rank[order] = np.arange(len(y)) - np.searchsorted(y[order], y[order])
    return rank


def _is_ordered_by_class(y: np.ndarray) -> bool:
    """Whether the class changes from row to row far less often than after a shuffle."""
    shares = np.bincount(y) / len(y)
    shuffled = len(y) * (1 - np.sum(shares**2))
    return bool(np.count_nonzero(np.diff(y)) <= max(np.count_nonzero(shares) - 1, shuffled / 4))
