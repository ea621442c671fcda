"""Data sets of vectors. Each is a function of a seed that returns (x, y) to train and to test."""

from functools import partial

import numpy as np
from sklearn import datasets
from sklearn.model_selection import train_test_split

TEST_POINTS = 3000


def drawn(sampler, count=1000, **options):
    def draw(seed):
        rng = np.random.default_rng(seed)
        return sampler(count, rng, **options), sampler(TEST_POINTS, rng, **options)

    return draw


def bundled(load):
    def split(seed):
        x, y = load(return_X_y=True)
        x, x_test, y, y_test = train_test_split(x, y, test_size=0.3, stratify=y, random_state=seed)
        return (x, y), (x_test, y_test)

    return split


def on_circle(radius, angle):
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def board(count, rng, cells, features=2, classes=2, idle=0):
    """`idle` more features say nothing of the class."""
    x = rng.uniform(-1, 1, (count, features + idle))
    return x, ((x[:, :features] + 1) * cells / 2).astype(int).sum(axis=1) % classes


def stripes(count, rng, angle=0.0):
    x = rng.uniform(-1, 1, (count, 2))
    return x, np.floor(4 * x @ [np.cos(angle), np.sin(angle)]).astype(int) % 2


def rings(count, rng):
    ring = rng.integers(4, size=count)
    x = on_circle((ring + 1) / 4, rng.uniform(0, 2 * np.pi, count))
    return rng.normal(x, 0.03), ring % 2


def spirals(count, rng, turns, arms=2, noise=0.015):
    y, radius = rng.integers(arms, size=count), np.sqrt(rng.uniform(0.02, 1, count))
    return rng.normal(on_circle(radius, 2 * np.pi * (turns * radius + y / arms)), noise), y


def gaussians(count, rng, share=0.5, features=2):
    y = (rng.random(count) < share).astype(int)
    x = rng.normal(size=(count, features))
    x[:, 0] += 1.5 * y
    return x, y


def blobs(count, rng, classes):
    y = rng.integers(classes, size=count)
    return rng.normal(on_circle(1.0, 2 * np.pi * y / classes), 0.4), y


def moons(count, rng, noise):
    return datasets.make_moons(count, noise=noise, random_state=rng.integers(2**31))


def beside_clouds(count, rng, fine):
    """Half of the points are overlapping clouds, and half lie to their right in `fine`."""
    x, y = fine(count, rng)
    clouds = rng.normal(np.column_stack([np.full(count, -1.6), 0.7 * y - 0.35]), 0.45)
    return np.where(rng.random((count, 1)) < 0.5, clouds, x + np.array([1.2, 0])), y


def mislabelled(count, rng, clean, share):
    x, y = clean(count, rng)
    return x, np.where(rng.random(count) < share, 1 - y, y)


def islands(count, rng):
    """A rare class, in five small discs."""
    x = rng.uniform(-1, 1, (count, 2))
    centres = on_circle(0.6, 2 * np.pi * np.arange(5) / 5)
    return x, (np.linalg.norm(x[:, None] - centres, axis=2).min(axis=1) < 0.15).astype(int)


def skewed(count, rng):
    """Long tails in unlike units, with a class that depends on the logarithms."""
    z = rng.normal(size=(count, 2))
    return np.exp(z) * [3e4, 0.01] + [1e5, 0], (z[:, 1] > np.sin(2.5 * z[:, 0])).astype(int)


def mixture(count, rng, features, informative):
    """Three classes of two clusters each. The clusters are the same in every draw."""
    x, y = datasets.make_classification(
        20_000, features, n_informative=informative, n_classes=3, random_state=0
    )
    rows = rng.choice(len(y), count, replace=False)
    return x[rows], y[rows]


def tiles(count, rng, side):
    """Each tile of a square is a class of its own."""
    x = rng.uniform(0, side, (count, 2))
    return x, x.astype(int) @ [side, 1]


def with_outliers(count, rng, clean):
    x, y = clean(count, rng)
    return np.where(rng.random((count, 1)) < 0.005, 20 * x, x), y


