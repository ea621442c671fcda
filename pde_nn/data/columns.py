"""Finding a table's columns by name."""

import unicodedata
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from pde_nn.data.options import Options, some


def fold(name: str) -> str:
    """A name without the differences of case and spacing that retyping brings."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def find_columns(wanted: Sequence[str], header: Sequence[str], source: str) -> list[int]:
    """Where each wanted name stands in the header; an exact match beats one in another case."""
    exact: dict[str, list[int]] = {}
    folded: dict[str, list[int]] = {}
    for place, name in enumerate(header):
        exact.setdefault(name, []).append(place)
        folded.setdefault(fold(name), []).append(place)
    places = []
    for name in wanted:
        found = exact.get(name) or folded.get(fold(name))
        if not found:
            nearest = get_close_matches(name, header, n=1)
            hint = f"Is it {nearest[0]!r}?" if nearest else "Add it, or correct the name."
            raise ValueError(f"{source} has no column {name!r}, only {some(header)}. {hint}")
        if len(found) > 1 or found[0] in places:
            raise ValueError(f"{source} has no single column for {name!r}. Give each its own name.")
        places.append(found[0])
    return places


def choose_columns(
    header: Sequence[str],
    wanted: Sequence[str] | None,
    options: Options,
    source: str,
    likely: Collection[int] = (),
) -> tuple[list[int], int]:
    """The places of the features (`wanted`, or else all that are left) and of the label.

    Unless the options name it, the label is the column called so, or else the last of the
    `likely` ones, or else the last.
    """
    # Where the features are given, no other column is read, and an ignored one may be absent.
    ignore = [name for name in options.ignore if not wanted or name in header]
    ignored = find_columns(ignore, header, source)
    features = find_columns(wanted or (), header, source)
    free = sorted(set(range(len(header))) - {*ignored, *features})
    if options.label is not None:
        (label,) = find_columns([options.label], header, source)
    elif any(fold(header[place]) == "label" for place in free):
        (label,) = find_columns(["label"], header, source)
    else:
        label = max(free, key=lambda place: (place in likely, place), default=-1)
    features = features or [place for place in free if place != label]
    if not features or label < 0 or label in features:
        raise ValueError(
            f"{source} has the columns {some(header)}. It needs at least one feature, and a "
            "column of labels besides."
        )
    return features, label
