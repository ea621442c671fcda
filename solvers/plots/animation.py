"""A solution's snapshots as a GIF. Pillow writes it, so no video encoder is needed."""

import base64
import io
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from ..arguments import check_name, check_number, require
from ..files import new_file
from .figures import Drawable, add_colorbar, colour_scale, draw, new_axes, panel_rows

MAX_FRAMES = 500
_KINDS = ("field", "contour", "surface")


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
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
) -> Animation:
    check_name("kind", kind, _KINDS)
    check_number("fps", fps, 0.1, 50)
    if not 2 <= len(solution.times) <= MAX_FRAMES:
        raise ValueError(
            f"An animation needs 2 to {MAX_FRAMES} snapshots, and this solution has "
            f"{len(solution.times)}. Solve with times=30, say."
        )
    times = sorted(solution.times, key=lambda t: -abs(t - solution.t))
    scenes = [[row[0] for row in panel_rows([solution], None, kind, field, t)] for t in times]
    scale = colour_scale([p.values for scene in scenes for p in scene], kind, cmap, vmin, vmax)
    figure = Figure(layout="constrained")
    canvas = FigureCanvasAgg(figure)
    axes = new_axes(figure, len(scenes[0]), min(len(scenes[0]), 4), kind == "surface")
    add_colorbar(axes, scale, "u")
    frames = []
    for t, scene in zip(times, scenes, strict=True):
        for ax, panel in zip(axes, scene, strict=True):
            for artist in (*ax.images, *ax.collections):
                artist.remove()
            draw(ax, panel, kind, scale)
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