def find_diffusion_parameters(count, rng):
    """Answers on a scale of five, and yes or no, with a class that is only likely."""
    x = np.column_stack([rng.integers(5, size=(count, 4)), rng.integers(2, size=(count, 4))])
    odds = (x[:, 0] - 2) * (2 * x[:, 4] - 1) + 0.8 * (x[:, 1] - 2) + x[:, 5] - 0.5
    return x.astype(float), (rng.logistic(size=count) < odds).astype(int)


def cells(count, rng, seeds, classes):
    """The cells of a fixed Voronoi diagram, in a window that is long and far from the origin."""
    fixed = np.random.default_rng(0)
    centres, x = fixed.random((seeds, 2)), rng.random((count, 2))
    nearest = np.linalg.norm(x[:, None] - centres, axis=2).argmin(axis=1)
    return x * [400, 0.05] + [-9000, 3], fixed.integers(classes, size=seeds)[nearest]


def chirp(count, rng):
    x = rng.uniform(0, 1, (count, 2))
    return x, (x[:, 1] > 0.5 + 0.3 * np.sin(25 * x[:, 0] ** 2)).astype(int)


def core_and_halo(count, rng):
    y = (rng.random(count) < 0.7).astype(int)
    return rng.normal(size=(count, 2)) * (1 + 1.5 * y[:, None]), y


def shells(count, rng, features):
    x = rng.normal(size=(count, features))
    return x, np.digitize(np.linalg.norm(x, axis=1), [1.7, 2.4])


def thin_margin(count, rng):
    """The class lies in the small gap between two nearly equal features."""
    a, gap, *idle = rng.normal(size=(4, count))
    return np.column_stack([a, a + 0.1 * gap, *idle]), (np.abs(gap) > 0.67).astype(int)


FINE = {
    "4×4 board": drawn(board, cells=4),
    "6×6 board": drawn(board, cells=6),
    "8 stripes": drawn(stripes),
    "4 rings": drawn(rings),
    "3-turn spirals": drawn(spirals, turns=3),
    "slanted stripes": drawn(stripes, angle=0.6),
    "5-armed spiral": drawn(spirals, turns=1, arms=5),
    "rare islands": drawn(islands),
    "long tails": drawn(skewed),
    "4×4 board, 200 points": drawn(board, 200, cells=4),
    "8×8 board, 5,000 points": drawn(board, 5000, cells=8),
}
OVERLAPPING = {
    "2 Gaussians": drawn(gaussians),
    "2 Gaussians, 9 to 1": drawn(gaussians, share=0.1),
    "2 Gaussians, 200 points": drawn(gaussians, 200),
    "6 blobs": drawn(blobs, classes=6),
    "noisy moons": drawn(moons, 300, noise=0.3),
    "3×3 board, 15% mislabelled": drawn(mislabelled, clean=partial(board, cells=3), share=0.15),
}
MIXED = {
    "clouds and spirals": drawn(beside_clouds, fine=partial(spirals, turns=2)),
    "clouds and board": drawn(beside_clouds, fine=partial(board, cells=4)),
    "clouds and rings": drawn(beside_clouds, fine=rings),
}
TABLES = {
    "wine": bundled(datasets.load_wine),
    "breast cancer": bundled(datasets.load_breast_cancer),
    "digits": bundled(datasets.load_digits),
    "3×3×3 board": drawn(board, cells=3, features=3),
    "3×3 board, 4 idle features": drawn(board, cells=3, idle=4),
    "2 Gaussians, 10 features": drawn(gaussians, features=10),
    "clusters, 20 features": drawn(mixture, features=20, informative=8),
}
FURTHER = {
    "30 Voronoi cells, 4 classes": drawn(cells, seeds=30, classes=4),
    "chirp": drawn(chirp, 700),
    "5×5 board, 3 classes": drawn(board, 1500, cells=5, classes=3),
    "core and halo": drawn(core_and_halo),
    "clouds and stripes": drawn(beside_clouds, fine=partial(stripes, angle=1.0)),
    "shells, 5 features": drawn(shells, features=5),
    "iris": bundled(datasets.load_iris),
}
