"""The three heads, on sets that a flow can unwind."""

import torch
from agreement import measure as agreement
from common import over_seeds, record
from vector_sets import drawn, moons, spirals

import pde_nn

SEEDS = range(3)
SETS = {"moons": drawn(moons, 300, noise=0.15), "2-turn spirals": drawn(spirals, turns=2)}


def accuracy(draw, head, seed):
    train, test = draw(seed)
    run = pde_nn.train(train, pde_nn.Continuous(head=head), seed=seed, progress=False)
    return round(pde_nn.evaluate(run.model, test, paths=16, seed=seed).accuracy, 2)


if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = {}
    for name, draw in SETS.items():
        for head in ("linear", "mlp", "sine"):
            row = {"accuracy": over_seeds([accuracy(draw, head, seed) for seed in SEEDS])}
            if head == "linear":
                row["agreement"] = agreement(*draw(0), pde_nn.Continuous(head=head))
            rows[f"{name}, {head}"] = row
            print(name, head, row, flush=True)
    record("vectors/heads", {"seeds": list(SEEDS), "sets": rows}, show=False)
