"""Counts a solve's work, so that where it stops does not depend on the machine.

A unit is one application of the operator to one cell of a plane: about three nanoseconds.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .limits import MAX_WORK

Report = Callable[[float], None]  # takes the share of the work that is done


class OverBudgetError(Exception):
    pass


class Work:
    """`spent` may not pass `limit`. Progress is reported as a share of what is `foreseen`."""

    def __init__(self, report: Report = lambda _: None, threads: int = 1) -> None:
        self.report, self.threads = report, threads
        self.spent, self.limit, self.foreseen = 0.0, MAX_WORK, 0.0

    @contextmanager
    def within(self, limit: float) -> Iterator[None]:
        usual, self.limit = self.limit, limit
        try:
            yield
        finally:
            self.limit = usual

    def expect(self, units: float) -> None:
        """Refuses work that would not fit, before it is begun."""
        if not self.spent + units <= self.limit:
            raise OverBudgetError
        self.foreseen = max(self.foreseen, self.spent + units)

    def spend(self, units: float) -> None:
        self.expect(units)
        self.spent += units
        self.report(self.spent / self.foreseen)
