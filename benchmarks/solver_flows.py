"""The problems of solver_default.py, each with its answer. Some are formulas, some functions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import solver_references as references
from numpy import cos, exp, hypot, pi, sin

ROTATION = [[0, -1], [1, 0]]


@dataclass(frozen=True)
class Flow:
    velocity: Any
    sigma: Any
    terminal: Any
    answer: Callable  # of (σ, cell centres along x, along y)
    window: tuple[float, float] = (-1, 1)
    boundary: str = "open"


def centres(window, cells):
    return window[0] + (np.arange(cells) + 0.5) * (window[1] - window[0]) / cells


def on_torus(velocity, sigma, terminal, nodes, start=None, window=(0, 2 * pi), boundary="periodic"):
    """A flow of period 2π. `start` gives the terminal values where sampling them would not do."""

    @cache
    def solved():
        torus = references.Torus(nodes)

        def at(field, t):
            return field(*(torus.x, torus.y, t)[: field.__code__.co_argcount])

        def coefficients(t):
            noise = at(sigma, t) if callable(sigma) else sigma
            return *at(velocity, t), *(noise if isinstance(noise, tuple) else (noise, noise))

        return torus.solve(coefficients, start(torus) if start else at(terminal, 1))

    return Flow(velocity, sigma, terminal, lambda _, x, y: solved()(x, y), window, boundary)


def gyres(x, y, t):
    """Shadden's double gyre, fitted into the unit square."""
    sway = 0.25 * sin(2 * pi * t)
    f, slope = 4 * sway * x**2 + (2 - 4 * sway) * x, 4 * sway * x + 1 - 2 * sway
    return -0.25 * sin(pi * f) * cos(pi * y), 0.5 * cos(pi * f) * sin(pi * y) * slope


def dye(x, y):
    return cos(pi * x) * cos(2 * pi * y)


def double_well(sigma, x, y):
    across = references.on_a_line(lambda x: x - x**3, sigma, np.tanh, x)
    return np.outer(across, references.on_a_line(np.negative, sigma, cos, y))


FLOWS = {
    "disc": Flow(
        "-y, x", 0, "hypot(x - 0.4, y) < 0.3", partial(references.turned_disc, (0.4, 0), 0.3)
    ),
    "bump": Flow(
        "-y, x",
        0,
        "exp(-((x - 0.4)^2 + y^2) / 0.08)",
        partial(references.linear_bump, ROTATION, (0.4, 0), 0.04),
    ),
    "swirl": on_torus(
        lambda x, y: (sin(y) + cos(x) / 2, cos(x) + sin(y) / 2),
        lambda x, y: 0.3 * (1 + sin(x) * cos(y) / 2),
        lambda x, y: sin(2 * x) * cos(3 * y) + exp(cos(x - y) - 1),
        nodes=105,
    ),
    # These two were far slower than their neighbours in the first release.
    "double well": Flow("x - x^3, -y", 0.7, "tanh(x) * cos(y)", double_well, (-3, 3)),
    "unequal noise": Flow(
        "1.7*x + 0.7*y, -1.6*x",
        (3, 0.02),
        "exp(-x^2 - y^2)",
        partial(references.linear_bump, [[1.7, 0.7], [-1.6, 0]], (0, 0), 0.5),
    ),
}

# The solver was not tuned on these.
FURTHER = {
    "travelling waves": on_torus(
        lambda x, y, t: (1 + sin(y - 3 * t), 0.8 * cos(2 * x + 2 * t)),
        lambda x, y, t: 0.15 + 0.1 * sin(x + y - 4 * t),
        lambda x, y: exp(sin(x) + cos(2 * y) - 2),
        nodes=135,
    ),
    # Everything mirrors smoothly in the walls, so the periodic answer is also the reflecting one.
    "cells between walls": on_torus(
        lambda x, y: (sin(2 * x) * cos(2 * y), -cos(2 * x) * sin(2 * y)),
        lambda x, y: (0.2 + 0.1 * cos(y), 0.15 + 0.05 * cos(2 * x)),
        lambda x, y: np.tanh(2 * cos(x) + cos(2 * y)),
        nodes=135,
        window=(0, pi),
        boundary="reflecting",
    ),
    "disc in a jet": on_torus(
        lambda x, y: (2 * exp(2 * cos(y - 3) - 2), 0.4 * sin(x)),
        lambda x, y: 0.2 + 0.08 * cos(x + y),
        lambda x, y: hypot(x - 3.3, y - 2.6) < 1.1,
        nodes=165,
        start=lambda torus: torus.disc((3.3, 2.6), 1.1),
    ),
    "front in a saddle": Flow(
        "0.8*x + 0.3*y, -0.8*y",
        (0.1, 0.25),
        "0.6*x + 0.83*y > 0.1",
        partial(references.linear_half_plane, [[0.8, 0.3], [0, -0.8]], np.array([0.6, 0.83]), 0.1),
    ),
    "bump in a sink": Flow(
        "-x - 3*y, 3*x - 0.5*y",
        0.12,
        "exp(-((x - 0.2)^2 + (y + 0.1)^2) / 0.05)",
        partial(references.linear_bump, [[-1, -3], [3, -0.5]], (0.2, -0.1), 0.025),
    ),
    "swaying gyres": Flow(
        gyres, 0, dye, lambda _, x, y: references.traced(gyres, dye, x, y), (0, 1), "reflecting"
    ),
}
FLOWS |= FURTHER
NETWORK_WINDOW = (-2, 2), (-1.5, 1.5)
