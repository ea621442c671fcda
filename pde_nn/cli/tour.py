"""The experiments behind `pde-nn demo`."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from pde_nn._random import seeded
from pde_nn.data import Data, load_dataset
from pde_nn.evaluation import evaluate, predict
from pde_nn.methods import PDEPlus
from pde_nn.models import VectorFlow
from pde_nn.models.equation import as_equation
from pde_nn.plots import demo as figures
from pde_nn.solvers import PRESETS, Grid, Solution, TransportEquation, new_file, solve, sweep
from pde_nn.training import train

FIGURES = ("1-transport.png", "2-classifiers.png", "3-agreement.png")
SIGMAS = {"no diffusion": 0.0, "small σ = 0.1": 0.1, "large σ = 0.6": 0.6, "adaptive σ": None}
WINDOW = ((-3.0, 3.0), (-2.0, 2.0))


@dataclass(frozen=True)
class Tour:
    out: Path
    seed: int
    progress: bool = True
    epochs: int | None = None
    cells: int = 180
    """Across the window, and a multiple of 9. The network is sampled at every third."""
    paths: int = 400

    def run(self, *, overwrite: bool = False) -> None:
        for name in FIGURES:
            if (self.out / name).exists() and not overwrite:
                raise FileExistsError(
                    f"{self.out / name} exists already. Choose another --out, or add --overwrite."
                )
        data = load_dataset("two-scale", seed=self.seed)
        self.out.mkdir(parents=True, exist_ok=True)
        print("1. One transport equation under no, small, large and adaptive σ", flush=True)
        self._save(self._transport(), FIGURES[0])
        print("2. Classifiers trained under the same four", flush=True)
        models = self._train(data)
        panels = {name: self._panel(model, data) for name, model in models.items()}
        for name, panel in panels.items():
            print(f"   {name:<14} test accuracy {panel.accuracy:.1f}%")
        print("   Another --seed moves these by about a point, and the large σ by more.")
        self._save(figures.classifiers(panels, data.train, WINDOW), FIGURES[1])
        print("3. The adaptive network beside the grid solution of its PDE", flush=True)
        self._save(self._agreement(models["adaptive σ"], panels["adaptive σ"], data), FIGURES[2])

    def _save(self, figure: Figure, name: str) -> None:
        with new_file(self.out / name, overwrite=True) as file:
            figure.savefig(file, dpi=130, format="png", bbox_inches="tight")
        print(f"   wrote {self.out / name}", flush=True)

    def _grid(self, coarsening: int = 1) -> Grid:
        across = self.cells // coarsening
        return Grid(*WINDOW, (across, 2 * across // 3))

    def _transport(self) -> Figure:
        preset = PRESETS["random"]()
        grid = Grid(preset.window, preset.window, self.cells, boundary=preset.boundary)
        equation = TransportEquation(preset.velocity, terminal=preset.terminal)
        sigmas = {"no diffusion": 0, "small σ = 0.025": 0.025, "large σ = 0.1": 0.1}
        named = sigmas | {"adaptive σ": preset.sigmas["adaptive σ"]}
        return figures.transport(sweep(equation, grid, named, progress=self.progress))

    def _train(self, data: Data) -> dict[str, VectorFlow]:
        models = {}
        for name, sigma in SIGMAS.items():
            model = train(
                data,
                method=PDEPlus(sigma=sigma),
                epochs=self.epochs,
                seed=self.seed,
                progress=self.progress,
                device="cpu",
            ).model
            assert isinstance(model, VectorFlow)
            models[name] = model
        return models

    def _solve(self, equation: TransportEquation) -> Solution:
        return solve(equation, self._grid(), progress=self.progress)

    def _panel(self, model: VectorFlow, data: Data) -> figures.Classifier:
        grid, equation = self._grid(), as_equation(model)
        if model.sigma == 0:
            probability = _by_paths(model, grid, 0, self.seed, progress=False)
        else:
            probability = self._solve(equation).u[1]
        starts = data.train.x[:8].repeat(3, axis=0)
        with torch.no_grad(), seeded(self.seed):
            states = torch.stack(model.trace(torch.from_numpy(starts), diffusion=True).states)
        x, y = np.meshgrid(grid.x, grid.y, indexing="ij")
        sigma = equation.sigma(x, y, 0.0) if callable(equation.sigma) else equation.sigma
        return figures.Classifier(
            probability=probability,
            accuracy=evaluate(model, data, seed=self.seed, progress=self.progress).accuracy,
            sigma=np.broadcast_to(np.sqrt(sigma[0] * sigma[1]), x.shape),
            paths=(states * model.standardise.scale + model.standardise.centre).numpy(),
            path_classes=data.train.y[:8].repeat(3),
        )

    def _agreement(self, model: VectorFlow, panel: figures.Classifier, data: Data) -> Figure:
        network = _by_paths(model, self._grid(3), self.paths, self.seed, progress=self.progress)
        # The centre of a coarse cell is that of the middle one of its nine.
        difference = network - panel.probability[1::3, 1::3]
        without = self._solve(replace(as_equation(model), sigma=0)).u[1, 1::3, 1::3]
        print(f"   mean difference in probability       {np.abs(difference).mean():.4f}")
        print(f"   the same, with σ = 0 on the grid     {np.abs(network - without).mean():.4f}")
        return figures.agreement(panel, network, difference, self.paths, data.train, WINDOW)


def _by_paths(
    model: VectorFlow, grid: Grid, paths: int, seed: int, *, progress: bool
) -> np.ndarray:
    points = np.stack(np.meshgrid(grid.x, grid.y, indexing="ij"), axis=-1).reshape(-1, 2)
    probabilities = predict(model, points, paths=paths, seed=seed, progress=progress)
    return probabilities[:, 1].reshape(grid.shape)
