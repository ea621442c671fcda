"""The file of a fitted SDE."""

from pathlib import Path

from torch import Tensor

from pde_nn import _files as files
from pde_nn.models.chebyshev import ChebyshevBasis
from pde_nn.models.fitted_sde import Drift, FittedSDE, Noise

FILE_NAME = "sde.safetensors"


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
    record = {"columns": layer.columns, "rate": layer.rate, "squared": layer.g.squared}
    files.write_tensors(folder / FILE_NAME, layer.state_dict(), record, files.SDE_VERSION)


def find_fit(path: Path) -> Path | None:
    file = path if path.name == FILE_NAME else path / FILE_NAME
    return file if file.is_file() else None


def read_fit(file: Path) -> FittedSDE:
    tensors, record = files.read_tensors(file, files.SDE_VERSION)

    def parts(field: str) -> tuple[ChebyshevBasis, Tensor, Tensor]:
        basis = (tensors[f"{field}.basis.{name}"] for name in ("box", "quantiles", "degrees"))
        return ChebyshevBasis(*basis), tensors[f"{field}.weights"], tensors[f"{field}.bounds"]

    try:
        f, g = Drift(*parts("f"), tensors["f.pull"]), Noise(*parts("g"), record["squared"])
        g.gains = tensors["g.gains"]
        return FittedSDE(f, g, record["columns"] and tuple(record["columns"]), record["rate"])
    except KeyError as missing:
        raise ValueError(f"{file} holds no fitted SDE: it lacks {missing}. Fit again.") from None
