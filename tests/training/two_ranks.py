"""What each of two processes does under torchrun, for test_ranks.py to check."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import torch

import pde_nn
from pde_nn.cli import main
from pde_nn.methods import PDEPlus
from pde_nn.training import recorder
from tests.samples import bars


def small_network():
    torch.manual_seed(int(os.environ.get("RANK", "0")))
    return torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))


def deterministic_run():
    options = {"epochs": 3, "batch_size": 50, "validation": 0.15, "seed": 0, "device": "cpu"}
    return pde_nn.train("moons", small_network(), "erm", progress=False, **options)


def run_ranks(folder):
    recorder.LEAST_SECONDS_BETWEEN_SAVES = recorder.WORK_PER_SAVE = 0
    found = {"batches": [], "noise": []}

    @dataclass(frozen=True)
    class Watched(PDEPlus):
        def losses(self, model, x, y):
            if len(found["batches"]) == found.get("stop_at"):
                raise InterruptedError
            found["batches"].append(x)
            found["noise"].append(torch.randn(()))
            yield from super().losses(model, x, y)

    def train(name, **options):
        options |= {"epochs": 2, "batch_size": 8, "seed": 0, "device": "cpu", "progress": False}
        return pde_nn.train(
            bars(16), "resnet-small", Watched(), validation=0, out=folder / name, **options
        )

    found["whole"] = train("whole").model.state_dict()
    found["stop_at"] = len(found["batches"]) + 3
    try:
        train("cut")
    except InterruptedError:
        del found["stop_at"]
    found["resumed"] = train("cut", resume=True).model.state_dict()
    try:
        train("whole")
    except FileExistsError as error:
        found["refusal"] = str(error)
    run = deterministic_run()
    found["plain"], found["history"] = run.model.state_dict(), run.history
    torch.save(found, folder / f"rank{os.environ['RANK']}.pt")
    main(["train", "--data=moons", "--epochs=2", "--device=cpu", f"--out={folder / 'command'}"])


if __name__ == "__main__":
    run_ranks(Path(sys.argv[1]))
