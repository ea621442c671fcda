"""Draw docs/figures/input-diffusion.png: images along the noisy paths of a trained `pde+` run."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

import pde_nn
from pde_nn.models import as_input
from pde_nn.noise.input_diffusion import Amplitude

FIGURE = Path(__file__).parent.parent / "docs" / "figures" / "input-diffusion.png"
PATHS = 12
AMPLITUDES = {
    "grain": replace(Amplitude(), gain=0.0),
    "gain": replace(Amplitude(), grain=0.0),
    "both": Amplitude(),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="such as runs/cifar10-small/pde+-seed0")
    diffusion = pde_nn.load(parser.parse_args().run, device="cpu").input_diffusion
    x = as_input(pde_nn.load_dataset("cifar10").train.x[7:8], torch.device("cpu"))

    figure = Figure((9.6, 2.5), layout="constrained")
    for ax, (name, amplitude) in zip(figure.subplots(3), AMPLITUDES.items(), strict=True):
        diffusion.amplitude = amplitude
        torch.manual_seed(0)
        row = torch.cat([x, diffusion(x.expand(PATHS, -1, -1, -1))])
        ax.imshow(np.hstack(row.permute(0, 2, 3, 1).numpy()), interpolation="nearest")
        ax.set(xticks=[], yticks=[], ylabel=name)
    figure.savefig(FIGURE, dpi=90)
