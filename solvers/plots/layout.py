"""The axes that a picture is drawn on: new ones, or the user's."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

PANEL = 3.1  # inches


@dataclass(frozen=True)
class Layout:
    count: int
    columns: int
    panel: tuple[float, float] = (PANEL, PANEL)
    beside: float = 0.0  # the width of a colour bar or a legend
    solid: bool = False

    def new_axes(self, figure: Figure) -> list[Any]:
        rows, (width, height) = math.ceil(self.count / self.columns), self.panel
        figure.set_size_inches(width * self.columns + self.beside, height * rows + 0.5)
        projection = "3d" if self.solid else None
        places = range(1, self.count + 1)
        return [figure.add_subplot(rows, self.columns, k, projection=projection) for k in places]

    def axes(self, ax: Any) -> list[Any]:
        if ax is None:
            import matplotlib.pyplot as plt

            return self.new_axes(plt.figure(layout="constrained"))
        axes = list(np.ravel(ax))
        if len(axes) != self.count:
            raise ValueError(
                f"ax holds {len(axes)} axes for {self.count} panel(s). Give one for each, or "
                "choose a single field with field=."
            )
        if any((each.name == "3d") != self.solid for each in axes):
            need = 'add_subplot(projection="3d")' if self.solid else "plain 2D axes"
            raise ValueError(f"ax has the wrong projection for this kind of plot. Use {need}.")
        return axes


def even_columns(count: int, most: int) -> int:
    """One more than `most` still fits in a single row."""
    return count if count <= most + 1 else math.ceil(count / math.ceil(count / most))
