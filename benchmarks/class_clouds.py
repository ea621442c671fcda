"""Draw docs/figures/class-clouds.gif: a trained network's classes as they flow apart.

Each class's training points, a little blurred, are a `density=` of the network's own equation.
"""

from pathlib import Path

import numpy as np
from common import record
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import Image
from scipy.ndimage import gaussian_filter

import pde_nn

FIGURE = Path(__file__).parent.parent / "docs" / "figures" / "class-clouds.gif"
GRID = pde_nn.Grid((-2.4, 2.4), (-1.6, 1.6), (192, 128))
BLUR, FRAMES = 0.06, 21
COLOURS = ("#0072b2", "#d55e00")


def cloud(points):
    counts = np.histogram2d(*points.T, GRID.shape, GRID.ranges, density=True)[0]
    return gaussian_filter(counts, BLUR / np.array(GRID.spacing))


def picture(densities, full):
    """Each class is an ink, whose depth grows as the root of its density."""
    depth = np.sqrt(densities.clip(0) / full).clip(0, 1).T[..., None]
    inks = 1 - np.array([to_rgb(colour) for colour in COLOURS])
    return (1 - depth * inks).prod(2)


def animate(solution, boundary):
    figure = Figure((4.8, 3.5), dpi=90, layout="constrained")
    canvas, ax = FigureCanvasAgg(figure), figure.subplots()
    image = ax.imshow(np.ones((2, 2, 3)), origin="lower", extent=np.ravel(GRID.ranges))
    ax.contour(GRID.x, GRID.y, boundary.T, [0.5], colors="0.3", linewidths=0.8, linestyles="--")
    keys = [ax.plot([], [], "s", color=colour)[0] for colour in COLOURS]
    keys += ax.plot([], [], "--", color="0.3", linewidth=0.8)
    ax.legend(keys, ["class 0", "class 1", "the head's boundary"], loc="lower left", fontsize=7)
    ax.set(xlabel="x", ylabel="y")
    frames = []
    for t, densities in zip(solution.times, solution.snapshots, strict=True):
        image.set_data(picture(densities, solution.snapshots[0].max()))
        ax.set_title(f"The density of each class at depth t = {t:.2f}", fontsize="medium")
        canvas.draw()
        figure.set_layout_engine("none")
        frame = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        frames.append(frame.quantize(64, Image.Quantize.FASTOCTREE))
    delays = [900] + [110] * (FRAMES - 2) + [1600]
    frames[0].save(FIGURE, save_all=True, append_images=frames[1:], duration=delays, loop=0)


if __name__ == "__main__":
    data = pde_nn.load_dataset("moons", seed=0)
    # The default head parts the classes by itself, and leaves the flow nothing to do.
    model = pde_nn.train(data, pde_nn.Continuous(head="linear"), seed=0, progress=False).model
    x, y = np.asarray(data.train.x), np.asarray(data.train.y)
    clouds = np.array([cloud(x[y == k]) for k in range(2)])
    solution = pde_nn.solve(pde_nn.as_equation(model, density=clouds), GRID, times=FRAMES)
    backward = pde_nn.as_equation(model)
    head = backward.terminal(*GRID.mesh())
    animate(solution, head[0])

    # The probability given to the right class, found from each end of the flow.
    area = np.prod(GRID.spacing)
    forward = (solution.u * head).sum((1, 2)) * area
    back = (clouds * pde_nn.solve(backward, GRID).u).sum((1, 2)) * area
    result = {
        "mass_in_window": solution.mass,
        "right_before_flow": (clouds * head).sum((1, 2)) * area,
        "right_by_density": forward,
        "right_by_terminal": back,
    }
    record("vectors/class-clouds", {name: each.round(4).tolist() for name, each in result.items()})
