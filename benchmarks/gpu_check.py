"""For a machine with CUDA: the tests that need it, agreement with the CPU, and throughput.

`--rehearse` runs the same code at a small size on the CPU, and records nothing.
"""

import argparse
import copy
import subprocess
import sys

import torch
from common import median_times, record
from training_step import BATCH, prepared

import pde_nn
from pde_nn.methods import PDEPlus, PDEPlusPaper

MODELS = {"resnet18": PDEPlusPaper(), "continuous": PDEPlus()}
PAPER_STEPS = 200 * (50_000 // BATCH)
SWIRL = pde_nn.TransportEquation(
    "sin(y) + cos(x)/2, cos(x) + sin(y)/2",
    "0.3 * (1 + sin(x) * cos(y) / 2)",
    terminal="sin(2*x) * cos(3*y) + exp(cos(x - y) - 1)",
)


def periodic(cells):
    return pde_nn.Grid((0, 2 * torch.pi), (0, 2 * torch.pi), cells, boundary="periodic")


def check_model(name, method, device, rounds):
    stepper, (x, y) = prepared(name, method, device)
    wait = torch.get_device_module(device).synchronize
    ms = median_times({"step": lambda: stepper.step(x, y, 0.01)}, rounds, wait)["step"]
    exact = copy.deepcopy(stepper.model).double()
    there = pde_nn.predict(exact, x[:8])
    return {
        "step_ms": ms,
        "mixed_precision": stepper.mixed,
        "minutes_for_200_epochs": round(ms * PAPER_STEPS / 60_000, 1),
        "float64_difference": float(abs(there - pde_nn.predict(exact.cpu(), x[:8])).max()),
    }


def check_solver(device, cells):
    def on_device(cells, dtype):
        return pde_nn.solve(SWIRL, periodic(cells), device=device, dtype=dtype).u.cpu().numpy()

    sides = {
        "numba": lambda: pde_nn.solve(SWIRL, periodic(cells)),
        "float32": lambda: on_device(cells, torch.float32),
        "float64": lambda: on_device(cells, torch.float64),
    }
    difference = abs(on_device(64, torch.float64) - pde_nn.solve(SWIRL, periodic(64)).u).max()
    return {"cells": cells, "ms": median_times(sides, 1), "float64_difference": float(difference)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    if parser.parse_args().rehearse:
        cpu = torch.device("cpu")
        print(check_model("continuous", PDEPlus(), cpu, 1), check_solver(cpu, 32), sep="\n")
        return
    if not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__} sees no CUDA device. Run this on a machine with one.")
    tests = subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "cuda"], check=False)
    device = torch.device("cuda", 0)
    checks = {name: check_model(name, method, device, 100) for name, method in MODELS.items()}
    checks["solver"] = check_solver(device, 384)
    passed = not tests.returncode and all(c["float64_difference"] < 1e-9 for c in checks.values())
    record("speed/gpu", {"gpu": torch.cuda.get_device_name(), "passed": passed, **checks})
    sys.exit(0 if passed else "The GPU check failed: see the tests and differences above.")


if __name__ == "__main__":
    main()
