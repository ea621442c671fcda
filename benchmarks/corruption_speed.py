"""Times `corrupt` on CIFAR-10 on one core, and compares it with the published generator's output.

With --figure, draws docs/figures/corruptions.png instead.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from common import record

import pde_nn
from pde_nn.vision.corruptions import BENCHMARK, EXTRAS, SEVERITIES

ROOT = Path(__file__).parents[1]
IMAGES = 1000
REFERENCE_IMAGES = 500


def measure(clean):
    reference = np.load(ROOT / "tests/vision/corruptions/reference.npz")
    expected = dict(zip(reference["names"].tolist(), reference["rms_change"], strict=True))
    rows = {}
    for name in BENCHMARK + EXTRAS:
        began = time.perf_counter()
        sets = [pde_nn.corrupt(clean, name, severity, seed=0) for severity in SEVERITIES]
        seconds = time.perf_counter() - began
        changes = np.array(sets)[:, :REFERENCE_IMAGES] - clean[:REFERENCE_IMAGES].astype(float)
        rms = np.sqrt((changes**2).mean((1, 2, 3, 4)))
        rows[name] = {
            "seconds": round(seconds, 2),
            "worst_rms_error_percent": round(100 * np.abs(rms / expected[name] - 1).max(), 1),
        }
    total = round(sum(rows[name]["seconds"] for name in BENCHMARK), 1)
    return {"images": len(clean), "benchmark_seconds": total, "corruptions": rows}


def draw(image):
    from matplotlib.figure import Figure

    figure = Figure((9.6, 5.9), layout="constrained")
    panels = figure.subplots(7, 3).T.ravel()
    for panel in panels:
        panel.set_axis_off()
    strips = {"clean": image}
    for name in BENCHMARK + EXTRAS:
        strips[name] = np.hstack([pde_nn.corrupt(image, name, s, seed=0) for s in SEVERITIES])
    for panel, (name, strip) in zip(panels, strips.items(), strict=False):
        panel.imshow(strip, interpolation="nearest")
        panel.set_title(name, fontsize=10, pad=2)
    figure.savefig(ROOT / "docs" / "figures" / "corruptions.png", dpi=105)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figure", action="store_true")
    figure_only = parser.parse_args().figure
    torch.set_num_threads(1)
    images = pde_nn.load_dataset("cifar10").test.x[:IMAGES]
    if figure_only:
        draw(images[13])
    else:
        record("speed/corruptions", measure(images))
