"""The tensor operations in a step, which bound small work on a GPU."""

from common import record

import pde_nn
from tests.references.counting import training_step, weno_step


def counts():
    lifted, flat = pde_nn.Continuous(extra=1, steps=3), pde_nn.Continuous(extra=0, steps=6)
    return {
        "pde+ on vectors, lifted": training_step(lifted),
        "pde+ on vectors, in the plane": training_step(flat),
        "weno5": weno_step(0.1, 128, 2, 6, 0.01),
        "weno5, diffusion split off": weno_step("3 + sin(x) / 9", 128, 34, 38, 0.01),
    }


if __name__ == "__main__":
    record("speed/operations", counts())
