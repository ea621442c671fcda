"""Finding a table's columns by name."""

import unicodedata
from collections.abc import Sequence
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


def choose_columns(header: Sequence[str], options: Options, source: str) -> tuple[list[int], int]:
    """The places of the features, and of the label: the column so named, or else the last."""
    ignored = find_columns(options.ignore, header, source)
    features = find_columns(options.columns or (), header, source)
    free = sorted(set(range(len(header))) - {*ignored, *features})
    if options.label is not None:
        (label,) = find_columns([options.label], header, source)
    elif any(fold(header[place]) == "label" for place in free):
        (label,) = find_columns(["label"], header, source)
    else:
        label = free[-1] if free else -1
    features = features or [place for place in free if place != label]
    if not features or label < 0 or label in features:
        raise ValueError(
            f"{source} has the columns {some(header)}. It needs at least one feature, and a "
            "column of labels besides."
        )
    return features, label
