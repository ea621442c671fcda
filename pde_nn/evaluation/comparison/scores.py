"""A run's scores, as the record that a result file holds."""

import copy
import math
import os
import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from statistics import median
from typing import Any

from torch import nn

from pde_nn import _files as files
from pde_nn._hardware import choose_device
from pde_nn._random import fresh_seed
from pde_nn.checkpoints import History, RunFolder
from pde_nn.data import Split, load_dataset
from pde_nn.evaluation.comparison.coverage import SAMPLES, UNSEEN_SHIFTS, Shift, coverage_history
from pde_nn.evaluation.comparison.shifts import SHIFTS, shifted
from pde_nn.evaluation.robustness import (
    GENERATED,
    Robustness,
    evaluate_corruptions,
    first_samples,
    in_memory,
)
from pde_nn.evaluation.scoring import evaluate, was_trained_on
from pde_nn.models import Network, Wrapped
from pde_nn.solvers import check_name
from pde_nn.vision.corruptions import SEVERITIES

Result = dict[str, Any]
PARTS = ("corruptions", "shifts", "coverage")
STORED_KINDS: dict[str, Any] = {
    **dict.fromkeys(("name", "run", "test_data"), str),
    **dict.fromkeys(("clean_accuracy", "calibration_error", "training_seconds"), int | float),
    **dict.fromkeys(("samples", "forward_passes"), int),
    "settings": dict,
}


@dataclass(frozen=True, kw_only=True)
class Scorer:
    """How runs are scored. All that it scores meet the same images and the same draws."""

    seed: int
    data: Any = None
    """By default the first run's own."""
    source: str | os.PathLike[str] = GENERATED
    limit: int | None = None
    """On the images that are corrupted or shifted. Clean accuracy takes them all."""
    parts: Collection[str] = PARTS
    shifts: Mapping[str, Shift] | None = None
    module: nn.Module | None = None
    device: str | None = None
    progress: bool = False

    def results(self, runs: Iterable[Any]) -> list[Result]:
        """One for each run's folder, `Run` or result file. The files are taken as they are."""
        paths = [_path_of(run) for run in runs]
        if not paths:
            raise ValueError("There is no run to score. Give at least one run's folder.")
        stored = {path: read_result(path) for path in paths if path.suffix.lower() == ".json"}
        folders = [RunFolder(path) for path in paths if path not in stored]
        origin = {"source": self.data} if self.data is not None else _shared_origin(folders)
        models = [self._model(folder) for folder in folders]
        for folder, model in zip(folders, models, strict=True):
            stored[folder.path] = self._score(folder, model, origin)
        return [stored[path] for path in dict.fromkeys(paths)]

    def _model(self, folder: RunFolder) -> Network:
        own = folder.read_settings()["model"]["name"] == Wrapped.name
        module = copy.deepcopy(self.module) if own else None
        model = folder.read_model(module).to(choose_device(self.device))
        if model.schema and model.schema.targets:
            raise ValueError(f"{folder.path} is a regression, which has no accuracy. Use evaluate.")
        if problem := folder.unfinished():
            raise ValueError(problem)
        return model

    def _score(self, folder: RunFolder, model: Network, origin: dict[str, Any]) -> Result:
        settings, history = folder.read_settings(), folder.read_history()
        data = load_dataset(**dict(origin, seed=origin.get("seed", self.seed)), like=model.schema)
        if data.test is None and self.data is None:
            raise ValueError(
                f"{data.name} has no test split. Name test data with --data, or data= in Python."
            )
        model.training_checksum = settings.get("training_checksum")
        if data.test is None and was_trained_on(model, data):
            warnings.warn(
                f"{folder.path} was trained on {data.name}, so its scores are not those of a test. "
                "Name other data with --data, or data= in Python.",
                stacklevel=2,
            )
        test = data.test or data.train
        clean = evaluate(model, test, seed=self.seed, progress=self.progress)
        result = {
            "name": settings["method_name"],
            "run": folder.path.resolve().name,
            "test_data": data.name,
            "clean_accuracy": round(clean.accuracy, 4),
            "calibration_error": round(clean.calibration_error, 2),
            **{key: getattr(clean, key) for key in ("samples", "paths", "steps", "forward_passes")},
            "training_seconds": training_seconds(history),
        }
        if "corruptions" in self.parts and data.is_images:
            robustness = evaluate_corruptions(
                model,
                data,
                source=self.source,
                limit=self.limit,
                seed=self.seed,
                progress=self.progress,
            )
            result["corruption_accuracy"] = round(robustness.mean_accuracy(), 4)
            result["corruptions"] = asdict(robustness)
        if "shifts" in self.parts and data.is_images:
            result["shifts"] = self._under_shifts(model, first_samples(test, self.limit))
        learns = model.noise.learns or model.input_noise.learns
        if "coverage" in self.parts and (self.shifts or (data.is_images and learns)):
            shifts = dict(self.shifts or {name: name for name in UNSEEN_SHIFTS})
            samples = in_memory(first_samples(test, SAMPLES))
            result["coverage"] = coverage_history(folder, model, samples, shifts, self.seed)
        # A path would tie the result to one machine.
        settings.pop("data_origin", None)
        return result | {"scoring_seed": self.seed, "settings": settings}

    def _under_shifts(self, model: Network, test: Split) -> dict[str, float]:
        images = in_memory(test)
        sets = {"clean": images} | {name: shifted(images, name, self.seed) for name in SHIFTS}
        return {
            name: round(evaluate(model, Split(x, test.y), seed=self.seed).accuracy, 4)
            for name, x in sets.items()
        }


