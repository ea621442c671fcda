"""The experiments behind `pde-nn demo`."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pde_nn.data import Data, load_dataset
from pde_nn.evaluation.prediction import predict
from pde_nn.methods import PDEPlus
from pde_nn.models.equation import as_equation
from pde_nn.models.plane import PlaneView
from pde_nn.plots import demo as figures
from pde_nn.solvers import PRESETS, Grid, new_file, solve, sweep
from pde_nn.training import train

FIGURES = ("1-transport.png", "2-classifiers.png", "3-agreement.png")
SIGMAS = {"no diffusion": 0.0, "small σ = 0.02": 0.02, "large σ = 0.3": 0.3, "learned σ": None}
WINDOW = ((-2.8, 2.4), (-1.3, 1.3))


@dataclass(frozen=True)
class Demo:
    out: Path
    seed: int
    progress: bool = True
    epochs: int | None = None
    cells: int = 180
    """Across the window, and a multiple of 4. The network is sampled on a grid half as fine."""
    paths: int = 400

    def run(self, *, overwrite: bool = False) -> None:
        for name in FIGURES:
            if (self.out / name).exists() and not overwrite:
                raise FileExistsError(
                    f"{self.out / name} exists already. Choose another --out, or add --overwrite."
                )
        data = load_dataset("clouds-and-spirals", seed=self.seed)
        self.out.mkdir(parents=True, exist_ok=True)
        print("1. One transport equation under no, small, large and adaptive σ", flush=True)
        self._save(self._transport(), FIGURES[0])
        print("2. Classifiers trained under the same four", flush=True)
        models = {name: self._classifier(data, sigma) for name, sigma in SIGMAS.items()}
        print(f"   {'test accuracy, %':<18}   all  clouds  spirals")
        for name, model in models.items():
            print(f"   {name:<18}{model.overall:6.1f}{model.clouds:8.1f}{model.spirals:9.1f}")
        print("   Another --seed moves these by about a point, and the large σ by more.")
        self._save(figures.classifiers(models, data.train, self._grid()), FIGURES[1])
        print("3. The network with learned σ beside the grid solution of its PDE", flush=True)
        self._save(self._agreement(models["learned σ"], data), FIGURES[2])

    def _save(self, figure: Figure, name: str) -> None:
        with new_file(self.out / name, overwrite=True) as file:
            figure.savefig(file, dpi=130, format="png", bbox_inches="tight")
        print(f"   wrote {self.out / name}", flush=True)

    def _grid(self, coarsening: int = 1) -> Grid:
        across = self.cells // coarsening
        return Grid(*WINDOW, (across, across // 2))

    def _transport(self) -> Figure:
        preset = replace(PRESETS["random"](), shape=(self.cells, self.cells))
        sigmas = {"no diffusion": 0, "small σ = 0.025": 0.025, "large σ = 0.1": 0.1}
        named = sigmas | {"adaptive σ": preset.sigmas["adaptive σ"]}
        results = sweep(preset.equation(), preset.grid(), named, progress=self.progress)
        return figures.transport(results)

    def _classifier(self, data: Data, sigma: float | None) -> figures.Classifier:
        with warnings.catch_warnings():
            # The large σ is meant to fit poorly.
            warnings.filterwarnings("ignore", ".*nearest neighbours")
            model = train(
                data,
                method=PDEPlus(sigma=sigma),
                epochs=self.epochs,
                seed=self.seed,
                progress=self.progress,
                device="cpu",
            ).model
        assert data.test is not None
        x = data.test.x[:]
        right = 100.0 * (predict(model, x, seed=self.seed).argmax(axis=1) == data.test.y)
        clouds, spirals = right[x[:, 0] < 0].mean(), right[x[:, 0] >= 0].mean()
        return figures.Classifier(
            model, PlaneView(model, "The demo"), right.mean(), clouds, spirals
        )

    def _agreement(self, model: figures.Classifier, data: Data) -> Figure:
        flow, probes = model.network, self._grid(2)
        points = np.stack(probes.mesh(), axis=-1).reshape(-1, 2)

        def by_network(paths: int) -> np.ndarray:
            answers = predict(flow, points, paths=paths, seed=self.seed, progress=self.progress)
            return answers[:, 1].reshape(probes.shape)

        solution = solve(as_equation(flow), self._grid(), progress=self.progress)
        network, solved = by_network(self.paths), solution(points)[:, 1].reshape(probes.shape)
        print(f"   mean difference in probability       {np.abs(network - solved).mean():.4f}")
        print(
            f"   with the network's noise turned off  {np.abs(by_network(0) - solved).mean():.4f}"
        )
        return figures.agreement(
            model, data.train, probes, network=network, solved=solved, paths=self.paths
        )
