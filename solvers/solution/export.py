"""Solutions as labelled arrays."""

from collections.abc import Sequence
from typing import Any

from ..arrays import to_numpy
from ..formula import AXES

_FACTS = ("scheme", "order", "steps", "error")


def as_dataset(solution: dict[str, Any]) -> Any:
    """From the arguments of `Solution`. It holds copies, and only what NetCDF can store."""
    try:
        import xarray
    except ImportError:
        raise ImportError("to_xarray needs xarray: pip install 'pde-nn[xarray]'.") from None

    grid, u = solution["grid"], to_numpy(solution["u"])
    dims = space = tuple(AXES[: grid.ndim])
    coords: dict[str, Any] = {name: getattr(grid, name) for name in space}
    if u.ndim > grid.ndim:
        dims, coords["field"] = ("field", *space), list(solution["labels"] or range(len(u)))
    if grid.obstacles is not None:
        coords["obstacles"] = space, grid.blocked
    arrays = {"u": (dims, u)}
    if len(solution["times"]):
        coords["t"] = solution["times"]
        arrays["snapshots"] = ("t", *dims), to_numpy(solution["snapshots"])
    for side, masses in solution["absorbed"].items():
        along = ("t",) * bool(len(solution["times"])) + dims[: -grid.ndim]
        arrays[f"absorbed_{side}".replace("/", "÷")] = along, to_numpy(masses)
    facts = {name: solution[name] for name in ("t", *_FACTS)}
    attrs = {name: value for name, value in facts.items() if value is not None}
    return xarray.Dataset(arrays, coords, attrs).copy(deep=True)


def along_sigma(datasets: Sequence[Any], sigmas: Sequence[Any]) -> Any:
    """The datasets of a sweep as one. The facts of each solve become coordinates."""
    import xarray

    first = datasets[0].attrs
    facts = {n: ("sigma", [each.attrs[n] for each in datasets]) for n in _FACTS if n in first}
    joined = xarray.concat(
        datasets, "sigma", data_vars="all", coords="minimal", compat="override", join="exact"
    ).assign_coords(sigma=list(sigmas), **facts)
    joined.attrs = {"t": first["t"]}
    return joined