def scorer(seed: int | None, **options: Any) -> Scorer:
    for name in options:
        check_name("option", name, [field.name for field in fields(Scorer)])
    return Scorer(seed=fresh_seed() if seed is None else seed, **options)


def training_seconds(history: History) -> float:
    """By the median epoch, so that a pause or a busy spell does not count."""
    return round(len(history) * median(epoch["seconds"] for epoch in history), 1)


def robustness_of(result: Result) -> Robustness:
    return Robustness(**result["corruptions"])


def read_result(path: Path) -> Result:
    is_settings = path == RunFolder(path.parent).settings
    result = files.read_json(path, files.RUN_VERSION if is_settings else files.RESULT_VERSION)
    if "clean_accuracy" not in result:
        raise ValueError(
            f"{path} holds no clean accuracy of a run. Give a run's folder, or a file that "
            "`pde-nn compare --out` wrote."
        )
    for key, kind in STORED_KINDS.items():
        value = result.get(key)
        if not isinstance(value, kind) or (isinstance(value, float) and not math.isfinite(value)):
            raise ValueError(f"{path} is damaged: its {key} is {value!r}. Score the run again.")
    if "corruptions" in result and not _holds_percentages(result):
        raise ValueError(
            f"{path} is damaged: its corruptions is not a table of five percentages for each "
            "corruption. Score the run again."
        )
    return result


def _holds_percentages(result: Result) -> bool:
    try:
        stored = robustness_of(result)
        rows = [*stored.accuracy.values(), *stored.calibration_error.values()]
        return 0 <= stored.clean_accuracy <= 100 and all(
            len(row) == len(SEVERITIES) and all(0 <= value <= 100 for value in row) for row in rows
        )
    except (TypeError, AttributeError):
        return False


def _path_of(run: Any) -> Path:
    path = run if isinstance(run, str | os.PathLike) else getattr(run, "path", None)
    if path is None:
        raise ValueError(f"{run!r} has no folder. Train with out=, and give that folder.")
    return Path(path).expanduser()


def _shared_origin(folders: list[RunFolder]) -> dict[str, Any]:
    origins = [folder.read_settings().get("data_origin") or {} for folder in folders]
    for folder, origin in zip(folders, origins, strict=True):
        if not origin:
            raise ValueError(
                f"{folder.path} was trained on data from Python. Name test data with --data, or "
                "data= in Python."
            )
        first, own = (of.get("test", of["source"]) for of in (origins[0], origin))
        if own != first:
            raise ValueError(
                f"{folders[0].path} tests on {first}, but {folder.path} on {own}. Name test data "
                "for all of them with --data, or data= in Python."
            )
    # The model's own shape decides the size of the images.
    return {key: value for key, value in (origins or [{}])[0].items() if key != "size"}
