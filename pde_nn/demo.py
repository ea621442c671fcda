"""The experiments behind `pde-nn demo`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pde_nn.data import Data, load_dataset
from pde_nn.evaluation.prediction import predict
from pde_nn.evaluation.trajectories import trajectories
from pde_nn.methods import PDEPlus
from pde_nn.models import Continuous, Network
from pde_nn.models.equation import as_equation
from pde_nn.models.plane import PlaneView
from pde_nn.plots import demo as figures
from pde_nn.plots.untangling import write_untangling
from pde_nn.solvers import Grid, new_file, solve
from pde_nn.training import train

FIGURES = ("1-flow.gif", "2-classifiers.png", "3-agreement.png")
SIGMAS = {"no diffusion": 0.0, "small σ = 0.02": 0.02, "large σ = 0.4": 0.4, "learned σ": None}
SPIRALS, CLOUDS_AND_SPIRALS = ((-2.2, 2.2), (-2.2, 2.2)), ((-2.8, 2.4), (-1.3, 1.3))
FRAMES, PATHS_DRAWN = 40, 6


@dataclass(frozen=True)
class Demo:
    out: Path
    seed: int
    progress: bool = True
    epochs: int | None = None
    cells: int = 108
    """Across a window, and a multiple of 6. The network is sampled on a grid half as fine."""
    paths: int = 400

    def run(self, *, overwrite: bool = False) -> None:
        for name in FIGURES:
            if (self.out / name).exists() and not overwrite:
                raise FileExistsError(
                    f"{self.out / name} exists already. Choose another --out, or add --overwrite."
                )
        spirals = load_dataset("spirals", seed=self.seed)
        self.out.mkdir(parents=True, exist_ok=True)
        print("1. A flow untangles two spirals, until a line parts them", flush=True)
        flow = self._train(spirals, extra=0, sigma=None)
        self._animate(flow, spirals)

        print("2. Classifiers under no, small, large and learned σ", flush=True)
        mixed = load_dataset("clouds-and-spirals", seed=self.seed)
        models = {name: self._classifier(mixed, sigma) for name, sigma in SIGMAS.items()}
        print(f"   {'test accuracy, %':<18}   all  clouds  spirals")
        for name, model in models.items():
            print(f"   {name:<18}{model.overall:6.1f}{model.clouds:8.1f}{model.spirals:9.1f}")
        print("   Another --seed moves these by about a point, and the large σ by more.")
        grid = Grid(*CLOUDS_AND_SPIRALS, (4 * self.cells // 3, 2 * self.cells // 3))
        self._save(figures.classifiers(models, mixed.train, grid), FIGURES[1])

        print("3. The flow of the spirals beside the grid solution of its PDE", flush=True)
        self._save(self._agreement(flow, spirals), FIGURES[2])

    def _train(self, data: Data, extra: int, sigma: float | None) -> Network:
        return train(
            data,
            Continuous(extra=extra),
            PDEPlus(sigma=sigma),
            epochs=self.epochs,
            seed=self.seed,
            progress=self.progress,
            device="cpu",
        ).model

    def _save(self, figure: Figure, name: str) -> None:
        with new_file(self.out / name, overwrite=True) as file:
            figure.savefig(file, dpi=130, format="png", bbox_inches="tight")
        print(f"   wrote {self.out / name}", flush=True)

    def _animate(self, flow: Network, data: Data) -> None:
        times = np.linspace(0, 1, FRAMES + 1)
        states = trajectories(
            flow, data.train.x, times=times, paths=PATHS_DRAWN, steps=FRAMES, seed=self.seed
        )
        with new_file(self.out / FIGURES[0], overwrite=True) as file:
            write_untangling(file, PlaneView(flow, "The demo"), times, states, data.train.y)
        print(f"   wrote {self.out / FIGURES[0]}", flush=True)

    def _classifier(self, data: Data, sigma: float | None) -> figures.Classifier:
        model = self._train(data, extra=1, sigma=sigma)
        assert data.test is not None
        x = data.test.x[:]
        right = 100.0 * (predict(model, x, seed=self.seed).argmax(axis=1) == data.test.y)
        clouds, spirals = right[x[:, 0] < 0].mean(), right[x[:, 0] >= 0].mean()
        return figures.Classifier(PlaneView(model, "The demo"), right.mean(), clouds, spirals)

    def _agreement(self, flow: Network, data: Data) -> Figure:
        probes = Grid(*SPIRALS, self.cells // 2)
        points = np.stack(probes.mesh(), axis=-1).reshape(-1, 2)

        def by_network(paths: int) -> np.ndarray:
            answers = predict(flow, points, paths=paths, seed=self.seed, progress=self.progress)
            return answers[:, 1].reshape(probes.shape)

        solution = solve(as_equation(flow), Grid(*SPIRALS, self.cells), progress=self.progress)
        network, solved = by_network(self.paths), solution(points)[:, 1].reshape(probes.shape)
        print(f"   mean difference in probability       {np.abs(network - solved).mean():.4f}")
        print(
            f"   with the network's noise turned off  {np.abs(by_network(0) - solved).mean():.4f}"
        )
        return figures.agreement(
            data.train, probes, network=network, solved=solved, paths=self.paths
        )
