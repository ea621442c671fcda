"""What `gpu_check.py` measures. Each takes the device last, and says whether it passed."""

import copy
import math
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from common import median_times
from pde_nn.solvers.jobs import _TENSOR_SHARE
from training_step import prepared, random_images

import pde_nn
from pde_nn._hardware import tuned_convolutions, widest_float
from pde_nn.methods import PDEPlus, PDEPlusPaper


class Size(NamedTuple):
    images: int
    rounds: int
    epochs: int
    cells: int


FULL, SMALL = Size(images=128, rounds=50, epochs=10, cells=384), Size(10, 1, 4, 16)
MODELS = {
    "resnet18 with pde+paper": ("resnet18", PDEPlusPaper(), random_images),
    "resnet18 with pde+": ("resnet18", PDEPlus(), random_images),
    "continuous on images": ("continuous", PDEPlus(), random_images),
    "continuous on vectors": (pde_nn.Continuous(steps=6), PDEPlus(), lambda _: "moons"),
}
TOLERANCES = {torch.float64: 1e-9, torch.float32: 1e-3}
TENSOR_EFFORT = 1 / _TENSOR_SHARE  # the budget of arrays, or tensors would stop refining sooner
POINTS_OF_ACCURACY = 5  # a device draws other noise, so it trains as another seed would
SWIRL = pde_nn.TransportEquation(
    "sin(y) + cos(x)/2, cos(x) + sin(y)/2",
    "0.3 * (1 + sin(x) * cos(y) / 2)",
    terminal="sin(2*x) * cos(3*y) + exp(cos(x - y) - 1)",
)


def agreement(name, device):
    """The logits and the gradient of their loss, without noise."""
    model, method, data = MODELS[name]
    stepper, (x, y) = prepared(model, method, torch.device("cpu"), data(SMALL.images))
    dtype = widest_float(device)

    def answers(place):
        network = copy.deepcopy(stepper.model).to(place, dtype).eval()
        logits = network(x.to(place, dtype), diffusion=False)
        network.task.loss(logits, y.to(place)).backward()
        gradients = [p.grad.flatten() for p in network.parameters() if p.grad is not None]
        return logits.detach().cpu(), torch.cat(gradients).cpu()

    pairs = zip(answers(device), answers("cpu"), strict=True)
    logits, gradient = (float((there - here).norm() / here.norm()) for there, here in pairs)
    passed = logits < TOLERANCES[dtype] and gradient < TOLERANCES[dtype]
    return {"passed": passed, "dtype": str(dtype), "logits": logits, "gradient": gradient}


def throughput(name, size, device):
    """Whole steps, with their augmentation, as `train` takes them."""
    model, method, data = MODELS[name]
    ways = {"auto": {}, "float32": {"precision": "float32"}}
    if device.type == "cuda" and model != "continuous":  # whose count of steps varies
        ways["cuda_graph"] = {"cuda_graph": True}
    found = {"passed": True}
    for way, options in ways.items():
        stepper, (x, y) = prepared(model, method, device, data(size.images), **options)
        with tuned_convolutions():
            ms = _milliseconds(partial(stepper.step, x, y, 0.01), size, device)
        found["passed"] &= math.isfinite(stepper.step(x, y, 0.01)["task"])
        found[way] = {
            "dtype": str(stepper.precision.narrow or torch.float32),
            "step_ms": ms,
            "samples_a_second": round(1000 * len(x) / ms),
        }
    return found


def learning(precision, size, device):
    data = pde_nn.load_dataset("digits", seed=0)

    def accuracy(**hardware):
        options = {"epochs": size.epochs, "seed": 0, "progress": False} | hardware
        return pde_nn.evaluate(pde_nn.train(data, "resnet-small", **options).model, data).accuracy

    there, here = accuracy(device=device, precision=precision), accuracy(device="cpu")
    passed = there > here - POINTS_OF_ACCURACY
    return {"passed": passed, "accuracy": round(there, 1), "accuracy_on_cpu": round(here, 1)}


def grid(scheme, size, device):
    torus = pde_nn.Grid((0, 2 * np.pi), (0, 2 * np.pi), size.cells, boundary="periodic")
    answers = {}

    def solving(dtype):
        def solve():
            back_end = {"device": device, "dtype": dtype, "effort": TENSOR_EFFORT} if dtype else {}
            u = pde_nn.solve(SWIRL, torus, scheme, progress=False, **back_end).u
            answers[dtype] = u.cpu().numpy() if dtype else u

        return solve

    dtypes = dict.fromkeys([torch.float32, widest_float(device)])
    ms = median_times({"numba": solving(None)} | {str(d): solving(d) for d in dtypes}, 1)
    differences = {d: float(abs(answers[d] - answers[None]).max()) for d in dtypes}
    return {
        "passed": all(differences[d] < TOLERANCES[d] for d in dtypes),
        "cells": size.cells,
        "ms": ms,
        "difference": {str(d): each for d, each in differences.items()},
    }


def _milliseconds(step, size, device):
    """Of a step among others, so that the host runs ahead of the device as in training."""

    def steps():
        for _ in range(size.rounds):
            step()

    wait = torch.get_device_module(device).synchronize
    return round(median_times({"steps": steps}, 1, wait)["steps"] / size.rounds, 3)
