"""Colours and lettering that all pictures share."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps

LAND, OVERFLOW = "#b8a284", "magenta"


def curve_styles(count: int, cmap: Any = None) -> list[dict[str, Any]]:
    """They differ in dash as well as in colour, for colour-blind eyes."""
    colours = colormaps.get_cmap(cmap or "viridis")(np.linspace(0, 0.85, count))
    dashes = ("-", "--", "-.", ":")
    return [{"color": colour, "linestyle": dashes[k % 4]} for k, colour in enumerate(colours)]


def add_legend(ax: Any, lines: Sequence[Any], labels: Sequence[str], **options: Any) -> None:
    if any(labels):
        for text in ax.legend(lines, [wrapped(label) for label in labels], **options).get_texts():
            text.set_parse_math(False)


def add_title(ax: Any, title: str) -> None:
    if title:  # otherwise the user's own stays
        ax.set_title(wrapped(title), parse_math=False, fontsize="medium")


def note_overflow(ax: Any, overflowed: np.ndarray) -> None:
    if overflowed.any():
        note = f"overflowed in {overflowed.sum():,} of {overflowed.size:,} cells"
        box = {"facecolor": "white", "edgecolor": OVERFLOW}
        write = ax.text2D if ax.name == "3d" else ax.text
        write(0.5, 0.05, note, transform=ax.transAxes, ha="center", fontsize="small", bbox=box)


def wrapped(text: str) -> str:
    return textwrap.fill(text, 34, max_lines=3, placeholder="…")
