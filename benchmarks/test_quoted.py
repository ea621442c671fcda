"""The lessons quote the stored results."""

import json

import numpy as np
import pytest
from common import RESULTS

from pde_nn.lessons.handout import lessons
from tests.lessons.test_notebooks import sources


def table_rows(number):
    text = "\n".join(sources(lessons()[number - 1], "markdown"))
    return {row[0]: row[1:] for row in (line[2:-2].split(" | ") for line in text.splitlines())}


@pytest.mark.parametrize("method", ["erm", "pde+paper-control", "pde+paper", "pde+control", "pde+"])
def test_lesson_8_quotes_the_stored_runs(method):
    files = (RESULTS / "cifar10-small").glob(f"{method}-seed*.json")
    runs = [json.loads(file.read_bytes()) for file in files]
    table = np.array([list(run["corruptions"]["accuracy"].values())[:15] for run in runs])
    seeds = table.mean(axis=(1, 2))
    assert table_rows(8)[f"`{method}`"] == [
        f"{np.mean([run['clean_accuracy'] for run in runs]):.1f}",
        f"{seeds.mean():.1f}",
        f"{seeds.min():.1f}–{seeds.max():.1f}",
        f"{table[:, 3:].mean():.1f}",
    ]


@pytest.mark.parametrize("name", ["clouds and spirals", "2 Gaussians"])
def test_lesson_5_quotes_the_stored_runs(name):
    found = json.loads((RESULTS / "vectors" / "constant-sigma.json").read_bytes())["sets"][name]
    best = max((found[key] for key in found if key.startswith("σ = ")), key=lambda s: s["mean"])
    scores = found["σ = 0"], best, found["learned σ"]
    assert table_rows(5)[name] == [f"{each['mean']:.1f} ± {each['sd']:.1f}" for each in scores]
