"""The model for vectors as scikit-learn estimators."""

import math
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from pde_nn.data import Data, Split
from pde_nn.methods import PDEPlus
from pde_nn.models import Continuous, VectorFlow
from pde_nn.solvers import check_count
from pde_nn.training import train

MAX_PATHS, ROWS_AT_ONCE = 4096, 8192


class _Estimator(BaseEstimator):
    def __init__(
        self,
        *,
        sigma: float | None = None,
        head: str = "linear",
        extra: int | None = None,
        width: int = 64,
        depth: int = 2,
        epochs: int | None = None,
        lr: float | None = None,
        paths: int = 64,
        random_state: Any = None,
    ) -> None:
        self.sigma, self.head, self.width, self.depth = sigma, head, width, depth
        self.extra, self.epochs, self.lr = extra, epochs, lr
        self.paths, self.random_state = paths, random_state

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: tuple[str, ...], **names: Any) -> Self:
        paths = check_count("paths", self.paths, most=MAX_PATHS)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        # float32 would lose small differences beside a large offset.
        self.offset_ = X.mean(axis=0)
        run = train(
            Data("X", classes, Split((X - self.offset_).astype(np.float32), y), **names),
            Continuous(head=self.head, extra=self.extra, width=self.width, depth=self.depth),
            PDEPlus(sigma=self.sigma),
            epochs=self.epochs,
            lr=self.lr,
            seed=seed,
            progress=False,
            device="cpu",
        )
        assert isinstance(run.model, VectorFlow)
        self.model_ = run.model.double()
        shape = self.model_.steps, math.ceil(paths / 2), 1, self.model_.state_size
        draws = np.random.default_rng(seed).normal(size=shape)
        self.noise_ = np.hstack([draws, -draws])[:, : paths if self.model_.is_noisy else 1]
        return self

    def _outputs(self, X: Any) -> list[Tensor]:
        """For a few samples at a time, as (paths, samples, outputs).

        All samples share their noise, so that no answer depends on the rest of its batch.
        """
        check_is_fitted(self)
        x = torch.tensor(validate_data(self, X, reset=False, dtype=np.float64) - self.offset_)
        noise = torch.tensor(self.noise_)
        with torch.no_grad():
            return [
                self.model_.along(part, noise) for part in x.split(ROWS_AT_ONCE // noise.shape[1])
            ]


class PDEPlusClassifier(ClassifierMixin, _Estimator):
    """PDE+ on vectors, for pipelines and searches. It scales its own input.

    Args:
        sigma: `None` learns it, a number is constant, and 0 is the control.
        head: With `extra`, `width` and `depth`, as for `Continuous`.
        epochs: With `lr`, as for `train`.
        paths: The noisy paths in a prediction. They are fixed by `fit`.
        random_state: Fixes the training and those paths.
    """

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        return self._fit(X, numbers.astype(np.int64), tuple(map(str, self.classes_)))

    def predict_proba(self, X: Any) -> np.ndarray:
        return torch.cat([part.softmax(dim=2).mean(dim=0) for part in self._outputs(X)]).numpy()

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class PDEPlusRegressor(RegressorMixin, _Estimator):
    """The same as `PDEPlusClassifier`, for one numeric target or several."""

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2, multi_output=True)
        y = y.astype(np.float64)
        self.target_offset_ = y.mean(axis=0)
        targets = tuple(f"y{n}" for n in range(y[0].size))
        return self._fit(X, (y - self.target_offset_).astype(np.float32), (), targets=targets)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean, and on request the standard deviation of the predictive law."""
        means, deviations = torch.cat(self._outputs(X), dim=1).chunk(2, dim=2)
        shaped = self.model_.task.shaped
        mean = shaped(means.mean(dim=0).numpy()) + self.target_offset_
        variance = means.var(dim=0, correction=0) + deviations.square().mean(dim=0)
        return (mean, shaped(variance.sqrt().numpy())) if return_std else mean

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
