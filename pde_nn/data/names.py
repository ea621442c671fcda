"""Matching the names of columns, classes and categories as people retype them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from difflib import get_close_matches

from pde_nn.data.options import some, warn


def fold(name: str) -> str:
    """A name without the differences of case and spacing that retyping brings."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def fold_number(name: str) -> str:
    """Like `fold`, and 400.0 is 400."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", fold(name))


def _spellings(names: Iterable[str], key: Callable[[str], str] = fold) -> dict[str, list[str]]:
    """The names, grouped by what they fold to."""
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups


def respelt(names: Collection[str], known: Iterable[str]) -> list[str]:
    """Each name as `known` spells it. Single letters stay: "a" and "A" may well be two things."""
    groups = _spellings(name for name in known if len(name) > 1)
    alike = {name: groups[fold(name)] for name in set(names)}
    return [alike[name][0] if len(alike[name]) == 1 else name for name in names]


def warn_if_alike(names: Iterable[str], what: str) -> None:
    groups = _spellings((name for name in names if len(name) > 1), lambda n: fold(n).rstrip("."))
    if alike := sorted(name for group in groups.values() if len(group) > 1 for name in group):
        warn(f"{what} {some(alike)} are kept apart. Spell them alike if they mean the same.")


def find_columns(wanted: Iterable[str], header: Sequence[str], source: str) -> list[str]:
    """Each wanted name as the header has it; an exact match beats one in another case."""
    groups, found = _spellings(header, fold_number), {}
    for name in wanted:
        if not (alike := groups[fold_number(name)]):
            nearest = get_close_matches(name, header, n=1)
            hint = f"Is it {nearest[0]!r}?" if nearest else "Add it, or correct the name."
            raise ValueError(f"{source} has no column {name!r}, only {some(header)}. {hint}")
        match, *others = [own for own in alike if own == name] or alike
        if others or match in found:
            raise ValueError(f"{source} has no single column for {name!r}. Give each its own name.")
        found[match] = name
    return list(found)
