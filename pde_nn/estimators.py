"""The model for vectors as scikit-learn estimators."""

import math
import threading
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from pde_nn.data import Data, samples_for
from pde_nn.data.labels import renumber
from pde_nn.data.objects import is_frame
from pde_nn.data.options import Options, some, warn
from pde_nn.data.tables.cells import read_column
from pde_nn.data.tables.kinds import Style
from pde_nn.data.tables.reading import read_table
from pde_nn.data.tables.sheets import from_frame
from pde_nn.methods import PDEPlus
from pde_nn.models import Continuous, VectorFlow
from pde_nn.solvers import check_count
from pde_nn.training import train
from pde_nn.training.splitting import ENOUGH_TO_SELECT

MAX_PATHS, ROWS_AT_ONCE = 4096, 8192
_ONE_AT_A_TIME = threading.Lock()  # since all threads draw from torch's one generator


@dataclass(kw_only=True, repr=False, eq=False)
class _Estimator(BaseEstimator):
    sigma: float | None = None
    head: str = "linear"
    extra: int | None = None
    width: int = 64
    depth: int = 2
    epochs: int | None = None
    lr: float | None = None
    paths: int = 64
    random_state: Any = None

    def _fit(self, X: Any, y: np.ndarray, weights: np.ndarray, task: str) -> Self:
        paths = check_count("paths", self.paths, most=MAX_PATHS)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        data = self._data(X, y, weights, Options(task=task))
        # No score is wanted, and so few samples could select no epoch.
        spares_none = data.classes and len(data.train) < ENOUGH_TO_SELECT
        with _ONE_AT_A_TIME:
            run = train(
                data,
                Continuous(head=self.head, extra=self.extra, width=self.width, depth=self.depth),
                PDEPlus(sigma=self.sigma),
                epochs=self.epochs,
                lr=self.lr,
                validation=0 if spares_none else None,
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

    def _data(self, X: Any, y: np.ndarray, weights: np.ndarray, options: Options) -> Data:
        """Without the rows of no weight."""
        kept, frame = weights > 0, self._frame(X, reset=True)
        check_consistent_length(frame, y)
        self.columns_ = list(frame.columns)
        # float32 would lose small differences beside a large offset.
        means = [
            frame[kept].select_dtypes(kind).mean()
            for kind in ("floating", ["int8", "int16", "int32", "int64"])
        ]
        self.offset_ = pd.concat([means[0], means[1].round()]).fillna(0).astype(float)
        table = from_frame(self._centred(frame[kept]), options)
        data = read_table("X", table, options, y[kept], quiet=True)
        if unused := set(self.columns_) - {feature.column for feature in data.features}:
            warn(f"The columns {some(sorted(unused))} are empty or name the rows, and are ignored.")
        if data.classes:
            data = renumber(data, [str(number) for number in range(y.max() + 1)])
        uneven = weights[kept] if np.ptp(weights[kept]) else None
        return replace(data, train=replace(data.train, weights=uneven))

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """As for `train`, only a frame may hold text."""
        if is_frame(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return from_frame(X, Options()).cells.iloc[:, -X.shape[1] :]
        checks = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
        values = validate_data(self, X, reset=reset, ensure_min_samples=1 + reset, **checks)
        return pd.DataFrame(values).add_prefix("x")

    def _centred(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.set_axis(self.columns_, axis=1)
        read = {
            n: read_column(frame[n], "number", Style(".", ""), "X").values
            for n in self.offset_.index
        }
        numbers = pd.DataFrame(read, frame.index) - self.offset_
        return pd.concat([frame.drop(columns=numbers.columns), numbers], axis=1)[self.columns_]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _outputs(self, X: Any) -> list[Tensor]:
        """For a few samples at a time, as (paths, samples, outputs).

        All samples share their noise, so that no answer depends on the rest of its batch.
        """
        check_is_fitted(self)
        frame = self._centred(self._frame(X, reset=False))
        x = torch.tensor(samples_for(frame, self.model_.schema)[:], dtype=torch.float64)
        noise = torch.tensor(self.noise_)
        with torch.no_grad():
            return [
                self.model_.along(part, noise) for part in x.split(ROWS_AT_ONCE // noise.shape[1])
            ]


@dataclass(kw_only=True, repr=False, eq=False)
class PDEPlusClassifier(ClassifierMixin, _Estimator):
    """PDE+ on vectors, for pipelines and searches. It takes frames with text and gaps.

    Args:
        sigma: `None` learns it, a number is constant, and 0 is the control.
        head: With `extra`, `width` and `depth`, as for `Continuous`.
        epochs: With `lr`, as for `train`.
        paths: The noisy paths in a prediction. They are fixed by `fit`.
        random_state: Fixes the training and those paths.
        class_weight: `"balanced"`, or a weight for each class.
    """

    class_weight: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Training takes each sample as often as its weight says, in other batches than copies."""
        y = validate_data(self, y=y)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        weights = _weights(sample_weight, len(y))
        if self.class_weight == "balanced":
            weights = weights / np.bincount(numbers, weights).clip(1e-300)[numbers]
        else:
            weights = weights * compute_sample_weight(self.class_weight, y)
        return self._fit(X, numbers, weights, "classification")

    def predict_proba(self, X: Any) -> np.ndarray:
        return torch.cat([part.softmax(dim=2).mean(dim=0) for part in self._outputs(X)]).numpy()

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class PDEPlusRegressor(RegressorMixin, _Estimator):
    """The same as `PDEPlusClassifier`, for one numeric target or several."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = validate_data(self, y=y, multi_output=True).astype(np.float64)
        weights = _weights(sample_weight, len(y))
        self.target_offset_ = np.average(y, axis=0, weights=weights)
        return self._fit(X, y - self.target_offset_, weights, "regression")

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


def _weights(given: Any, count: int) -> np.ndarray:
    if given is None:
        return np.ones(count)
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (count,) or weights.min() < 0 or not weights.any():
        raise ValueError(
            f"sample_weight has shape {weights.shape}, and runs from {weights.min():g} to "
            f"{weights.max():g}. Give {count:,} weights: none negative, and not all zero."
        )
    return weights
