"""Run in a lesson's kernel before the lesson: it cuts the network off, and reads every figure."""

import re
import sys

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.text import Text

from pde_nn.solvers import progress

FAULTS = set()


def names_no_split(text):
    """Whether it gives an accuracy, and does not say on which points."""
    return re.search("%|accuracy", text) and not re.search("train|validation|test", text.lower())


def faults_of(figure):
    charts = [ax for ax in figure.axes if len(ax.get_xticks())]  # not the photographs
    fields = [image for ax in charts for image in ax.images]
    bars = {(image.get_clim(), image.cmap.name) for image in fields if image.colorbar}
    for image in fields:
        (low, high), values = image.get_clim(), image.get_array()
        if ((low, high), image.cmap.name) not in bars:
            yield "a field has no colour bar"
        if max(low - values.min(), values.max() - high) > (high - low) / 100:
            yield "a field passes its colour bar"
    has_legend = figure.legends or any(ax.get_legend() for ax in charts)
    for ax in charts:
        if not ax.get_xlabel():
            yield "an axis has no label"
        curves = [] if ax.images else [c for c in ax.lines if c.get_transform() is ax.transData]
        if len({str(curve.get_color()) for curve in curves}) > 1 and not has_legend:
            yield "several curves have no legend"
        low, high = ax.get_ylim()
        if any(y < low - 1e-9 or y > high for curve in curves for y in curve.get_xydata()[:, 1]):
            yield "a curve leaves its axes"
    yield from (
        f"{text.get_text()!r} names no split"
        for text in figure.findobj(Text)
        if names_no_split(text.get_text())
    )


def watch():
    progress.LONG = float("inf")  # what a lesson prints must not hang on the machine's speed
    print_figure = FigureCanvasBase.print_figure

    def read_and_print(canvas, *arguments, **options):
        title = canvas.figure.axes[0].get_title()
        FAULTS.update(f"{title}: {fault}" for fault in faults_of(canvas.figure))
        return print_figure(canvas, *arguments, **options)

    def stay_offline(event, _):
        if event in ("socket.getaddrinfo", "urllib.Request"):
            raise OSError("A lesson must run offline.")

    FigureCanvasBase.print_figure = read_and_print
    sys.addaudithook(stay_offline)
