"""Keeps results that several solves of a sweep, or several passes of one solve, would repeat."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable

from .arrays import Array

_MOST_BYTES = 2**28


class Memo:
    """Arrays by key, until it is full. Callers must not write to them."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Array] = {}
        self._locks: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._lock, self._bytes = threading.Lock(), 0

    def get(self, key: Hashable, compute: Callable[[], Array]) -> Array:
        if self._bytes > _MOST_BYTES and key not in self._kept:
            return compute()
        with self._lock:
            lock = self._locks[key]
        with lock:  # a second thread waits for the first one's result
            if key not in self._kept:
                self._kept[key] = values = compute()
                self._bytes += max(values.nbytes, 2**12)
            return self._kept[key]
