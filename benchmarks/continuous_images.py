"""The continuous model on CIFAR-10's first 10,000 images, tested at several step counts."""

import argparse
from pathlib import Path

from common import record

import pde_nn
from pde_nn.comparison.scores import training_seconds

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="it resumes from here")
    arguments = parser.parse_args()
    name = f"continuous-pde+-seed{arguments.seed}"
    data = pde_nn.load_dataset("cifar10", limit=10_000)
    run = pde_nn.train(data, seed=arguments.seed, out=arguments.runs / name, resume=True)
    usual = run.model.steps
    accuracy = {
        steps: round(pde_nn.evaluate(run.model, data, steps=steps).accuracy, 2)
        for steps in (usual // 2, usual, 2 * usual, 4 * usual)
    }
    result = {
        "clean_accuracy": accuracy[usual],
        "accuracy_by_steps": accuracy,
        "selected_epoch": run.epoch,
        "validation_accuracy": run.history[run.epoch - 1]["validation_accuracy"],
        "training_seconds": training_seconds(run.history),
        "settings": {key: run.settings[key] for key in ("seed", "recipe", "method", "hardware")},
    }
    record(f"images/{name}", result)
