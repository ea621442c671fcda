"""Dividing the training samples: a held-out part, or only the first few."""

from dataclasses import replace

import numpy as np

from pde_nn.data.dataset import Data, Split
from pde_nn.data.lazy import take
from pde_nn.data.tables.encoding import learn_features
from pde_nn.solvers import check_number

SPARE_VALIDATION = 5000
BLOCKS = 4  # that are held out of each class
FEWEST_TO_SPARE = 3  # groups of a class, from which at least one is held out
_COMPARED = 256  # values of a sample
_ALIKE = 0.7  # of the distance between strangers


def hold_out(data: Data, fraction: float, seed: int) -> Data:
    """Moves about `fraction` of each class from `train` to `validation`, reading no lazy sample.

    Files keep a subject's rows or a series together, so the rows go in a few blocks, and as whole
    groups. Every class keeps a training sample. Data that has a validation split already, or
    nothing to spare, comes back as it is.
    """
    if check_number("fraction", fraction, 0, 1) == 1:
        raise ValueError("fraction=1 would leave nothing to train on. Give less, such as 0.1.")
    if data.validation is not None or fraction == 0:
        return data
    data, rng = with_groups(data), np.random.default_rng(seed)
    y = _classes(data)
    _, firsts, groups = np.unique(
        np.asarray(data.train.groups), return_index=True, return_inverse=True
    )
    # A group of several classes counts for its rarest.
    rarest = np.lexsort((np.bincount(y)[y], groups))
    classes = y[rarest[np.searchsorted(groups[rarest], np.arange(len(firsts)))]]
    in_order, held = np.argsort(firsts), np.zeros(len(firsts), bool)
    owed, offsets = 0.0, rng.random(BLOCKS)
    for number in rng.permutation(np.unique(classes)):
        own = in_order[classes[in_order] == number]
        sizes = np.bincount(groups)[own]
        is_whole = 2 * sizes.max() > sizes.sum()  # one group is most of the class, and must stay
        own = np.delete(own, sizes.argmax()) if is_whole else own
        owed += fraction * len(own)
        least = len(own) >= FEWEST_TO_SPARE or not held.any()
        count = min(max(round(owed), least), len(own) - (not is_whole))
        held[own[_blocks(len(own), count, offsets)]] = True
        owed -= count
    # A category that loses most of its rows could not be learnt.
    for members in map(np.flatnonzero, _features(data, "text").T):
        held[groups[members[held[groups[members]]][len(members) // 2 :]]] = False
    chosen = held[groups]
    is_enough = np.isin(y, y[~chosen]).all() and (~chosen).sum() > 1
    return with_held_out(data, chosen) if chosen.any() and is_enough else data


def with_groups(data: Data) -> Data:
    """Unless the training samples have their own, the runs of nearly equal rows."""
    if data.train.groups is not None:
        return data
    return replace(data, train=replace(data.train, groups=_runs(data)))


def _classes(data: Data) -> np.ndarray:
    return np.zeros(len(data.train), int) if data.targets else data.train.y


def _features(data: Data, *kinds: str) -> np.ndarray:
    """A table's training values of those kinds."""
    places = [place for place, feature in enumerate(data.features) if feature.kind in kinds]
    is_table = data.train.imputed is not None
    return data.train.x[:, places] if is_table else np.empty((len(data.train), 0))


def with_held_out(data: Data, chosen: np.ndarray) -> Data:
    kept, held = np.flatnonzero(~chosen), np.flatnonzero(chosen)
    if (weights := data.train.weights) is not None:
        held = held[by_weight(weights[held], 0.5)]
    train, validation = take(data.train, kept), take(data.train, held)
    return learn_features(replace(data, train=train, validation=validation))


def by_weight(weights: np.ndarray, offset: float) -> np.ndarray:
    """As many places as weights. Each comes as often as its weight says, give or take one."""
    ends = weights.cumsum()
    marks = (np.arange(len(ends)) + offset) * ends[-1] / len(ends)
    return ends.searchsorted(marks).clip(None, len(ends) - 1)


def _blocks(total: int, count: int, offsets: np.ndarray) -> np.ndarray:
    """`count` of `total` places, in a block within each equal stretch."""
    places, blocks = np.arange(count), max(min(count, BLOCKS), 1)
    block = places * blocks // max(count, 1)
    return places + np.rint((block + offsets[block]) * (total - count) / blocks).astype(int)


def _runs(data: Data) -> np.ndarray:
    """Numbers the runs of rows that are far more alike than strangers of their class.

    A run that is half of its class or more is a series, and may be cut anywhere.
    """
    x, y, rows = data.train.x, _classes(data), np.arange(len(data.train))
    if _features(data, "text").size:  # a table that is sorted by a category holds no subjects
        x = _features(data, "number", "date", "duration")
    if type(x) is not np.ndarray or len(y) < 3 or not x.size:
        return rows
    x = x.reshape(len(y), -1)
    x = x[:, :: -(-x.shape[1] // _COMPARED)].astype(float)
    x /= np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
    steps, strangers = (
        np.abs(np.diff(x[order], axis=0)).sum(axis=1)
        for order in (rows, np.lexsort((np.random.default_rng(0).random(len(y)), y)))
    )
    near, far = np.median(steps), np.median(strangers)
    if near >= _ALIKE * far:
        return rows
    is_new = np.append(True, steps > np.sqrt(max(near, far / 10) * far))
    runs = is_new.cumsum()
    return (is_new | (2 * np.bincount(runs)[runs] >= np.bincount(y)[y])).cumsum()


def keep_first(data: Data, limit: int) -> Data:
    """Keeps `limit` training samples; if enough are left over, the last become `validation`."""
    y = strata(data)
    if limit >= len(y):
        return data
    if _is_ordered_by_class(y):
        rng = np.random.default_rng(0)
        order = np.argsort(rank_in_class(y, rng), kind="stable")
        unused = rng.permutation(order[limit:])
    else:
        order = np.arange(len(y))
        unused = order[limit:]
    kept, last = np.sort(order[:limit]), np.sort(unused[-SPARE_VALIDATION:])
    enough = len(last) >= min(limit / 10, SPARE_VALIDATION) and np.isin(y[kept], y[last]).all()
    if data.validation is None and enough and data.train.groups is None:
        data = replace(data, validation=take(data.train, last))
    return learn_features(replace(data, train=take(data.train, kept)))


def some_samples(split: Split, most: int) -> Split:
    """A fixed random share, read into memory in its own order."""
    rows = np.sort(np.random.default_rng(0).permutation(len(split))[:most])
    return Split(split.x[rows], split.y[rows])


def strata(data: Data) -> np.ndarray:
    """The classes; or in regression, which fifth of the first target a sample lies in."""
    y = data.train.y
    if y.dtype.kind != "f":
        return y
    return np.argsort(np.argsort(y.reshape(len(y), -1)[:, 0], kind="stable")) * 5 // len(y)


def rank_in_class(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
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
