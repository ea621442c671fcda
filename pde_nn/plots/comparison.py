"""Figures that set runs side by side. Each value is a list with one number for each seed."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from pde_nn.training.result import BLUE, GREEN, ORANGE

Seeds = Sequence[float]
STYLES = ((BLUE, "o"), (ORANGE, "s"), (GREEN, "^"), ("#CC79A7", "D"), ("#E69F00", "v"))
COVERED = 2


def accuracies(panels: Mapping[str, Mapping[str, Seeds]]) -> Figure:
    """A panel for each test set, a row for each method, and a dot for each seed."""
    names = list(next(iter(panels.values())))
    size = (1.8 + max(1.6 * len(panels), 5), 1.1 + 0.27 * len(names))
    figure = Figure(size, layout="constrained")
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for ax, (title, methods) in zip(axes, panels.items(), strict=True):
        for row, name in enumerate(names):
            seeds = methods[name]
            ax.plot(seeds, [row] * len(seeds), "o", color=BLUE, markersize=5, alpha=0.7)
        ax.grid(axis="y", color="0.9")
        ax.margins(x=0.12)
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        _title(ax, title)
    axes[0].set_yticks(range(len(names)), names, parse_math=False)
    axes[0].set_ylim(len(names) - 0.5, -0.5)
    figure.supxlabel("accuracy, % (a dot for each run)", fontsize="medium")
    return figure


def fixed_against_learned(values: Mapping[str, Mapping[str, Any]]) -> Figure:
    """`values[corruption]` holds the seeds of `"learned"`, and of each σ under `"fixed"`."""
    across = 5
    down = -(-len(values) // across)
    figure = Figure((11, 0.8 + 1.8 * down), layout="constrained")
    for place, (title, panel) in enumerate(values.items(), start=1):
        ax = figure.add_subplot(down, across, place)
        means = [fmean(seeds) for seeds in panel["fixed"].values()]
        ax.plot(list(panel["fixed"]), means, color=BLUE, label="constant σ")
        for sigma, seeds in panel["fixed"].items():
            ax.plot([sigma] * len(seeds), seeds, "o", color=BLUE, markersize=3)
        ax.axhline(fmean(panel["learned"]), color=ORANGE, linestyle="--", label="learned σ")
        ax.axhspan(min(panel["learned"]), max(panel["learned"]), color=ORANGE, alpha=0.15, lw=0)
        ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        _title(ax, title.replace("_", " "))
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.supxlabel("constant σ (dots, and the band: single runs)", fontsize="medium")
    figure.supylabel("accuracy over the five severities, %", fontsize="medium")
    return figure


def coverage(
    epochs: Sequence[int], ratios: Mapping[str, Sequence[Sequence[Any]]], places: Sequence[str] = ()
) -> Figure:
    """`ratios[shift]` holds, for each epoch, the ratio at each place; by default, each stage."""
    figure = Figure((2.4 + 2.9 * len(ratios), 3.2), layout="constrained")
    axes = figure.subplots(1, len(ratios), sharey=True, squeeze=False)[0]
    for ax, (title, table) in zip(axes, ratios.items(), strict=True):
        names = places or [f"stage {number + 1}" for number in range(len(table[0]))]
        for name, line, (colour, marker) in zip(names, np.array(table, float).T, cycle(STYLES)):
            ax.semilogy(epochs, line, marker + "-", color=colour, ms=4, label=name)
        ax.axhline(COVERED, color="0.3", linestyle=":", label=f"{COVERED}σ")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.set_xlabel("epoch")
        _title(ax, title.replace("_", " "))
    low, high = ax.get_ylim()
    ticks = [m * 10.0**e for e in range(-6, 9) for m in (1, 2, 5) if low <= m * 10.0**e <= high]
    if 1 < len(ticks) < 12:
        ax.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.yaxis.set_minor_formatter(NullFormatter())
    axes[0].set_ylabel("mean |h′ − h| / mean σ")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def _title(ax: Axes, text: str) -> None:
    ax.set_title(text, fontsize="medium", parse_math=False)
