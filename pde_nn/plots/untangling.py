"""An animation of two classes as a flow in the plane carries them apart."""

from typing import IO

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from pde_nn.models.plane import PlaneView
from pde_nn.plots.flow import COLOURS
from pde_nn.solvers import Grid

ARROWS = 15
FIRST_MS, FRAME_MS, LAST_MS = 900, 100, 2000


def write_untangling(
    file: IO[bytes], view: PlaneView, times: np.ndarray, states: np.ndarray, classes: np.ndarray
) -> None:
    """A GIF of `states`, which are (times, paths, samples, 2), over F and the head's border."""
    low, high = np.percentile(states, [0.1, 99.9], axis=(1, 2))
    across, up = zip(low.min(axis=0) - 0.2, high.max(axis=0) + 0.2, strict=True)
    figure = Figure((5.6, 5.4), dpi=90, layout="constrained")
    canvas, ax = FigureCanvasAgg(figure), figure.subplots()
    x, y = Grid(across, up, ARROWS).mesh()
    still = np.zeros_like(x)
    arrows = ax.quiver(x, y, still, still, color="0.75", angles="xy", scale_units="xy", scale=10)
    ax.contour(x, y, _lead(view, x, y), [0], colors="0.15", linewidths=1.2, linestyles="--")
    colours = np.tile(np.array(COLOURS)[classes], states.shape[1])
    dots = ax.scatter(states[0, ..., 0], states[0, ..., 1], s=7, c=colours, alpha=0.6, linewidths=0)
    ax.set(xlim=across, ylim=up, aspect="equal", xticks=[], yticks=[])
    ax.set_xlabel(f"{states.shape[1]} noisy paths from each sample. Arrows: F. Dashes: the head.")
    frames = []
    for t, state in zip(times, states, strict=True):
        dots.set_offsets(state.reshape(-1, 2))
        arrows.set_UVC(*view.drift((x, y), t))
        ax.set_title(f"dh = F dt + G dW, at depth t = {t:.2f}")
        canvas.draw()
        figure.set_layout_engine("none")
        frame = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        frames.append(frame.quantize(32, Image.Quantize.FASTOCTREE))
    delays = [FIRST_MS] + [FRAME_MS] * (len(frames) - 2) + [LAST_MS]
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=delays, loop=0)


def _lead(view: PlaneView, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The head's log-odds, which are linear, so that a coarse grid draws its border straight."""
    first, second = np.log(view.terminal((x, y)).clip(1e-30))
    return second - first
