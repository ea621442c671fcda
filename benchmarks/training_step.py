"""One `pde+paper` step beside the literal float32 one, on the same views of 128 image pairs."""

import argparse
import copy

import numpy as np
import torch
from common import median_times, record
from literal_step import LiteralStep

import pde_nn
from pde_nn.methods import PDEPlusPaper
from pde_nn.models import as_input
from pde_nn.training.precision import choose_precision
from pde_nn.training.preparation import prepare_model
from pde_nn.training.ranks import Ranks
from pde_nn.training.recipes import choose_recipe
from pde_nn.training.stepper import Stepper

BATCH = 128


def random_images(count=BATCH):
    images = np.random.default_rng(0).integers(0, 256, (count, 32, 32, 3), dtype=np.uint8)
    return images, np.arange(count) % 10


def prepared(model, method, device, data=None, precision="auto"):
    """The trainer's own stepper, and a batch for it: by default, of random CIFAR-sized images."""
    data = pde_nn.load_dataset(data or random_images(), seed=0)
    method = method.for_data(data)
    network = prepare_model(model, method, data, device)
    recipe = choose_recipe(network, method, data, 1, None, None, None)
    precision = choose_precision(precision, device, data.schema.shape, method)
    x, y = data.train.x[: recipe.batch_size], data.train.y[: recipe.batch_size]
    batch = as_input(x, device), torch.tensor(y, device=device)
    return Stepper(network, method, recipe, precision, Ranks()), batch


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
