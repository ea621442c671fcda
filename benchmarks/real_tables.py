"""The default model on real tables of over 5,000 rows, beside boosted trees and an MLP.

The argument is a folder that holds these files of Rdatasets (vincentarelbundock/Rdatasets, under
csv/): ggplot2/diamonds.csv, Ecdat/HI.csv and modeldata/hotel_rates.csv. Each is split 80 to 20.
"""

import sys
from pathlib import Path

import pandas as pd
import torch
from common import record
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from vector_accuracy import SIDES, measure

from tests.references.vector_sets import drawn, thin_margin

SEEDS = range(3)
# The label, and the columns that are identifiers, sampling weights or all but name the label.
TABLES = {
    "diamonds": ("cut", []),
    "HI": ("whi", ["wght"]),
    "hotel_rates": (
        "market_segment",
        ["country", "agent", "company", "arrival_date", "distribution_channel"],
    ),
}


def from_file(path, label, ignored):
    table = pd.read_csv(path, index_col=0).drop(columns=ignored).dropna()
    y = pd.factorize(table.pop(label), sort=True)[0]
    x = pd.get_dummies(table).to_numpy(float)

    def draw(seed):
        parts = train_test_split(x, y, test_size=0.2, stratify=y, random_state=seed)
        return tuple(parts[::2]), tuple(parts[1::2])

    return draw


def by_trees(train, test, seed):
    peer = HistGradientBoostingClassifier(early_stopping=True, random_state=seed)
    return {"": 100 * peer.fit(*train).score(*test)}


def by_mlp(train, test, seed):
    network = MLPClassifier((64,) * 3, early_stopping=True, random_state=seed)
    return {"": 100 * make_pipeline(StandardScaler(), network).fit(*train).score(*test)}


if __name__ == "__main__":
    torch.set_num_threads(1)
    sets = {n: from_file(Path(sys.argv[1], f"{n}.csv"), *how) for n, how in TABLES.items()}
    sides = {side: SIDES[side] for side in ("pde+", "control", "logistic")}
    sides |= {"MLP": by_mlp, "boosted trees": by_trees}
    rows = {}
    for name, draw in (sets | {"thin margin": drawn(thin_margin, 5000)}).items():
        rows[name] = measure(draw, sides, SEEDS)
        print(name, {key: value["mean"] for key, value in rows[name].items()}, flush=True)
        record("vectors/real-tables", {"seeds": list(SEEDS), "sets": rows}, show=False)
