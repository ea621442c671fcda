"""Adaptive σ against constant ones on the two-scale set, and the same jitter as augmentation."""

import torch
from common import record, spread

import pde_nn
from pde_nn.data.toy import two_scale_jitter
from pde_nn.methods import ERM, PDEPlus

SEEDS = range(5)
METHODS = {
    "adaptive σ": PDEPlus(),
    **{f"σ = {sigma:g}": PDEPlus(sigma=sigma) for sigma in (0, 0.05, 0.1, 0.2, 0.3, 0.6)},
    "σ = 0, jitter as augmentation": ERM(augment=two_scale_jitter),
}


def accuracy(method, seed):
    data = pde_nn.load_dataset("two-scale", seed=seed)
    model = pde_nn.train(data, method=method, seed=seed, progress=False).model
    return round(pde_nn.evaluate(model, data, seed=seed).accuracy, 2)


if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = {name: spread([accuracy(m, seed) for seed in SEEDS]) for name, m in METHODS.items()}
    record("vectors/two-scale", {"seeds": list(SEEDS), "test_accuracy": rows})
