"""One transport equation, solved on a grid, along paths, and by a trained network.

The names in `__all__`, and those of its three modules, are the public interface. Each is imported
on first use, so that a grid solve never loads torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pde_nn._version import __version__ as __version__

if TYPE_CHECKING:
    from pde_nn import analyses as analyses
    from pde_nn import augment as augment
    from pde_nn import methods as methods
    from pde_nn.checkpoints import load as load
    from pde_nn.data import load_dataset as load_dataset
    from pde_nn.estimators import PDEPlusClassifier as PDEPlusClassifier
    from pde_nn.estimators import PDEPlusRegressor as PDEPlusRegressor
    from pde_nn.evaluation.prediction import predict as predict
    from pde_nn.evaluation.prediction import sample as sample
    from pde_nn.evaluation.robustness import evaluate_corruptions as evaluate_corruptions
    from pde_nn.evaluation.scoring import evaluate as evaluate
    from pde_nn.evaluation.trajectories import trajectories as trajectories
    from pde_nn.fitting.fit import fit_sde as fit_sde
    from pde_nn.integration import SDELayer as SDELayer
    from pde_nn.integration import integrate as integrate
    from pde_nn.integration.path_solver import feynman_kac as feynman_kac
    from pde_nn.models import Continuous as Continuous
    from pde_nn.models import add_diffusion as add_diffusion
    from pde_nn.models.equation import as_equation as as_equation
    from pde_nn.plots.flow import plot_model as plot_model
    from pde_nn.solvers import Flux as Flux
    from pde_nn.solvers import Grid as Grid
    from pde_nn.solvers import Point as Point
    from pde_nn.solvers import Solution as Solution
    from pde_nn.solvers import TransportEquation as TransportEquation
    from pde_nn.solvers import solve as solve
    from pde_nn.solvers import steady_state as steady_state
    from pde_nn.solvers import sweep as sweep
    from pde_nn.training import train as train
    from pde_nn.vision.corruptions import corrupt as corrupt

_HOMES = {
    "Grid": "solvers",
    "Flux": "solvers",
    "Point": "solvers",
    "Solution": "solvers",
    "TransportEquation": "solvers",
    "solve": "solvers",
    "sweep": "solvers",
    "steady_state": "solvers",
    "feynman_kac": "integration.path_solver",
    "integrate": "integration",
    "SDELayer": "integration",
    "load_dataset": "data",
    "corrupt": "vision.corruptions",
    "Continuous": "models",
    "add_diffusion": "models",
    "as_equation": "models.equation",
    "plot_model": "plots.flow",
    "train": "training",
    "load": "checkpoints",
    "predict": "evaluation",
    "sample": "evaluation.prediction",
    "trajectories": "evaluation.trajectories",
    "fit_sde": "fitting.fit",
    "PDEPlusClassifier": "estimators",
    "PDEPlusRegressor": "estimators",
    "evaluate": "evaluation",
    "evaluate_corruptions": "evaluation.robustness",
}
_MODULES = ("analyses", "augment", "methods")

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"pde_nn.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'pde_nn' has no attribute {name!r}")
    return getattr(import_module(f"pde_nn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
