"""Draw docs/figures/fish-density.png: a fitted SDE's stationary law beside the data's histogram.

    python benchmarks/fish_density.py FISH.csv

docs/trajectories.md says where the fish come from. The fit sees only transitions, so the histogram
is a check on it. Distances are total variation: the share of the mass that is in other bins.
"""

import argparse
from pathlib import Path

import numpy as np
from common import record
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

import pde_nn

FIGURE = Path(__file__).parent.parent / "docs" / "figures" / "fish-density.png"
DT, BINS, CELLS_A_BIN = 0.12, 20, 8
WINDOW = (-1, 1), (-1, 1)
# Twice as wide as the bins reach, since nothing tells the fit that a polarisation is at most 1.
GRID = pde_nn.Grid((-2, 2), (-2, 2), 2 * BINS * CELLS_A_BIN)
RINGS = np.linspace(0, 1.5, 31)


def histogram(points, weights=None):
    """The share in each bin, and last the share that is in none."""
    weights = np.ones(len(points)) if weights is None else weights
    shares = np.histogram2d(*points.T, BINS, WINDOW, weights=weights / weights.sum())[0]
    return np.append(shares, 1 - shares.sum())


def distance(first, second):
    return round(float(np.abs(first - second).sum() / 2), 3)


def stationary_law(series, sigma):
    layer = pde_nn.fit_sde(series, DT, sigma=sigma)
    law = pde_nn.steady_state(pde_nn.as_equation(layer, density="hypot(x, y) < 0.5"), GRID)
    return law.u.ravel() / law.u.sum()


def draw(points, cells, laws, distances):
    figure = Figure((12, 3.1), layout="constrained")
    *maps, rings = figure.subplots(1, 4)
    panels = {"The fish": histogram(points)}
    panels |= {f"{k} G: distance {distances[k]:.2f}": histogram(cells, laws[k]) for k in laws}
    scale = PowerNorm(0.5, 0, panels["The fish"].max() * (BINS / 2) ** 2)
    for ax, (title, shares) in zip(maps, panels.items(), strict=True):
        density = shares[:-1].reshape(BINS, BINS) * (BINS / 2) ** 2
        image = ax.imshow(density.T, origin="lower", extent=np.ravel(WINDOW), norm=scale)
        ax.set(title=title[0].upper() + title[1:], xlabel="$m_x$", ylabel="$m_y$")
        ax.locator_params(nbins=4)
        ax.label_outer()
    figure.colorbar(image, ax=maps, label="density", pad=0.02)
    rings.hist(np.hypot(*points.T), RINGS, density=True, color="0.8", label="the fish")
    for (name, law), dash in zip(laws.items(), ("-", "--"), strict=True):
        shares = np.histogram(np.hypot(*cells.T), RINGS, weights=law)[0]
        rings.plot(RINGS[1:] - RINGS[1] / 2, shares / RINGS[1], dash, label=f"{name} G")
    rings.set(title="Polarisation", xlabel="|m|", ylabel="density", xlim=RINGS[[0, -1]])
    rings.legend(frameon=False, fontsize="small")
    figure.savefig(FIGURE, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("fish", help="two columns, a row every 0.12 s")
    series = np.genfromtxt(parser.parse_args().fish, delimiter=",")
    points = series[np.isfinite(series).all(1)]
    cells = np.reshape(GRID.mesh(), (2, -1)).T
    laws = {sigma: stationary_law(series, sigma) for sigma in ("learned", "constant")}
    distances = {k: distance(histogram(points), histogram(cells, laws[k])) for k in laws}
    draw(points, cells, laws, distances)
    outside = np.hypot(*cells.T) > 1
    result = {
        "rows": len(points),
        "bins": [BINS, BINS],
        "total_variation": distances,
        "between_halves_of_the_data": distance(*map(histogram, np.array_split(points, 2))),
        "mass_beyond_the_unit_disc": {k: round(float(laws[k][outside].sum()), 3) for k in laws},
    }
    record("trajectories/stationary", result)
