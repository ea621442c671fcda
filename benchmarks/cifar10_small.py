"""Train on CIFAR-10's first 10,000 images, and score the 10,000 test images. It resumes."""

import argparse
from pathlib import Path

from common import record

import pde_nn

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("method")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    arguments = parser.parse_args()
    name = f"{arguments.model}-{arguments.method}-seed{arguments.seed}"
    data = pde_nn.load_dataset("cifar10", limit=10_000)
    run = pde_nn.train(
        data,
        arguments.model,
        arguments.method,
        seed=arguments.seed,
        out=arguments.runs / name,
        resume=True,
    )
    metrics = pde_nn.evaluate(run.model, data)
    result = {"clean_accuracy": round(metrics.accuracy, 2), "steps": metrics.steps}
    if metrics.steps:
        doubled = pde_nn.evaluate(run.model, data, steps=2 * metrics.steps)
        result["with_steps_doubled"] = round(doubled.accuracy, 2)
    result |= {
        "selected_epoch": run.epoch,
        "validation_accuracy": run.history[run.epoch - 1]["validation_accuracy"],
        "training_seconds": round(sum(epoch["seconds"] for epoch in run.history)),
        "settings": {key: run.settings[key] for key in ("seed", "recipe", "method", "hardware")},
    }
    record(f"images/{name}", result)
