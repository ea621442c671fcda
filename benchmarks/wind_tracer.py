"""Draw docs/figures/wind-tracer.png: a puff of tracer in measured winds, checked by particles.

The folder holds uwnd_mean.nc and vwnd_mean.nc, the NCEP/NCAR reanalysis's monthly means at 200 hPa,
which come with the examples of https://github.com/ajdawson/windspharm. Needs the extra `xarray`.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from scipy.ndimage import map_coordinates, spline_filter

import pde_nn

FIGURE = Path(__file__).parent.parent / "docs" / "figures" / "wind-tracer.png"
DAY, RADIUS = 86_400, 6.371e6
DEGREE = np.radians(RADIUS)  # in metres
MIXING = 2e5  # m²/s
CENTRE, WIDTH = (120.0, 15.0), 4.0  # in degrees: over Luzon
DAYS = (2, 6, 14)
LATITUDES = (-45, 60)
PARTICLES, PARTICLE_STEP, BIN = 100_000, DAY / 12, 15


def read_winds(folder: Path) -> tuple[xr.DataArray, xr.DataArray]:
    return tuple(xr.load_dataset(folder / f"{name}_mean.nc")[name] for name in ("uwnd", "vwnd"))


def equation(u: xr.DataArray, v: xr.DataArray) -> pde_nn.TransportEquation:
    """In degrees and seconds. The density is mass to a square degree."""
    u, v = (each.sel(latitude=slice(85, -85)) for each in (u, v))
    angle = np.radians(u.latitude)
    east, noise = DEGREE * np.cos(angle), np.sqrt(2 * MIXING)
    # Mixing on a sphere drifts towards the equator, where there is more room.
    velocity = u / east, (v - MIXING * np.tan(angle) / RADIUS) / DEGREE
    puff = f"exp(-((x-{CENTRE[0]})^2 + (y-{CENTRE[1]})^2) / {2 * WIDTH**2}) / (2*pi*{WIDTH**2})"
    sigma = noise / east, noise / DEGREE
    return pde_nn.TransportEquation(velocity, sigma, density=puff, end_time=DAYS[-1] * DAY)


def particles(u: xr.DataArray, v: xr.DataArray) -> np.ndarray:
    """Their (2, n) places on the last day, by Heun's method and SciPy's splines alone."""
    month = float((u.time[1] - u.time[0]) / np.timedelta64(1, "s"))
    splines = [
        [spline_filter(frame, mode="grid-wrap") for frame in each.values[:2]] for each in (u, v)
    ]

    def drift(place: np.ndarray, t: float) -> np.ndarray:
        index, angle = [(90 - place[1]) / 2.5, place[0] / 2.5], np.radians(place[1])
        east, north = (
            map_coordinates(a + t / month * (b - a), index, mode="grid-wrap", prefilter=False)
            for a, b in splines
        )
        return np.array([east / np.cos(angle), north - MIXING * np.tan(angle) / RADIUS]) / DEGREE

    rng, dt = np.random.default_rng(0), PARTICLE_STEP
    place = rng.normal(CENTRE, WIDTH, (PARTICLES, 2)).T
    for t in np.arange(0, DAYS[-1] * DAY, dt):
        kick = rng.normal(0, np.sqrt(2 * MIXING * dt) / DEGREE, place.shape)
        kick[0] /= np.cos(np.radians(place[1]))
        first = drift(place, t)
        place = place + kick + dt / 2 * (first + drift(place + kick + dt * first, t + dt))
    return place


def misplaced(tracer: xr.DataArray, places: np.ndarray) -> tuple[float, float]:
    """The share of the mass in another box than the particles', and what chance alone gives."""
    edges = np.arange(0, 361, BIN), np.arange(LATITUDES[0], LATITUDES[1] + 1, BIN)
    counted = np.histogram2d(places[0] % 360, places[1], edges)[0] / PARTICLES
    cells = len(tracer.x) // len(counted)
    solved = tracer.coarsen(x=cells, y=cells).mean().values * BIN**2
    chance = np.sqrt(2 / np.pi * counted / PARTICLES).sum()
    return np.abs(solved - counted).sum() / 2, chance / 2


def draw(snapshots: xr.DataArray, u: xr.DataArray, v: xr.DataArray) -> None:
    figure = Figure((7.5, 6.2), layout="constrained")
    axes = figure.subplots(len(DAYS), sharex=True)
    some = {"time": 0, "latitude": slice(None, None, 3), "longitude": slice(None, None, 4)}
    u, v = u.isel(some), v.isel(some)
    for ax, day, tracer in zip(axes, DAYS, snapshots, strict=True):
        image = ax.pcolormesh(
            tracer.x, tracer.y, tracer.T.clip(1e-6), norm=LogNorm(1e-5, 1e-2), cmap="YlOrRd"
        )
        ax.quiver(u.longitude, u.latitude, u, v, color="0.35", scale=1600, width=0.0015)
        ax.plot(*CENTRE, "k^")
        ax.set(title=f"Day {day}", ylabel="latitude", xlim=(0, 360), ylim=LATITUDES)
    axes[-1].set_xlabel("longitude")
    figure.colorbar(image, ax=axes, label="share of the tracer in a square degree", aspect=40)
    figure.savefig(FIGURE, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    winds = read_winds(parser.parse_args().folder)
    grid = pde_nn.Grid((0, 360), LATITUDES, (360, 105), ("periodic", "reflecting"))
    start = time.process_time()
    solution = pde_nn.solve(equation(*winds), grid, times=np.multiply(DAYS, DAY), progress=False)
    print(f"{solution.steps} steps in {time.process_time() - start:.1f} s of CPU time")
    print(f"mass - 1 = {solution.mass - 1:.1e}; least value {solution.u.min():.1e}")
    labelled = solution.to_xarray()
    draw(labelled.snapshots, *winds)
    gap, chance = misplaced(labelled.u, particles(*winds))
    print(f"{gap:.2%} lies in other {BIN}° boxes than the particles do; chance gives {chance:.2%}")
