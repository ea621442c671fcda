"""A slider over pictures that are drawn beforehand.

It is plain HTML, and no widget. So it moves at once, needs no kernel, and survives being saved.
"""

import base64
import html
import io
import json
import math
from collections.abc import Callable, Iterable
from typing import Any

import matplotlib.pyplot as plt

# A viewer that runs no script drops the handlers, and so shows one picture under the note.
# JupyterLab would take the arrow keys for moves between cells.
PAGE = """<div class="pde-nn-slider">
<p><i>Run this cell to get its slider.</i></p>
<label hidden><input type="range" min="0" max="{last}"
 value="{index}" aria-label="{name}" style="width: 20em; vertical-align: middle"
 onkeydown="if (event.key.startsWith('Arrow')) event.stopPropagation()" oninput="
 const [caption, picture] = {frames}[this.value];
 this.nextElementSibling.textContent = caption;
 this.parentNode.parentNode.querySelector('img').src = picture"> <b>{caption}</b></label>
<div><img src="{picture}" alt="A figure for each {name}" style="max-width: 100%" onload="
 const [note, control] = this.parentNode.parentNode.children;
 note.hidden = true; control.hidden = false"></div>
</div>"""


class Slider:
    """The figure that `draw(value)` makes, for each of `values`. Leave it last in a cell."""

    def __init__(
        self, draw: Callable[[Any], object], name: str, values: Iterable[float], start: float
    ) -> None:
        values = list(values)
        if not (matches := [k for k, value in enumerate(values) if math.isclose(value, start)]):
            listed = ", ".join(f"{value:g}" for value in values)
            raise ValueError(f"The slider cannot start at {start}. Choose one of {listed}.")
        self._name, self._index = name, matches[0]
        self._frames = [(f"{name} = {value:g}", _png(draw, value)) for value in values]

    def __repr__(self) -> str:
        return f"<Figure at {self._frames[self._index][0]}>"

    def _repr_png_(self) -> bytes:
        return self._frames[self._index][1]

    def _repr_html_(self) -> str:
        frames = [
            (caption, f"data:image/png;base64,{base64.b64encode(png).decode()}")
            for caption, png in self._frames
        ]
        caption, picture = frames[self._index]
        return PAGE.format(
            name=html.escape(self._name),
            last=len(frames) - 1,
            index=self._index,
            frames=html.escape(json.dumps(frames)),
            caption=html.escape(caption),
            picture=picture,
        )


def _png(draw: Callable[[Any], object], value: Any) -> bytes:
    before = set(plt.get_fignums())
    try:
        draw(value)
        if set(plt.get_fignums()) == before:
            raise ValueError(f"draw({value:g}) made no figure. Begin it with panels(...).")
        png = io.BytesIO()
        plt.gcf().savefig(png, format="png")
        return png.getvalue()
    finally:
        for number in set(plt.get_fignums()) - before:
            plt.close(number)
