"""Tells the user how far a solve has got."""

import sys
import time
from typing import Any

from .operator.kernels import compiled

LONG = 10.0  # seconds, from which a solve is announced unasked
_PATIENCE = 1.0  # seconds of work from which the pace is judged


class Progress:
    """Takes the share of the work that is done. By default, only long work is shown."""

    def __init__(self, shown: bool | None) -> None:
        self.shown = shown
        self._first: tuple[float, float] | None = None
        self._bar: Any = None
        self._kernels = 0

    def __call__(self, done: float) -> None:
        kernels = compiled.cache_info().currsize
        if self._bar is not None:
            self._bar.update(int(1000 * done) - self._bar.n)
        elif self._first is None or done < self._first[1] or kernels != self._kernels:
            # The time that a new kernel took to compile must not pass for the pace.
            self._first, self._kernels = (time.monotonic(), done), kernels
        elif self.shown is not False and done > self._first[1]:
            elapsed = time.monotonic() - self._first[0]
            left = elapsed * (1 - done) / (done - self._first[1])
            # Nor must a pause before any real work.
            patience = _PATIENCE * (1 if self.shown or done - self._first[1] > 0.01 else 4)
            if elapsed > patience and (self.shown or elapsed + left > LONG):
                self._open(done, left)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _open(self, done: float, left: float) -> None:
        from tqdm import tqdm

        if left > LONG:
            print(
                f"This solve will take about {tqdm.format_interval(left)} more, or longer if it "
                "must refine again. A larger rtol would shorten it; progress=False hides this.",
                file=sys.stderr,
            )
        layout = "solving {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        self._bar = tqdm(
            total=1000, initial=int(1000 * done), leave=False, bar_format=layout, disable=None
        )
