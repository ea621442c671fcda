"""Small two-class sets in the plane, generated on request."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pde_nn.data.dataset import Data, Split

TEST_POINTS = 2000

Sampler = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def _moons(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, np.pi, len(y))
    upper = np.column_stack([np.cos(angle) - 0.5, np.sin(angle) - 0.25])
    return upper * (1 - 2 * y)[:, None] + rng.normal(0, 0.15, upper.shape)


def _circles(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi, len(y))
    ring = np.column_stack([np.cos(angle), np.sin(angle)])
    return ring * (1 - 0.5 * y)[:, None] + rng.normal(0, 0.1, ring.shape)


def _spirals(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    radius = np.sqrt(rng.uniform(0.02, 1, len(y)))
    angle = 3 * np.pi * radius + np.pi * y
    arm = 2 * radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return arm + rng.normal(0, 0.08, arm.shape)


def _two_scale(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two wide, overlapping blobs on the left; four thin stripes on the right."""
    index = np.arange(len(y))
    blobs = rng.normal(np.column_stack([np.full(len(y), -1.5), 1.4 * y - 0.7]), 0.45)
    stripe = y + 2 * (index // 4 % 2)
    centres = np.column_stack([np.full(len(y), 1.5), 0.45 * stripe - 0.675])
    stripes = rng.normal(centres, (0.3, 0.05))
    return np.where((index // 2 % 2 == 0)[:, None], blobs, stripes)


def _clouds_and_spirals(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two clouds that overlap heavily on the left; two thin spirals of two turns on the right."""
    clouds = rng.normal(np.column_stack([np.full(len(y), -1.6), 0.7 * y - 0.35]), 0.45)
    radius = np.sqrt(rng.uniform(0.02, 1, len(y)))
    angle = 4 * np.pi * radius + np.pi * y
    arms = rng.normal(
        np.column_stack([1.2 + radius * np.cos(angle), radius * np.sin(angle)]), 0.015
    )
    return np.where((np.arange(len(y)) // 2 % 2 == 0)[:, None], clouds, arms)


def two_scale_jitter(x: Any) -> Any:
    """Gaussian jitter of 0.4 on the left half of the plane and 0.04 on the right."""
    import torch

    return x + torch.where(x[:, :1] < 0, 0.4, 0.04) * torch.randn_like(x)


TOY_SETS: dict[str, tuple[Sampler, int]] = {
    "moons": (_moons, 300),
    "circles": (_circles, 300),
    "spirals": (_spirals, 400),
    "two-scale": (_two_scale, 120),
    "clouds-and-spirals": (_clouds_and_spirals, 800),
}


def make_toy_set(name: str, seed: int | None) -> Data:
    sampler, train_points = TOY_SETS[name]
    rng = np.random.default_rng(seed)

    def draw(count: int) -> Split:
        y = np.arange(count, dtype=np.int64) % 2
        return Split(sampler(y, rng).astype(np.float32), y)

    prior = two_scale_jitter if name == "two-scale" else None
    return Data(name, ("0", "1"), draw(train_points), draw(TEST_POINTS), prior=prior)
