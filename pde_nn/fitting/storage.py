"""The file of a fitted SDE."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pde_nn import _files as files
from pde_nn.fitting.chebyshev import ChebyshevBasis
from pde_nn.fitting.layer import FittedSDE
from pde_nn.fitting.polynomials import Drift, Noise
from pde_nn.fitting.series import Reading
from pde_nn.integration import SDELayer

FILE_NAME, ERRORS = "sde.safetensors", "standard_errors/"
_OWN_TENSORS = ("measurement_noise", "usual_inputs", "box", "hidden_moments", "draws")


def check_vacant(folder: Path, overwrite: bool) -> None:
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file. Give a folder to store the SDE in.")
    # `load` could not tell which of the two was meant.
    if (folder / "weights.safetensors").exists():
        raise FileExistsError(f"{folder} holds a run of train. Choose another folder.")
    if (folder / FILE_NAME).exists() and not overwrite:
        raise FileExistsError(
            f"{folder} holds a fitted SDE already. Choose another folder, or pass overwrite=True "
            "(--overwrite)."
        )


def write_fit(layer: FittedSDE, folder: Path, overwrite: bool) -> None:
    check_vacant(folder, overwrite)
    record = layer.reading._asdict() | {"rate": layer.fastest_rate, "hidden": layer.hidden}
    record["built_in"] = isinstance(layer.f, Drift) and isinstance(layer.g, Noise)
    errors = {ERRORS + name: value for name, value in layer.standard_errors.items()}
    files.write_tensors(folder / FILE_NAME, layer.state_dict() | errors, record, files.SDE_VERSION)


def find_fit(path: Path) -> Path | None:
    file = path if path.name == FILE_NAME else path / FILE_NAME
    return file if file.is_file() else None


def read_fit(file: Path, module: nn.Module | None) -> FittedSDE:
    tensors, record = files.read_tensors(file, files.SDE_VERSION)
    errors = {k.removeprefix(ERRORS): tensors.pop(k) for k in list(tensors) if k.startswith(ERRORS)}
    try:
        if "squared" in record:
            return _of_format_1(tensors, record)
        if record["built_in"]:
            module = SDELayer(Drift(*_parts(tensors, "f")), Noise(*_parts(tensors, "g")))
        if not isinstance(module, SDELayer):
            raise ValueError(
                f"{file} holds a model of your own. Give module=, a new SDELayer of it."
            )
        layer = FittedSDE(module, 0, record["hidden"], 0, _reading(record))
        for name in _OWN_TENSORS:
            setattr(layer, name, tensors[name])
        layer.load_state_dict(tensors)
    except KeyError as missing:
        raise ValueError(f"{file} holds no fitted SDE: it lacks {missing}. Fit again.") from None
    except RuntimeError as error:
        raise ValueError(f"{file} does not fit this module. Build it as it was. {error}") from None
    layer.fastest_rate, layer.standard_errors = record["rate"], errors
    return layer


def _reading(record: dict[str, Any]) -> Reading:
    columns, inputs = (record.get(name) and tuple(record[name]) for name in ("columns", "inputs"))
    return Reading(columns, inputs, record.get("origin"))


def _parts(tensors: dict[str, Tensor], field: str) -> tuple[ChebyshevBasis, Tensor]:
    basis = (tensors[f"{field}.basis.{name}"] for name in ("box", "quantiles", "degrees"))
    return ChebyshevBasis(*basis), tensors[f"{field}.weights"]


class _FirstNoise(Noise):
    """In format 1 the sum is G² if `squared`, and `gains` then make G² into a G² + b."""

    squared: bool
    gains: Tensor

    def finish(self, total: Tensor, states: Tensor, taper: Tensor) -> Tensor:
        square = total if self.squared else (2 * total).exp()
        return (self.gains[0] * square + self.gains[1]).sqrt()


def _of_format_1(tensors: dict[str, Tensor], record: dict[str, Any]) -> FittedSDE:
    f, g = Drift(*_parts(tensors, "f")), _FirstNoise(*_parts(tensors, "g"))
    f.bounds, f.pull, g.bounds = (tensors[name] for name in ("f.bounds", "f.pull", "g.bounds"))
    g.squared = record["squared"]
    g.register_buffer("gains", tensors["g.gains"])
    layer = FittedSDE(SDELayer(f, g), len(f.weights), reading=_reading(record))
    # The box is about six standard deviations wide.
    spreading = (6 * g.finish(g.bounds[1], f.box, torch.ones(())) / f.box.diff(dim=0)) ** 2 / 2
    layer.box, layer.fastest_rate = f.box.clone(), max(record["rate"], spreading.max().item())
    return layer
