"""Whether a model leaves white noise behind."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import gamma

from pde_nn.fitting.likelihood import JUMP
from pde_nn.fitting.series import Series

CHANCE = 1e-3  # of a false alarm
LEAST_MEMORY = 0.25
TOLERATED = 1.15  # a factor on a variance


def misfit(residuals: np.ndarray, names: tuple[str, ...], fitted: float) -> str | None:
    """White noise has unit power in every band of its spectrum. That tests all lags at once.

    The directions that were `fitted` to each coordinate may take some power away.
    """
    least, message = CHANCE / residuals.size, None
    for name, column in zip(names, residuals.T, strict=True):
        column = column[np.isfinite(column)]
        for width, powers in _bands(column):
            low = max(1 - fitted / width, 1e-300) / TOLERATED
            chances = np.minimum(
                gamma.sf(width * powers / TOLERATED, width), gamma.cdf(width * powers / low, width)
            )
            if chances.min() < least:
                least, band = chances.min(), chances.argmin()
                period = len(column) / (width * (band + 0.5) + 0.5)
                where = f" at periods near {period:.0f} rows" * (len(powers) > 1)
                message = (
                    f"The model misses something in {name!r}: its residuals have "
                    f"{powers[band]:.2g} times the power that they should{where}. F, G and their "
                    "errors may be off."
                )
    return message


def _bands(values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The mean power in bands of each width. Jumps count only in the widest, which is all."""
    yield len(values) // 2, np.square(values).mean(keepdims=True)
    powers, width = np.abs(np.fft.rfft(values.clip(-JUMP, JUMP))[1:-1]) ** 2 / len(values), 1
    while len(powers) > 1:
        yield width, powers
        powers, width = powers[: len(powers) // 2 * 2].reshape(-1, 2).mean(axis=1), 2 * width


def forgetfulness(series: Series) -> str | None:
    """Rows that are strangers leave white residuals under models that differ wildly."""
    ranks = pd.DataFrame(series.values).rank()
    memory = ranks.corrwith(ranks.shift()[~series.first]).abs()
    if not (memory < LEAST_MEMORY).all():
        return None
    return (
        f"Successive rows correlate by only {memory.max():.2f}, so fast dynamics cannot be told "
        "from errors of measurement. F and G may be far off. Sample more often."
    )


def are_breaks(after_gaps: np.ndarray) -> bool:
    """Whether the rows after gaps surprise so much that the gaps must part separate records."""
    squares = np.square(after_gaps[np.isfinite(after_gaps)].clip(-JUMP, JUMP))
    return bool(len(squares) and squares.mean() > 1.5 + 4 / len(squares) ** 0.5)
