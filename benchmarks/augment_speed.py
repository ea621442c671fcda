"""Times the batched augmentations against image-by-image Pillow, on one core.

python benchmarks/augment_speed.py
"""

import json
import math
import platform
import time
from functools import partial

import numpy as np
import PIL
import torch
from common import RESULTS

from pde_nn.augment import AugMix, AutoAugment
from tests.references.pillow_augment import (
    as_batch,
    photo_patches,
    pillow_augmix,
    pillow_autoaugment,
)

RESULT = RESULTS / "speed" / "augment.json"
BATCH, SIDE, REPEATS = 256, 32, 15


def compare(augment, pillow, images):
    """The least CPU time of each side. Both end with a float batch, and draw alike each time."""
    batch = as_batch(images)
    sides = {
        "batched_ms": lambda: augment(batch),
        "pillow_ms": lambda: as_batch(pillow(images, np.random.default_rng(0))),
    }
    least = dict.fromkeys(sides, math.inf)
    for _ in range(REPEATS):
        for side, run in sides.items():
            torch.manual_seed(0)
            start = time.process_time()
            run()
            least[side] = min(least[side], 1000 * (time.process_time() - start))
    least["speedup"] = least["pillow_ms"] / least["batched_ms"]
    return {"augmentation": repr(augment)} | {key: round(value, 2) for key, value in least.items()}


def main():
    torch.set_num_threads(1)
    images = photo_patches(BATCH, SIDE, SIDE)
    mixes = (AugMix(severity=10, width=10, all_operations=True), AugMix())
    cases = [compare(mix, partial(pillow_augmix, settings=mix), images) for mix in mixes]
    cases.append(compare(AutoAugment(), pillow_autoaugment, images))
    report = {
        "format": 1,
        "method": f"{BATCH} RGB images of {SIDE} px, one thread, least CPU time of {REPEATS} runs",
        "machine": platform.machine(),
        "versions": {"torch": torch.__version__, "pillow": PIL.__version__},
        "cases": cases,
    }
    text = json.dumps(report, indent=2)
    RESULT.parent.mkdir(parents=True, exist_ok=True)
    RESULT.write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
