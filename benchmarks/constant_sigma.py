"""Learned σ against constant ones, and against its own prior used as plain augmentation."""

import torch
from common import over_seeds, record

import pde_nn
from pde_nn.methods import ERM, PDEPlus
from pde_nn.training.splitting import split
from tests.references.vector_sets import MIXED, OVERLAPPING

SEEDS = range(3)
SIGMAS = (0, 0.05, 0.1, 0.2, 0.4)
SETS = {name: (MIXED | OVERLAPPING)[name] for name in ("clouds and spirals", "2 Gaussians")}
LIFTED = pde_nn.Continuous(extra=1)


def measure(draw, seed):
    train, test = draw(seed)
    # The tenth that train would hold out is given to no method's prior.
    data = split(pde_nn.load_dataset(train), None, seed, None).data
    methods = {
        **{f"σ = {sigma:g}": PDEPlus(sigma=sigma) for sigma in SIGMAS},
        "learned σ": PDEPlus(),
        "prior as augmentation": ERM(augment=PDEPlus().for_data(data).prior),
    }
    scores = {}
    for name, method in methods.items():
        model = pde_nn.train(train, LIFTED, method, seed=seed, progress=False).model
        scores[name] = round(pde_nn.evaluate(model, test, seed=seed).accuracy, 2)
    return scores


if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = {}
    for name, draw in SETS.items():
        runs = [measure(draw, seed) for seed in SEEDS]
        rows[name] = {key: over_seeds([run[key] for run in runs]) for key in runs[0]}
        print(name, {key: value["mean"] for key, value in rows[name].items()}, flush=True)
        record("vectors/constant-sigma", {"seeds": list(SEEDS), "sets": rows}, show=False)
