"""A solution's snapshots as a GIF. Pillow writes it, so no video encoder is needed."""

import base64
import io
import math
from dataclasses import dataclass, field
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from PIL import Image

from ..arguments import check_number, require
from ..files import new_file
from . import check_plot
from .figures import PAINTERS
from .layers import Drawable, Layer, layer_rows, symbol, value_range
from .slices import sliced

MAX_FRAMES = 500
_KINDS = ("field", "contour", "surface")
_BLOWN_UP = 1e3  # growth past which one scale would hide how it began


@dataclass(frozen=True)
class Animation:
    """A GIF, which shows itself in a notebook."""

    gif: bytes = field(repr=False)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        require(Path(path).suffix.lower() == ".gif", "path", str(path), "End it in .gif.")
        with new_file(path, overwrite) as file:
            file.write(self.gif)

    def _repr_html_(self) -> str:
        data = base64.b64encode(self.gif).decode()
        return f'<img alt="The solution through time" src="data:image/gif;base64,{data}">'


def animate(
    solution: Drawable,
    path: str | PathLike[str] | None,
    overwrite: bool,
    *,
    kind: str = "field",
    fps: float = 12,
    field: int | str | None = None,
    x: float | None = None,
    y: float | None = None,
    z: float | None = None,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
) -> Animation:
    check_plot("kind", kind, solution.grid.ndim, _KINDS)
    check_number("fps", fps, 0.1, 50)
    if math.isinf(solution.t):
        raise ValueError("A steady state does not move. Use plot, or solve with times=30, say.")
    if not 2 <= len(solution.times) <= MAX_FRAMES:
        raise ValueError(
            f"An animation needs 2 to {MAX_FRAMES} snapshots, and this solution has "
            f"{len(solution.times)}. Solve with times=30, say."
        )
    times = sorted(solution.times, key=lambda t: -abs(t - solution.t))
    shown = sliced([solution], None, x=x, y=y, z=z)
    scenes = [layer_rows(shown.solutions, shown.names, kind, field, t) for t in times]
    ranges = _ranges(scenes)
    painter, label = PAINTERS[len(shown.axes)](kind, cmap, vmin, vmax, shown.axes), symbol(solution)
    figure = Figure(layout=ConstrainedLayoutEngine(rect=(0.03, 0, 0.94, 1)))  # labels may grow
    canvas = FigureCanvasAgg(figure)
    axes = painter.layout(scenes[0]).new_axes(figure)
    painter.set_range(*ranges[0])
    painter.add_key(axes, label)
    frames = []
    for t, scene, limits in zip(times, scenes, ranges, strict=True):
        for ax in axes:
            for artist in (*ax.images, *ax.collections, *ax.lines, *ax.patches, *ax.texts):
                artist.remove()
        painter.set_range(*limits)
        painter.draw(axes, scene, label)
        figure.suptitle(f"t = {t:.3g}", fontsize="medium")
        canvas.draw()
        figure.set_layout_engine("none")  # the first frame's layout holds, so nothing jitters
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    delays = [round(1000 / fps)] * (len(frames) - 1) + [max(1000, round(1000 / fps))]
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=delays, loop=0)
    animation = Animation(file.getvalue())
    if path is not None:
        animation.save(path, overwrite=overwrite)
    return animation


def _ranges(scenes: list[list[list[Layer]]]) -> list[tuple[float, float]]:
    """One for all frames; but if the solution blows up, they grow with it."""
    each = np.array([value_range(list(chain(*scene))) for scene in scenes])
    lows, highs = np.minimum.accumulate(each[:, 0]), np.maximum.accumulate(each[:, 1])
    sizes = np.maximum(-lows, highs)
    if 0 < _BLOWN_UP * sizes[np.argmax(sizes > 0)] < sizes[-1]:
        return list(zip(lows, highs, strict=True))
    return [(lows[-1], highs[-1])] * len(scenes)
