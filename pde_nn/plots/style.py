"""What the pictures of F and G share."""

from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

NOISE = LinearSegmentedColormap.from_list("noise", ["#ffffff", "#bfe3d5", "#5bb89b", "#1b6b57"])
SPEED = LinearSegmentedColormap.from_list("speed", ["#ffffff", "#c9bde3"])
LIFT = LinearSegmentedColormap.from_list("lift", ["#e0b36a", "#ffffff", "#9d8cc9"])


def blank_figure(figure: Figure | None, width: float, height: float) -> Figure:
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure()
    figure.set(size_inches=(width, height), layout_engine="constrained")
    return figure
