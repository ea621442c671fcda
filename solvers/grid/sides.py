"""The kinds of side that a grid or an obstacle can have."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from ..arguments import is_zero
from ..arrays import Array, to_numpy
from .labelled import is_labelled


class Slot(NamedTuple):
    """Names a coefficient on a side: its `role` there, in the side's first or a later `part`."""

    side: str
    part: int
    role: str


class Absorbed(dict[str, Array]):
    """Masses by side. A side with parts has a key for each, and its own name gives their sum."""

    def __missing__(self, side: str) -> Array:
        if parts := [masses for key, masses in self.items() if key.startswith(f"{side}: ")]:
            return sum(parts)
        raise KeyError(
            f"{side!r}. The solve of a density counts what leaves by each side that is neither "
            f"open nor periodic, unless it names an explicit scheme. Here: {list(self)}."
        )


class Approach(Protocol):
    """The rates at which the cells beside a side would trade with it."""

    @property
    def drained(self) -> Array:
        """That at which the flow alone carries mass out."""

    @property
    def reaching(self) -> Array:
        """That at which paths reach it."""

    @property
    def returning(self) -> Array:
        """That at which a density that is held on it comes in."""

    def through(self, exchange: Array) -> tuple[Array, Array]:
        """What a unit of flux adds to values, and to a density. The `exchange` takes some back."""


class Passage(NamedTuple):
    """The rate at which cells lose paths to a side, and those at which its values come in."""

    leaving: Array
    entering: dict[str, Array]


@dataclass(frozen=True, eq=False)
class Side:
    """What a side does to paths. As it stands, it is a wall that lets nothing through."""

    wraps: ClassVar[bool] = False  # whether paths come back in at the opposite side
    is_open: ClassVar[bool] = False  # whether the equation goes on beyond it
    keeps_mass: ClassVar[bool] = True
    is_level: ClassVar[bool] = True  # whether values have no slope at it
    is_plain: ClassVar[bool] = True  # whether the fast paths and the explicit schemes take it

    @property
    def parts(self) -> list[tuple[str | None, "Side"]]:
        """Each with a formula that is true on it alone, or None if it is the whole."""
        return [(None, self)]

    @property
    def given(self) -> dict[str, Any]:
        """Its coefficients, by role."""
        return {}

    def accounts(self, name: str) -> list[str]:
        """The key in `Absorbed` of each part, given the side's name."""
        return [name]

    def lets_out(self, of_mass: bool) -> bool:
        """Whether all paths that drift into it leave."""
        return False

    def passage(self, at: Approach, of_mass: bool, exchange: Array) -> Passage | None:
        return None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Side) or type(other) is not type(self):
            return NotImplemented
        return all(map(_same, vars(self).values(), vars(other).values()))

    def __hash__(self) -> int:
        return hash(type(self))


class Reflecting(Side):
    pass


class Periodic(Side):
    wraps = True


class Outflow(Side):
    """The flow carries mass out. Values have no slope, as at a wall."""

    keeps_mass = False

    def lets_out(self, of_mass: bool) -> bool:
        return of_mass

    def passage(self, at: Approach, of_mass: bool, exchange: Array) -> Passage | None:
        return Passage(at.drained, {}) if of_mass else None


class Open(Outflow):
    """A margin lies beyond it, whose far rim is an outflow."""

    is_open = True


@dataclass(frozen=True, eq=False)
class Held(Side):
    """Dirichlet values: a number, a formula, a function, an array or a tensor."""

    value: Any
    keeps_mass = is_level = False

    @property
    def given(self) -> dict[str, Any]:
        return {"value": self.value}

    def lets_out(self, of_mass: bool) -> bool:
        return True

    def passage(self, at: Approach, of_mass: bool, exchange: Array) -> Passage:
        return Passage(at.reaching, {"value": at.returning if of_mass else at.reaching})

    def __repr__(self) -> str:
        shape = tuple(getattr(self.value, "shape", ()))
        return f"<{' × '.join(map(str, shape))} values>" if shape else repr(self.value)


@dataclass(frozen=True, eq=False)
class Flux(Side):
    """A side that lets in `inflow + exchange * (outside - u)`, for each unit of area and time.

    For a density that is the whole flux, the flow's part too. For values it is the flux of
    diffusion, D times their slope toward the side. Each part may be anything that a side can be
    held at: a number, a formula, a function, an array along the side, or a tensor.

    Args:
        inflow: a given flux. It is negative for one that leaves.
        exchange: a coefficient of transfer, in units of speed. It cannot be negative.
        outside: the value toward which the exchange pulls.
    """

    inflow: Any = 0.0
    _: KW_ONLY
    exchange: Any = 0.0
    outside: Any = 0.0
    keeps_mass = is_level = is_plain = False

    @property
    def given(self) -> dict[str, Any]:
        found = {} if is_zero(self.inflow) else {"inflow": self.inflow}
        if not is_zero(self.exchange):
            found |= {"exchange": self.exchange, "outside": self.outside}
        return found

    def passage(self, at: Approach, of_mass: bool, exchange: Array) -> Passage:
        to_values, to_mass = at.through(exchange)
        rate = to_mass if of_mass else to_values
        entering = {"inflow": rate, "outside": exchange * rate}
        return Passage(exchange * to_values, {k: entering[k] for k in entering if k in self.given})


@dataclass(frozen=True, eq=False)
class Mixed(Side):
    """Each place is of the first kind whose formula is true there. Any other place reflects."""

    kinds: tuple[tuple[str, Side], ...]
    keeps_mass = is_level = is_plain = False

    @property
    def parts(self) -> list[tuple[str | None, Side]]:
        found: list[tuple[str | None, Side]] = []
        earlier = ""
        for where, side in self.kinds:
            found.append((f"({where}) and 1{earlier}", side))
            earlier += f" and not ({where})"
        return found

    def accounts(self, name: str) -> list[str]:
        return [f"{name}: {where}" for where, _ in self.kinds]

    def __repr__(self) -> str:
        return repr(dict(self.kinds))


def _same(first: Any, second: Any) -> bool:
    if is_labelled(first) or is_labelled(second):
        return is_labelled(first) and first.equals(second)
    if hasattr(first, "ndim") and hasattr(second, "ndim"):
        return np.array_equal(to_numpy(first), to_numpy(second))
    return type(first) is type(second) and first == second
