"""One `pde+paper` step beside the literal float32 one, on the same views of 128 image pairs."""

import argparse
import copy

import numpy as np
import torch
from common import median_times, record

import pde_nn
from pde_nn.methods import PDEPlusPaper
from pde_nn.models import as_input
from pde_nn.training.building import Changes, build
from pde_nn.training.machine import Machine, choose_precision
from tests.references.literal_step import LiteralStep

BATCH = 128


def random_images(count=BATCH):
    images = np.random.default_rng(0).integers(0, 256, (count, 32, 32, 3), dtype=np.uint8)
    return images, np.arange(count) % 10


def prepared(model, method, device, data=None, precision="auto", cuda_graph=False):
    """The trainer's own stepper, and a batch for it: by default, of random CIFAR-sized images."""
    data = pde_nn.load_dataset(data or random_images(), seed=0)
    method = method.for_data(data)
    precision = choose_precision(precision, device, data.schema.shape, method)
    machine = Machine(device, precision=precision, cuda_graph=cuda_graph)
    stepper = build(model, method, data, Changes(epochs=1), machine)
    x, y = (each[: stepper.recipe.batch_size] for each in (data.train.x, data.train.y))
    return stepper, (as_input(x, device), torch.tensor(y, device=device))


def compare(model, rounds):
    # Augmentation is left out of both sides; augment_speed.py times it.
    method = PDEPlusPaper(augment=lambda x: x, prior=lambda x: x)
    stepper, (x, y) = prepared(model, method, torch.device("cpu"))
    literal = LiteralStep(copy.deepcopy(stepper.model).to(memory_format=torch.contiguous_format))
    plain = x.contiguous()
    sides = {"ours": lambda: stepper.step(x, y, 0.06), "literal": lambda: literal(plain, plain, y)}
    ms = median_times(sides, rounds)
    speedup = round(ms["literal"] / ms["ours"], 2)
    return {
        "model": model,
        "mixed_precision": bool(stepper.precision.narrow),
        "ms": ms,
        "speedup": speedup,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="resnet-small")
    parser.add_argument("--rounds", type=int, default=10)
    arguments = parser.parse_args()
    record(f"speed/step-{arguments.model}", compare(arguments.model, arguments.rounds))
