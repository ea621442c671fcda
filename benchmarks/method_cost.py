"""Each method's training time as a multiple of ERM's, for as many image views, on one thread."""

from functools import partial

import torch
from common import median_times, record
from suite_plans import SUITES
from training_step import prepared

ROUNDS = 5

if __name__ == "__main__":
    torch.set_num_threads(1)
    suite, sides = SUITES["cifar10-small"], {}
    for name in suite.seeds:
        stepper, batch = prepared(suite.model_for(name), suite.method(name), torch.device("cpu"))
        sides[name] = partial(stepper.step, *batch, 0.01)
    ms = median_times(sides, ROUNDS)
    totals = {name: ms[name] * suite.epochs(suite.method(name)) for name in sides}
    cost = {name: round(total / totals["erm"], 2) for name, total in totals.items()}
    setting = {"model": suite.model, "mixed_precision": bool(stepper.precision.narrow)}
    record("speed/methods", setting | {"step_ms": ms, "cost": cost})
